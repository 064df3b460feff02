// Approvals that wait for this person, in any thread, or for their role.

import { api } from "../api.js";
import { $, fill, h } from "../dom.js";
import { dialog } from "../overlays.js";
import { empty, load, note } from "../ui.js";
import { approvalCard } from "./cards.js";

export class Inbox {
  #waiting = [];

  constructor(onDecision) {
    $("#inbox").addEventListener("click", () => this.#open(onDecision));
  }

  async refresh() {
    this.#waiting = await api.get("/api/approvals");
    $("#inbox").hidden = !this.#waiting.length;
    $("#inbox .badge").textContent = this.#waiting.length;
  }

  #open(onDecision) {
    const item = (approval) => {
      const decide = async (approve) => {
        const { failures, error } = await api.post(`/api/approvals/${approval.id}`, { approve });
        const troubles = error ? [error] : failures.map(({ agent, text }) => `${agent || "The assistant"} failed: ${text}.`);
        fill(element, approvalCard(approval, approve ? "approved" : "declined"), troubles.map((text) => note("bad", text)));
        element.focus();
        onDecision();
      };
      const element = h(".stack.tight", { tabindex: -1 }, approvalCard(approval, "pending", decide));
      return element;
    };
    const content = h(".stack");
    dialog("Approvals", content, "wide");
    load(content, async () => {
      await this.refresh();
      return this.#waiting.length ? this.#waiting.map(item) : empty("shield", "Nothing waits for you");
    });
  }
}
