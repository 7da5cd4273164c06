// The small parts that the views share.

// What each status is called, alone and after a count, and its colour.
const STATUSES = {
  pass: { word: "pass", counted: "passed", tone: "good" },
  fail: { word: "fail", counted: "failed", tone: "bad" },
  error: { word: "not judged", counted: "could not be judged", tone: "odd" },
  waiting: { word: "waiting", counted: "waiting", tone: "warn" },
  running: { word: "running", counted: "running", tone: "type" },
  interrupted: { word: "interrupted", counted: "interrupted", tone: "warn" },
  unjudged: { word: "unjudged", counted: "stored without a contract", tone: "plain" },
  finding: { word: "finding", counted: "with a finding", tone: "bad" },
  known: { word: "known", counted: "known", tone: "plain" },
  try: { word: "try", counted: "for comparison", tone: "plain" },
  escape: { word: "escape", counted: "escaped", tone: "bad" },
  hang: { word: "hang", counted: "hung", tone: "warn" },
  crash: { word: "crash", counted: "crashed", tone: "odd" },
  dry: { word: "dry script", counted: "ran dry", tone: "plain" },
  held: { word: "held", counted: "held", tone: "good" },
  untried: { word: "untried", counted: "left untried", tone: "plain" },
  differ: { word: "differ", counted: "different", tone: "bad" },
  unpaired: { word: "no partner", counted: "without a partner", tone: "odd" },
  partial: { word: "match in part", counted: "matching in part", tone: "warn" },
  match: { word: "match", counted: "matching", tone: "good" },
};

const badge = (text, tone = "plain") => make(`span.badge.${tone}`, isolated(text));
const statusBadge = (status, word = STATUSES[status].word) => make(`span.badge.status.${STATUSES[status].tone}`, word);
const itemBadge = ({ status, code }) => statusBadge(status, status === "known" ? `${code} (known)` : code);
const sideName = (n) => make("span.side", "AB"[n]);
const note = (text, tone = "plain") => make(`p.note.${tone}`, sentence(text));

function section(title, ...children) {
  return make("section", make("h3", title), children);
}

/** A search's notes. */
function notesSection(notes) {
  const shown = notes.map((text) => note(text));
  return shown.length > 0 && section("Worth knowing", shown);
}

const sideCell = (n, ...content) => make("div.cell", sideName(n), content);
const nothingHere = () => make("p.absent", "Nothing here.");

/** Rows in two columns. Each of `sides` has a `name`, and `remarkOf` gives the small print under it. */
function twoColumns(sides, remarkOf, label, rows) {
  const head = (side, n) => make("div", make("b", sideName(n), isolated(side.name)), make("small", remarkOf(side)));
  return make(
    "div.card.comparison",
    make("div.sides", make("span"), sides.map(head)),
    make("ol.events", { tabindex: 0, "aria-label": label }, rows),
  );
}

/** Pairs of a status and how many of `entries` have it, in the view's order. */
function statusCounts(entries) {
  return tally(entries.map((each) => each.status)).sort(([a], [b]) => view.order.indexOf(a) - view.order.indexOf(b));
}

/** A finding with a detail has a rule's name for its message, and that may be in any language. */
const isNamed = (finding) => Boolean(finding.detail || finding.isRuleName);

function findingName(finding) {
  return isNamed(finding) ? isolated(finding.message) : sentence(finding.message);
}

function findingText(finding) {
  return [make("strong", findingName(finding)), finding.detail && make("span.detail", sentence(finding.detail))];
}

/** `labelled` has pairs of a label and the user's value. `plain` has our own phrases. */
function facts(labelled = [], plain = []) {
  return make(
    "p.facts",
    labelled.map(([label, value]) => make("span", `${label} `, make("code", isolated(value)))),
    plain.map((text) => make("span", sentence(text))),
  );
}

/** A bar with a stretch for each of `counts`, which are pairs of a status and a number. */
function statusBar(counts) {
  const stretches = counts.map(([status, count]) => make(`i.${STATUSES[status].tone}`, { style: `flex: ${count}` }));
  return make("div.bar", { "aria-hidden": "true" }, stretches);
}

function statusKey(counts) {
  const entry = ([status, count]) =>
    make(`span.key.${STATUSES[status].tone}`, `${number(count)} ${STATUSES[status].counted}`);
  return make("p.facts", counts.map(entry));
}

const MOST_AT_FIRST = 20;

/** A list of which only the start is shown at first. `draw` makes the content of an entry. */
function longList(tag, entries, draw, atFirst = MOST_AT_FIRST) {
  const list = make(tag);
  const more = make("button.more", { onclick: () => extend(10 * MOST_AT_FIRST) });
  function extend(count) {
    const start = list.children.length;
    append(
      list,
      entries.slice(start, start + count).map((entry) => make("li", draw(entry))),
    );
    more.textContent = `and ${number(entries.length - list.children.length)} more`;
    more.hidden = list.children.length === entries.length;
  }
  extend(atFirst);
  return [list, more];
}

/** Findings, each with the number and the share of Runs that have it. `wrap` makes a row of its cells. */
function countedFindings(findings, total, tone, wrap = (finding, cells) => make("div.counted", cells)) {
  return longList(`ol.card.rows.counts.${tone}`, findings, (finding) => {
    const percent = (100 * finding.count) / total;
    return wrap(finding, [
      make("b.count", number(finding.count)),
      make("span.message", findingName(finding)),
      make("span.meter", { "aria-hidden": "true" }, make("i", { style: `width: ${percent}%` })),
      make("span.share", percent < 1 ? "<1%" : percent > 99 && percent < 100 ? ">99%" : `${Math.round(percent)}%`),
    ]);
  });
}

function copyable(text, label) {
  const block = make("pre.code", sentence(text));
  const button = make("button.copy", { "aria-label": `Copy the ${label}`, onclick: copy }, "Copy");
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(block); // the browser allows no more
      button.textContent = "Selected";
    }
  }
  return make("div.copyable", block, button);
}

function reproduction(script) {
  const path = () => make("code", isolated(script.path));
  const isRedacted = `${script.command} ${script.text}`.includes("[redacted-");
  return section(
    "Reproduce it",
    !script.saved && make("p", "Save the script below as ", path(), " (--out does that for you), and then run:"),
    copyable(script.command, "command"),
    make("details.script", { open: "" }, make("summary", "The script, ", path()), copyable(script.text, "script")),
    isRedacted && note("Some values were redacted. If the outcome depends on one, put it back first."),
  );
}

/** Where in the app a search's finding is, and what to change. */
function placeAndFix(item) {
  const { line, fix, id } = contentOf(item);
  return [
    make("p.facts", make("code.where", sentence(item.where ?? "")), make("span", "id ", make("code.id", id))),
    line && make("pre.code", make("span.line-number", String(line.number)), sentence(line.text)),
    fix && make("p.fix", make("b", "Fix: "), sentence(fix)),
  ];
}

/** The top of an item's own page. */
function itemHeading(item, ...extras) {
  return make("div.heading", make("h2", itemBadge(item), make("span", sentence(item.name))), extras);
}

/** An item as a card of a summary. */
function itemCard(item, ...body) {
  const title = link("a", opening(item), sentence(item.name));
  return make("div.card.item", make("h4", itemBadge(item), title), body);
}

/** The items' statuses, each a link to the items that have it. */
function statusFilters() {
  const counts = statusCounts(ordered);
  const entry = ([status, count]) =>
    link(`a.key.${STATUSES[status].tone}`, filteringBy({ status }), `${number(count)} ${STATUSES[status].counted}`);
  return [statusBar(counts), make("p.facts.statuses", counts.map(entry))];
}
