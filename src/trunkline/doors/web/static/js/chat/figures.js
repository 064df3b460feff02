// Who gave each figure of an answer, shown on hover or focus.

import { h } from "../dom.js";
import { _ } from "../translation.js";

const MARGIN = 8;
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

const tip = h(".figure-tip", { role: "tooltip", id: "figure-tip" });

function sourceOf({ agent, origin }) {
  if (origin === "agent") return _("From {agent}", { agent });
  if (origin === "earlier") return _("From {agent}, earlier in this thread", { agent });
  if (origin === "user") return _("From you");
  if (origin === "tool") return _("From the assistant's tools");
  return _("The assistant's own figure. No agent gave it.");
}

/** The tip lies outside the answer, where no table's frame cuts it off. */
function show({ currentTarget: mark }) {
  tip.textContent = mark.getAttribute("aria-description");
  document.body.append(tip);
  const { left, width, top, bottom } = mark.getClientRects()[0];
  const centred = left + (width - tip.offsetWidth) / 2;
  const above = top - tip.offsetHeight - MARGIN / 2;
  tip.style.left = `${Math.max(MARGIN, Math.min(centred, innerWidth - tip.offsetWidth - MARGIN))}px`;
  tip.style.top = `${above < MARGIN ? bottom + MARGIN / 2 : above}px`;
}

const hide = () => tip.remove();

addEventListener("keydown", ({ key }) => key === "Escape" && hide());
// Focus may itself scroll a figure into view, so its tip moves along.
addEventListener("scroll", () => {
  const focused = document.activeElement;
  if (tip.isConnected && focused?.matches(".figure")) show({ currentTarget: focused });
  else hide();
}, { capture: true, passive: true });

/** Tab passes over a table's figures but the first. The arrow keys reach them all. */
export function markFigures(answer, figures) {
  const marks = [...answer.querySelectorAll("[data-figure]")];
  for (const [at, mark] of marks.entries()) {
    const figure = figures[mark.dataset.figure];
    const table = mark.closest("table");
    mark.className = figure.origin === "assistant" ? "figure own" : "figure";
    mark.tabIndex = table && table === marks[at - 1]?.closest("table") ? -1 : 0;
    mark.setAttribute("aria-description", sourceOf(figure));
    mark.onmouseenter = show;
    mark.onfocus = show;
    mark.onmouseleave = hide;
    mark.onblur = hide;
    mark.onkeydown = (event) => {
      const next = STEPS[event.key] && marks[at + STEPS[event.key]];
      if (!next) return;
      event.preventDefault();
      next.focus();
    };
  }
}
