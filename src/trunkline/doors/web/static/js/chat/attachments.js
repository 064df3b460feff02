// The files that go with the next message.

import { $, fill, h } from "../dom.js";
import { fileSize } from "../format.js";
import { button, toast } from "../ui.js";
import { fileChip } from "./cards.js";

const MAX_FILES = 10;
const MAX_BYTES = 5 * 2 ** 20;

/** A blob as the API takes it. */
export function attachment(blob, name, type) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => {
      const content = blob.size ? reader.result.slice(reader.result.lastIndexOf(",") + 1) : "";
      resolve({ name, media_type: type || "application/octet-stream", content });
    };
    reader.onerror = () => reject(new Error(`${name} cannot be read.`));
    reader.readAsDataURL(blob);
  });
}

const sizeOf = ({ content }) => Math.floor((content.replace(/=?=$/, "").length * 3) / 4);

export class Attachments {
  files = [];

  constructor() {
    const picker = $("#files");
    const take = (event, { files }) => {
      if (!files.length) return;
      event.preventDefault();
      this.#add([...files]);
    };
    $("#attach").addEventListener("click", () => picker.click());
    picker.addEventListener("change", (event) => {
      take(event, picker);
      picker.value = "";
    });
    // Cells copied from a spreadsheet come as text and as a picture. The text is what was meant.
    $("#message").addEventListener("paste", (event) => event.clipboardData.getData("text") || take(event, event.clipboardData));
    addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
    addEventListener("drop", (event) => take(event, event.dataTransfer));
  }

  set(files) {
    this.files = files;
    const remove = (file) => () => {
      this.set(this.files.filter((other) => other !== file));
      $("#message").focus();
    };
    const chip = (file) =>
      fileChip(
        file,
        h("span.muted", fileSize(sizeOf(file))),
        button(`Remove ${file.name}`, remove(file), { kind: "quiet small square", icon: "close" }),
      );
    fill($("#attached"), files.map(chip));
  }

  async #add(chosen) {
    for (const file of chosen) {
      if (this.files.length >= MAX_FILES || this.files.reduce((sum, each) => sum + sizeOf(each), file.size) > MAX_BYTES) {
        toast(`${file.name} was not attached. A message may have ${MAX_FILES} files, of 5 MB together.`, "bad");
        continue;
      }
      await attachment(file, this.#freeName(file.name), file.type).then(
        (read) => this.set([...this.files, read]),
        (error) => toast(error.message, "bad"),
      );
    }
    $("#message").focus();
  }

  /** Every pasted picture is called image.png. */
  #freeName(wanted) {
    let name = wanted;
    for (let copy = 2; this.files.some((file) => file.name === name); copy++) name = wanted.replace(/(\.[^.]*)?$/, ` (${copy})$1`);
    return name;
  }
}
