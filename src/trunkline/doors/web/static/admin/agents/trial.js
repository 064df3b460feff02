import { fill, h } from "../../js/dom.js";
import { duration } from "../../js/format.js";
import { field, form, note } from "../../js/ui.js";
import { chips, outcomeBadge, pretty, verbatim } from "../parts.js";

export const ABOUT_TESTS = "This is a real request, sent as you. It is kept in no thread.";

function result({ outcome, seconds, dialect, tools, error, detail, fix, reply, sources }) {
  const how = h("span.muted.small", [duration(seconds), dialect].filter(Boolean).join(" · "));
  return h(
    ".card.stack",
    h(".row.wrap", outcomeBadge(outcome), how, chips(tools)),
    error && note("bad", `The test failed: ${error}`),
    fix && note("warn", fix),
    detail && (fix ? h("details", h("summary", "Raw error"), h("pre", detail)) : verbatim("Raw error", detail)),
    reply && verbatim("Reply", reply),
    sources.map((source) => h("details", h("summary", source.uri), h("pre", pretty(source.payload)))),
  );
}

/** `send(message)` gives the hub's report. A card's example is not offered, since it may ask for a change. */
export function trial(send) {
  const shown = h(".optional", { role: "status" });
  const message = field("Test message", {
    name: "message",
    placeholder: "Hello. What can you help with?",
    autocomplete: "off",
  });
  const element = form(message, "Send a test", async (given) => {
    fill(shown, h(".row.muted.small", h("span.spinner"), "Waiting for the agent…"));
    const report = await Promise.try(send, given.message.trim() || undefined).finally(() => fill(shown));
    fill(shown, result(report));
  });
  element.classList.add("inline");
  element.querySelector(".primary").classList.remove("primary");
  return [element, shown];
}
