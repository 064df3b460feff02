// The conversation follows its end, until the reader scrolls away from it.

import { $ } from "../dom.js";

const scroller = $("#scroller");
let following = true;
let lastTop = 0;

const below = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;

function update() {
  const hasTurns = !$(".welcome"); // A welcome is read from its top.
  if (following && hasTurns) scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
  $("#to-end").hidden = !hasTurns || below() < 200;
}

export function scrollToEnd() {
  following = true;
  update();
}

/** Add content above without moving what is being read. */
export function keepPlace(change) {
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  change();
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
}

scroller.addEventListener("scroll", () => {
  if (below() < 4) following = true;
  else if (scroller.scrollTop < lastTop) following = false;
  lastTop = scroller.scrollTop;
  $("#to-end").hidden = following || below() < 200;
});
$("#to-end").addEventListener("click", () => {
  scrollToEnd();
  scroller.focus();
});
const resized = new ResizeObserver(update);
resized.observe(scroller);
resized.observe($("#conversation"));
