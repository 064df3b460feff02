// Approvals that wait for this person, in any thread, or for their role.

import { api } from "../api.js";
import { $, fill, h } from "../dom.js";
import { dialog } from "../overlays.js";
import { empty, load, note } from "../ui.js";
import { approvalCard } from "./cards.js";

const POLL_MILLISECONDS = 2000;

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
      const path = `/api/approvals/${approval.id}`;
      const element = h(".stack.tight", { tabindex: -1 });
      const show = (status) => {
        fill(element, approvalCard(approval, status, { decide }));
        if (status.outcome === "running") setTimeout(() => element.isConnected && api.get(path).then(show, () => show(status)), POLL_MILLISECONDS);
      };
      // The stored status is shown even if the decision was refused, as when a colleague was faster.
      const decide = async (approve) => {
        const { error } = await api.post(path, { approve }).catch(({ message }) => ({ error: message }));
        show(await api.get(path));
        if (error) element.append(note("bad", error));
        element.focus();
        onDecision();
      };
      show(approval);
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
