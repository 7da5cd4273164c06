// The view of `diff`.

const MOST_LINE_PAIRS = 4_000_000; // to align; beyond these, all between the first and the last change is marked

const view = {
  noun: "comparison",
  filterHint: "Id, task or source",
  order: ["differ", "unpaired", "partial", "match"],
  opensLoneItem: true,

  summary() {
    const [left, right] = about.counts;
    const differing = items.filter((item) => item.status === "differ");
    const entry = (item) => [
      make("span.message", link("a", opening(item), sentence(item.name))),
      make("span.places", item.first === undefined ? sentence(item.changed[0]) : partingLink(item)),
    ];
    return [
      make("h2", left === right && !differing.length ? "The Runs match" : "The files differ"),
      statusFilters(),
      unequalCounts(),
      [...new Set(items.flatMap((item) => item.warnings))].map(notCompared),
      differing.length > 0 && section("Where the Runs part ways", longList("ol.card.rows.findings", differing, entry)),
    ];
  },

  show(item) {
    if (item.status === "unpaired") {
      return [itemHeading(item), facts(item.ids, contentOf(item).size), unequalCounts(), transcriptOf(item)];
    }
    const { sides, pairs, changes } = contentOf(item);
    const parting = pairs[item.first];
    const otherwise = changes.length ? "The Runs do the same, but were not given the same." : "The Runs match.";
    const rows = pairs.map((pair, n) => pairRow(pair, n, n === item.first));
    const columns = twoColumns(sides, (side) => side.totals, "Both transcripts", rows);
    return [
      itemHeading(item),
      make(
        "p.lead.outcome",
        parting ? ["The Runs part ways at ", partingLink(item), `: ${difference(parting)}.`] : otherwise,
      ),
      unequalCounts(),
      item.warnings.map(notCompared),
      changes.length > 0 &&
        section("What they were given", make("div.card.comparison", make("ol.events", changes.map(changeRow)))),
      section("Side by side", columns),
      !about.comparesText &&
        make("p.footnote", "Texts, the task, models and prompts were not compared. With --content they are."),
    ];
  },
};

const partingLink = (item) => link("a.jump", showing(item, item.first), `row ${item.first + 1}`);
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const notCompared = (text) => note(`${capitalised(text)}.`, "warn");

function unequalCounts() {
  const [left, right] = about.counts.map(number);
  return left !== right && note(`The files differ in their number of Runs: ${left} and ${right}.`, "bad");
}

function difference({ cells, differences, stopped }) {
  const absent = cells.findIndex((cell) => !cell.length);
  if (stopped !== undefined) return `${"AB"[stopped]} has stopped, and ${"BA"[stopped]} goes on`;
  if (absent >= 0) return `only ${"BA"[absent]} has this`;
  return differences.length ? `they differ in the ${differences.join(" and the ")}` : "they do different things";
}

function pairRow(pair, index, isFirst) {
  const cell = (rows, n) => {
    const others = pair.cells[1 - n];
    const events = rows.map((row, part) =>
      make(
        `div.body.${row.kind}`,
        eventHead(row, part > 0),
        pair.same ? eventContent(row) : contentAgainst(row, others[part], n, pair.differences),
      ),
    );
    return sideCell(n, rows.length ? events : nothingHere());
  };
  const words = isFirst ? `The Runs part ways here: ${difference(pair)}.` : `Here ${difference(pair)}.`;
  return make(
    `li.pair.${pair.same ? "" : "marked"}`,
    { tabindex: -1 },
    make("span.turn", `${pair.same ? "" : "≠ "}${index + 1}`),
    pair.cells.map(cell),
    !pair.same && make("p.mark", isFirst ? make("strong", words) : words),
  );
}

/** A difference in the task, a model or a prompt. */
function changeRow({ heading, a = "", b = "" }) {
  const cell = (text, other, n) => sideCell(n, text ? make("p.text", changedWords(text, other)) : nothingHere());
  return make(
    "li.pair.marked.change",
    make("span.turn", "≠"),
    cell(a, b, 0),
    cell(b, a, 1),
    make("p.mark", make("strong", sentence(capitalised(heading)), ".")),
  );
}

/** What differs is never folded away, and stands out. `side` is 0 for a row of A, and 1 for one of B. */
function contentAgainst(row, other, side, differences) {
  const aspect = { message: "text", tool_call: "arguments", tool_result: "result" }[row.kind];
  if (!other || !differences.includes(aspect)) return eventContent(row);
  const [json, otherJson] = [row, other].map((each) => indented(each.text ?? ""));
  const isJson = json && otherJson;
  return [
    isJson && make("pre.code", changedLines(json, otherJson, side)),
    !isJson && row.text && make("p.text", changedWords(row.text, other.text ?? "")),
    row.data && make("pre.code", changedLines(row.data, other.data ?? "", side)),
    row.absent && make("p.absent", row.absent),
  ];
}

/** How many entries two lists begin with in common, and how many of the rest they end with. */
function commonEnds(a, b) {
  const most = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (start < most && a[start] === b[start]) start++;
  while (start + end < most && a.at(-1 - end) === b.at(-1 - end)) end++;
  return [start, end];
}

/** Marks all between the words that both texts begin with, and those that both end with. */
function changedWords(text, otherText) {
  const [words, others] = [text, otherText].map((each) => each.split(/(\s+)/));
  const [start, end] = commonEnds(words, others);
  const middle = words.slice(start, words.length - end).join("");
  return [words.slice(0, start).join(""), middle && make("mark", middle), words.slice(words.length - end).join("")];
}

/** Both cells align A with B, in that order, so that their marks agree. */
function changedLines(text, otherText, side) {
  const texts = side === 0 ? [text, otherText] : [otherText, text];
  const [a, b] = texts.map((each) => each.split("\n").map((line) => line.replace(/,$/, "")));
  const changed = changedIndexes(a, b)[side];
  return text.split("\n").map((line, n) => [changed.has(n) ? make("mark", sentence(line)) : sentence(line), "\n"]);
}

/** For each list of lines, the indexes of those that the other lacks in that place. */
function changedIndexes(a, b) {
  const isReordered = [...a].sort().join("\n") === [...b].sort().join("\n");
  if (isReordered) {
    // An alignment would mark only one of two values that were swapped.
    const moved = new Set([...a.keys()].filter((n) => a[n] !== b[n]));
    return [moved, moved];
  }
  const [start, end] = commonEnds(a, b);
  const middles = [a, b].map((lines) => lines.slice(start, lines.length - end));
  const changed = middles.map((lines) => new Set(lines.map((_, n) => start + n)));
  if (middles[0].length * middles[1].length > MOST_LINE_PAIRS) return changed;
  for (const [inA, inB] of longestCommonSubsequence(...middles)) {
    changed[0].delete(start + inA);
    changed[1].delete(start + inB);
  }
  return changed;
}

/** Each of its entries, as a pair of indexes. */
function longestCommonSubsequence(a, b) {
  // lengths[i][j] is its length for the entries of `a` from i on, and those of `b` from j on.
  const lengths = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      lengths[i][j] = a[i] === b[j] ? lengths[i + 1][j + 1] + 1 : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
    }
  }
  const pairs = [];
  let [i, j] = [0, 0];
  while (i < a.length && j < b.length) {
    if (a[i] === b[j]) pairs.push([i++, j++]);
    else if (lengths[i + 1][j] >= lengths[i][j + 1]) i++;
    else j++;
  }
  return pairs;
}
