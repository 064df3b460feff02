// Numbers and times in words, and text for comparing. Times are seconds since the epoch.

import { _, language } from "./translation.js";

const numbers = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const relative = new Intl.RelativeTimeFormat(language);

export const number = (value) => numbers.format(value);
export const dateTime = (time) => moments.format(time * 1000);
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const now = () => Date.now() / 1000;

export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.5) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

/** "3 hours ago", or "in 3 hours". */
export function ago(time) {
  const seconds = time - now();
  for (const [unit, size] of [["day", 86400], ["hour", 3600], ["minute", 60]]) {
    if (Math.abs(seconds) >= size) return relative.format(Math.round(seconds / size), unit);
  }
  return seconds > 5 ? _("in under a minute") : _("just now");
}

export function fileSize(bytes) {
  return bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} kB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}

/** One spelling for texts that differ only in case, accents, width or Unicode form. */
export const folded = (text) =>
  text.normalize("NFKD").toLowerCase().toUpperCase().replace(/[\u0300-\u036f\u0591-\u05c2\u064b-\u065f\p{Cf}]/gu, "").normalize("NFC");
