// Colour for code, by what most languages share: comments, strings, numbers and keywords.

import { fill, h } from "../dom.js";

const MAX_LENGTH = 20_000;
const KEYWORDS =
  "and as async await break case catch class const continue def default do elif else enum except export false False " +
  "finally fn for from func function if impl import in interface let match new nil None not null or package pub " +
  "raise return select static struct switch throw true True try type use var while with yield";
const SQL_KEYWORDS =
  "all and as asc between by case create delete desc distinct else end exists from group having in inner insert into " +
  "is join left like limit not null on or order outer over select set table then union update values when where with";

const SLASHES = String.raw`//.*|/\*[^]*?(?:\*/|$)`;
const COMMENTS = [
  ["sql sqlite postgresql", "--.*"],
  ["python py bash sh shell yaml yml toml ruby r", String.raw`(?<!\S)#.*`],
  ["js javascript jsx ts typescript tsx json java c cpp csharp go rust kotlin swift php", SLASHES],
];
// A string that is never closed ends with its line, so nothing is scanned twice.
const STRING = String.raw`"""[^]*?(?:"""|$)|"(?:\\.|[^"\\\n])*"?|(?<!\w)'(?:\\.|[^'\\\n])*'?`;
const KINDS = ["comment", "string", "literal", "keyword"];

const patterns = new Map(
  COMMENTS.flatMap(([languages, comment]) => {
    const isSql = languages.startsWith("sql");
    const words = (isSql ? SQL_KEYWORDS : KEYWORDS).replaceAll(" ", "|");
    const pattern = new RegExp(String.raw`(${comment})|(${STRING})|(\$?\b\d[\d.]*)|\b(${words})\b`, isSql ? "i" : "");
    return languages.split(" ").map((language) => [language, pattern]);
  }),
);

export function highlight(code, language) {
  const pattern = patterns.get(language.toLowerCase());
  if (!pattern || code.textContent.length > MAX_LENGTH) return code;
  // Splitting gives plain text, then one item for each group, and so on.
  const coloured = (part, at) => (part && at % 5 ? h(`span.${KINDS[(at % 5) - 1]}`, part) : part);
  return fill(code, code.textContent.split(pattern).map(coloured));
}
