// Indents JSON, and a dict or a list as Python prints it. Only the space between tokens changes: parsing the text
// would round big numbers, and drop a key that comes twice.

const STRING = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'/;
const CONSTANT = /-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null|True|False|None|NaN|-?Infinity/;
const TOKEN = new RegExp(`\\s*(${STRING.source}|${CONSTANT.source}|\\{\\s*\\}|\\[\\s*\\]|[[\\]{},:])`, "gy");
const CLOSING_BRACKETS = new Map([
  ["{", "}"],
  ["[", "]"],
]);
const MOST_LEVELS = 40; // deeper lines would have no room for their text

/** Returns undefined unless all of the text is one object or list. */
function indented(text) {
  const matches = [...text.matchAll(TOKEN)];
  const length = matches.reduce((sum, [match]) => sum + match.length, 0);
  if (length < text.trimEnd().length || !CLOSING_BRACKETS.has(matches[0]?.[1])) return undefined;
  const awaited = []; // the closing brackets, the innermost last
  const newLine = () => `\n${"  ".repeat(awaited.length)}`;
  let result = "";
  let isAfterValue = false;
  for (const [, token] of matches) {
    const isSeparator = token === "," || token === ":";
    const isClosing = token === "}" || token === "]";
    const isPastTheEnd = result !== "" && awaited.length === 0;
    if (isPastTheEnd || isAfterValue !== (isSeparator || isClosing)) return undefined;
    if (CLOSING_BRACKETS.has(token)) {
      if (awaited.push(CLOSING_BRACKETS.get(token)) > MOST_LEVELS) return undefined;
      result += token + newLine();
    } else if (isClosing) {
      if (awaited.pop() !== token) return undefined;
      result += newLine() + token;
    } else if (isSeparator) {
      result += token === "," ? `,${newLine()}` : ": ";
    } else {
      result += token;
    }
    isAfterValue = !(isSeparator || CLOSING_BRACKETS.has(token));
  }
  return awaited.length === 0 ? result : undefined;
}
