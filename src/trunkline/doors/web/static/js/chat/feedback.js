// The thumbs under an answer, with a comment and the asker's consent to admins reading it.

import { api } from "../api.js";
import { fill, h } from "../dom.js";
import { dialog } from "../overlays.js";
import { _ } from "../translation.js";
import { button, field, form, toast } from "../ui.js";

const MAX_COMMENT_CHARACTERS = 2000;

export class Thumbs {
  element = h(".row.thumbs");

  #address;
  #given;
  #thumbs = {
    up: button(_("Good answer"), () => this.#press("up"), { kind: "quiet small square", icon: "thumb-up" }),
    down: button(_("Bad answer"), () => this.#press("down"), { kind: "quiet small square", icon: "thumb-down" }),
  };
  #edit = button(_("Your feedback"), () => this.#openForm(), { kind: "quiet small", icon: "edit" });

  constructor({ turn_id, feedback }) {
    this.#address = `/api/turns/${turn_id}/feedback`;
    fill(this.element, this.#thumbs.up, this.#thumbs.down, this.#edit);
    this.#show(feedback);
  }

  #show(given) {
    this.#given = given;
    for (const [rating, thumb] of Object.entries(this.#thumbs)) thumb.ariaPressed = given?.rating === rating;
    this.#edit.hidden = !given;
  }

  /** The thumb counts at once, so closing the form loses nothing and shares nothing. */
  async #press(rating) {
    if (this.#given?.rating === rating) return this.#withdraw();
    this.#show(await api.put(this.#address, { rating }));
    if (rating === "down") this.#openForm();
  }

  async #withdraw() {
    await api.delete(this.#address);
    this.#show(null);
    toast(_("Your feedback is withdrawn."));
  }

  #openForm() {
    const { rating, comment, share } = this.#given;
    const text = h("textarea", { rows: 3, maxlength: MAX_COMMENT_CHARACTERS }, comment);
    const consent = h("input", { type: "checkbox", checked: share });
    const about = _("They may then keep it as a test. Later messages are not included, and you can take this back.");
    const fields = [
      field(_("Comment"), text, _("Admins see your name, your rating and your comment.")),
      h("label.check", consent, h("span", _("Let admins read this answer and the conversation before it"), h("span.muted.small", about))),
    ];
    const save = async () => {
      this.#show(await api.put(this.#address, { rating, comment: text.value, share: consent.checked }));
      element.close();
      toast(_("Thank you for your feedback."));
    };
    const withdraw = button(_("Withdraw feedback"), () => this.#withdraw().then(() => element.close()), { kind: "quiet" });
    const element = dialog(_("Your feedback"), form(fields, _("Send feedback"), save, withdraw));
    text.focus(); // The embedded chat may not use autofocus.
  }
}
