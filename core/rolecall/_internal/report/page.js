"use strict";
const runs = JSON.parse(document.getElementById("data").textContent).slice(0, -1);
const pairs = document.body.dataset.pairs === "1";
const byId = (id) => document.getElementById(id);
const PAGE = 100; // the list and a diagram grow by this much at a time, so that neither gets slow
let matching = runs, listed = 0, current = null, pinned = null;

// Strings become text nodes. Nothing here ever parses a Run's text as HTML.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}
const badge = (run) => make("span", `status ${run.status}`, run.status);
const finding = ([, message, detail]) => make("div", "finding", detail ? `${message} (${detail})` : message);

function eventRow(event, index, lanes, run) {
  const [kind, who, to, tag, text, turn, status, result, resultIndex] = event;
  const marks = run.findings.filter(([at]) => at === index || (at !== null && at === resultIndex));
  if (kind === "model_call" && !marks.length) return null;
  const row = make("div", "row"), from = Math.max(lanes.indexOf(who), 0), target = lanes.indexOf(to);
  if (target >= 0 && target !== from) {
    const arrow = make("div", target < from ? "arrow left" : "arrow");
    arrow.style.gridArea = `1 / ${2 * Math.min(from, target) + 2} / 2 / ${2 * Math.max(from, target) + 2}`;
    row.append(arrow);
  }
  const card = kind === "tool_call"
    ? make("details", "card", make("summary", status === "ok" ? "" : "fail", `${tag}: ${status || "no result"}`), text, result && `\n\n${result}`)
    : kind === "message"
      ? make("div", "card", make("b", "", `${turn}  ${tag || who}`), text)
      : make("div", "card minor", `${tag} ${text}`);
  card.style.gridArea = who ? `2 / ${2 * from + 1} / 3 / span 2` : "2 / 1 / 3 / -1";
  card.classList.toggle("marked", marks.length > 0);
  row.append(card, ...marks.map(finding));
  for (const mark of row.querySelectorAll(".finding")) mark.style.gridColumn = `${Math.max(2 * from - 1, 1)} / -1`;
  return row;
}

function section(run) {
  const lanes = [...new Set(run.events.filter((event) => event && event[0] !== "model_call").flatMap((event) => [event[1], event[2]]))].filter(Boolean);
  const diagram = make("div", "diagram", make("div", "row lanes", ...lanes.map((lane) => make("b", "", lane))));
  diagram.style.setProperty("--lanes", Math.max(lanes.length, 1));
  const more = make("button", "", "Show more events");
  let drawn = 0;
  more.onclick = () => {
    for (const end = Math.min(drawn + 5 * PAGE, run.events.length); drawn < end; drawn++) {
      const row = run.events[drawn] && eventRow(run.events[drawn], drawn, lanes, run);
      if (row) diagram.append(row);
    }
    more.hidden = drawn >= run.events.length;
  };
  more.onclick();
  const pin = !pairs && runs.length > 1 && make("button", "", run === pinned ? "Unpin" : "Pin to compare");
  if (pin) pin.onclick = () => togglePin(run);
  return make("section", "", make("h2", "", pin, badge(run), run.source),
    ...run.findings.filter(([at]) => at === null || at >= 5 * PAGE).map(finding), diagram, more,
    ...[run.ending, ...run.notes].map((note) => make("p", "dim", note)));
}

function togglePin(run) {
  pinned = run === pinned ? null : run;
  select(current);
}

function select(run) {
  current = run;
  const first = runs.indexOf(run) & ~1;
  const shown = pairs ? runs.slice(first, first + 2) : [...new Set([pinned, run])].filter(Boolean);
  byId("runs").replaceChildren(...shown.map(section));
  for (const button of byId("list").children) {
    if (button.run === run) button.setAttribute("aria-current", "true");
    else button.removeAttribute("aria-current");
  }
}

function listMore() {
  for (const run of matching.slice(listed, listed += PAGE)) {
    const button = make("button", "", badge(run), run.source, make("small", "", run.findings[0]?.[1] || run.notes[0]));
    button.run = run;
    button.onclick = () => select(run);
    byId("list").append(button);
  }
  byId("more").hidden = listed >= matching.length;
}

function filter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const text = (run) => run.text ??= [run.status, run.source, ...run.findings.map((each) => each[1]), ...run.notes].join(" ").toLowerCase();
  matching = runs.filter((run) => words.every((word) => text(run).includes(word)));
  if (!pairs) matching.sort((a, b) => (a.status === "pass") - (b.status === "pass"));
  const counts = {};
  for (const run of matching) counts[run.status] = (counts[run.status] || 0) + 1;
  byId("tally").textContent = Object.entries(counts).map(([status, count]) => `${count} ${status}`).join(", ") || "Nothing to show.";
  listed = 0;
  byId("list").replaceChildren();
  listMore();
  select(matching.includes(current) ? current : matching[0]);
}

byId("filter").oninput = filter;
byId("more").onclick = listMore;
document.onkeydown = (event) => {
  if (event.target === byId("filter")) {
    if (event.key === "Enter") byId("list").firstChild?.focus();
  } else if (event.ctrlKey || event.metaKey || event.altKey) {
    return;
  } else if (event.key === "/") {
    event.preventDefault();
    byId("filter").focus();
  } else if (event.key === "p") {
    togglePin(current);
  } else if (event.key === "j" || event.key === "k") {
    const at = matching.indexOf(current) + (event.key === "j" ? 1 : -1);
    if (at >= listed) listMore();
    if (matching[at]) {
      select(matching[at]);
      byId("list").children[at].focus();
    }
  }
};
filter();
