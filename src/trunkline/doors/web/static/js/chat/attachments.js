// The files that go with the next message.

import { $, fill, h } from "../dom.js";
import { fileSize } from "../format.js";
import { _ } from "../translation.js";
import { button, toast } from "../ui.js";
import { fileChip } from "./cards.js";

const MAX_FILES = 10;
const MAX_BYTES = 5 * 2 ** 20;

export let attached = [];

/** A blob as the API takes it. */
export function attachment(blob, name, type) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => {
      const content = blob.size ? reader.result.slice(reader.result.lastIndexOf(",") + 1) : "";
      resolve({ name, media_type: type || "application/octet-stream", content });
    };
    reader.onerror = () => reject(new Error(_("{name} cannot be read.", { name })));
    reader.readAsDataURL(blob);
  });
}

const sizeOf = ({ content }) => Math.floor((content.replace(/=?=$/, "").length * 3) / 4);

export function setAttached(files) {
  attached = files;
  const remove = (file) => {
    setAttached(attached.filter((other) => other !== file));
    $("#message").focus();
  };
  const removal = (file) => button(_("Remove {name}", file), () => remove(file), { kind: "quiet small square", icon: "close" });
  fill($("#attached"), files.map((file) => fileChip(file, h("span.muted", fileSize(sizeOf(file))), removal(file))));
}

async function attach(event, { files }) {
  if (!files.length) return;
  event.preventDefault();
  for (const file of [...files]) {
    if (attached.length >= MAX_FILES || attached.reduce((sum, each) => sum + sizeOf(each), file.size) > MAX_BYTES) {
      toast(_("{name} was not attached. A message may have {most} files, of 5 MB together.", { name: file.name, most: MAX_FILES }), "bad");
      continue;
    }
    await attachment(file, freeName(file.name), file.type).then(
      (read) => setAttached([...attached, read]),
      (error) => toast(error.message, "bad"),
    );
  }
  $("#message").focus();
}

/** Every pasted picture is called image.png. */
function freeName(wanted) {
  let name = wanted;
  for (let copy = 2; attached.some((file) => file.name === name); copy++) name = wanted.replace(/(\.[^.]*)?$/, ` (${copy})$1`);
  return name;
}

$("#attach").addEventListener("click", () => $("#files").click());
$("#files").addEventListener("change", (event) => {
  attach(event, event.target);
  event.target.value = "";
});
// Cells copied from a spreadsheet come as text and as a picture. The text is what was meant.
$("#message").addEventListener("paste", (event) => event.clipboardData.getData("text") || attach(event, event.clipboardData));
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => attach(event, event.dataTransfer));
