// An agent's pictures, shown in its answer. The hub serves a file as an image only if its content is one.

import { h } from "../dom.js";
import { host } from "../host.js";

const SHOWN = /^image\/(png|jpeg|gif|webp)$/;

/** One that cannot be shown is removed, and can still be downloaded. */
export function pictures(files) {
  return files
    .filter((file) => SHOWN.test(file.media_type))
    .map(({ id, name }) => {
      const picture = h("img.picture", { alt: name });
      picture.addEventListener("error", () => picture.remove());
      host.imageUrl(`/api/files/${id}/image`).then((url) => (picture.src = url), () => picture.remove());
      return picture;
    });
}
