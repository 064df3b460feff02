// The one place where markup enters the page: Markdown that the hub has rendered and cleaned.

import { $, h } from "../dom.js";
import { _ } from "../translation.js";
import { copyButton } from "../ui.js";
import { highlight } from "./highlight.js";

const policy = globalThis.trustedTypes?.createPolicy("markdown", { createHTML: (html) => html });

export function codeBlock(text, language, label = language) {
  const head = h(".code-head.row.between", h("span.truncate", label), copyButton(text, _("Copy the code")));
  return h(".code", head, h("pre", { tabindex: 0 }, highlight(h("code", text), language)));
}

function blocks(html) {
  const template = document.createElement("template");
  template.innerHTML = policy?.createHTML(html) ?? html;
  const { content } = template;
  for (const pre of content.querySelectorAll("pre")) {
    pre.replaceWith(codeBlock(pre.textContent.replace(/\n$/, ""), $("code", pre).className.replace("language-", "")));
  }
  for (const table of content.querySelectorAll("table")) {
    const frame = h(".table", { tabindex: 0, role: "group", "aria-label": _("Table") });
    table.replaceWith(frame);
    frame.append(table);
  }
  return [...content.children];
}

export class Markdown {
  element = h(".markdown");
  #open = [];

  /** Text that is still arriving: blocks that stay, and blocks in place of the ones that were open. */
  grow({ anew, finished, open }) {
    if (anew) this.element.replaceChildren();
    for (const block of this.#open) block.remove();
    this.#open = blocks(open);
    for (const block of [...blocks(finished), ...this.#open]) this.element.append(block);
  }

  /** The whole text. Blocks that are right already stay, with whatever is selected in them. */
  show(html) {
    const old = [...this.element.children];
    for (const [at, block] of blocks(html).entries()) {
      if (!old[at]) this.element.append(block);
      else if (!old[at].isEqualNode(block)) old[at].replaceWith(block);
      old[at] = null;
    }
    for (const block of old) block?.remove();
    return this.element;
  }
}
