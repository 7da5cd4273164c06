// A Run to read: its findings, each a jump to its turn, and then every event at full width.

const LONG_TEXT = 1500; // characters; a longer text is folded
const LONG_LINES = 14;
const ONE_LINE = 80; // characters
const MOST_JUMPS = 8; // from one finding; the key n reaches the others
const MANY_ROWS = 600; // beyond these, the browser lays out only those on the screen
const PLACE_NAMES = {
  tool_call: "the call",
  tool_result: "the result",
  model_call: "the model call",
  approval: "the approval",
  step: "the step",
  output: "the output",
  stop: "the end",
};

/** The change of address that shows a row. If the item is the pinned one, it and the open one change places. */
function showing(item, row) {
  const { item: open, pin } = currentState();
  return { ...opening(item), at: row + 1, pin: Number(pin) === item.number && open !== pin ? open : pin };
}

/** A call or a step whose role never spoke is in no turn, so it goes by what it is. */
function placeName(row) {
  return "turn" in row ? `turn ${row.turn}` : PLACE_NAMES[row.kind];
}

/** `earlier` is the row of the link before this one, which may have the same name. */
function jumpLink(item, row, earlier) {
  const { rows } = contentOf(item);
  const name = placeName(rows[row]);
  const isRepeat = earlier !== undefined && placeName(rows[earlier]) === name;
  if (!isRepeat) return link("a.jump", showing(item, row), name);
  return link("a.jump", showing(item, row), "turn" in rows[row] ? `${name} again` : name.replace("the", "another"));
}

function findingList(item) {
  const { findings } = contentOf(item);
  const entry = (finding) => {
    const rest = finding.rows.length - MOST_JUMPS;
    const jumps = finding.rows.slice(0, MOST_JUMPS).map((row, n) => jumpLink(item, row, finding.rows[n - 1]));
    const places = jumps.length ? [jumps, rest > 0 && `and ${number(rest)} more`] : "the whole Run";
    const line = finding.where && make("code.rule-line", sentence(finding.where));
    return make("li", make("span.message", findingText(finding), line), make("span.places", places));
  };
  const title = plural(findings.length, "finding");
  return findings.length > 0 && section(title, make("ol.card.rows.findings", findings.map(entry)));
}

function transcriptOf(item) {
  const content = contentOf(item);
  if (!content.rows.length) return null;
  const events = make(
    `ol.events.${content.rows.length > MANY_ROWS ? "many" : ""}`,
    { tabindex: 0, "aria-label": "Transcript" },
    content.rows.map((row, n) => eventRow(row, content.rows[n - 1])),
  );
  const overview = content.lanes.length > 0 && lanesOverview(content, (row) => go(showing(item, row)));
  const style = `--lanes-height: ${content.lanes.length * LANE_HEIGHT}px`;
  return section(
    "Transcript",
    content.lacks && note(content.lacks, "warn"),
    make("div.card.transcript", { style }, overview, events),
    content.state && make("details.state", make("summary", "The state at the end"), textBlock(content.state, true)),
  );
}

function eventRow(row, before) {
  const answersCall = row.kind === "tool_result" && before?.kind === "tool_call" && before.name === row.name;
  const isJoined = answersCall && before.who === row.who;
  return make(
    `li.event.${row.kind}.${row.marks ? "marked" : ""}.${isJoined ? "joined" : ""}`,
    { tabindex: -1 },
    make("span.turn", "turn" in row && String(row.turn)),
    make(
      "div.body",
      eventHead(row, isJoined),
      eventContent(row),
      row.marks?.map((mark) => make("p.mark", findingText(mark))),
    ),
  );
}

/** Who did what. A result that is `joined` to its call needs no names of its own. */
function eventHead(row, isJoined = false) {
  const who = row.who && make("b.who", { style: "lane" in row && laneStyle(row.lane) }, isolated(row.who));
  const word = (text) => make("span.verb", text);
  const named = row.name && make("code", isolated(row.name));
  const by = row.by && [word("by"), make("span", isolated(row.by))];
  const to = (verb) => row.to && [word(verb), make("span", isolated(row.to))];
  const phrases = {
    message: [who, to(row.handoff ? "hands off to" : "to")],
    tool_call: [who, word("calls"), named],
    tool_result: isJoined ? [word("result")] : [who, word(who ? "gets the result of" : "the result of"), named],
    model_call: [who, word("asks"), named],
    approval: [who, word(named ? "approval of" : "approval"), named, by],
    step: [word("step"), named, to("routes to")],
    output: [who, word(who ? "delivers" : "output"), named],
    stop: [word("stop:"), make("b", row.name), by],
  };
  return make(
    "div.head",
    phrases[row.kind],
    row.badges.map(({ text, tone }) => badge(text, tone)),
  );
}

function eventContent(row) {
  return [
    row.text && (row.kind === "stop" ? make("p.text.ours", sentence(row.text)) : userText(row.text)),
    row.data && textBlock(row.data, true),
    row.absent && make("p.absent", row.absent),
  ];
}

/** Data is indented, unless it is short and flat. What only starts like data is shown as code, and as it is. */
function userText(text) {
  const lines = indented(text);
  const isNested = /^ {4}/m.test(lines ?? "");
  if (lines && (isNested || text.length > ONE_LINE)) return textBlock(lines, true);
  return textBlock(text, /^\s*[[{]\s*["'{[]/.test(text));
}

function textBlock(text, isCode) {
  const block = isCode ? make("pre.code", sentence(text)) : make("p.text", text);
  if (text.length <= LONG_TEXT && text.split("\n").length <= LONG_LINES) return block;
  const button = make("button.more", { "aria-expanded": "false", onclick: toggle }, "Show all");
  function toggle() {
    const isFolded = block.classList.toggle("folded");
    button.textContent = isFolded ? "Show all" : "Show less";
    button.setAttribute("aria-expanded", !isFolded);
    if (isFolded) button.scrollIntoView({ block: "nearest" });
  }
  block.classList.add("folded");
  return [block, button];
}
