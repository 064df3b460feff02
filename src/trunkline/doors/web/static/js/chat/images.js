// An agent's pictures, shown in its answer. The hub serves a file as an image only if its content is one.

import { h } from "../dom.js";

const SHOWN = /^image\/(png|jpeg|gif|webp)$/;

/** One that cannot be shown is removed, and can still be downloaded. */
export function pictures(files) {
  return files
    .filter((file) => SHOWN.test(file.media_type))
    .map(({ id, name }) => {
      const picture = h("img.picture", { src: `/api/files/${id}/image`, alt: name });
      picture.addEventListener("error", () => picture.remove());
      return picture;
    });
}
