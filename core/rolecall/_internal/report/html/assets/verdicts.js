// The view of `run` and `check`.

const view = {
  noun: "Run",
  filterHint: "Finding, id, task or source",
  order: ["error", "fail", "waiting", "pass"],
  opensLoneItem: true,
  canPin: true,

  summary() {
    const findings = countedOncePerRun((item) => item.rules);
    const warnings = countedOncePerRun((item) => item.warnings);
    const filtering = (finding, cells) => link("a.counted", filteringBy({ finding: finding.message }), cells);
    return [
      make("h2", plural(items.length, "Run")),
      statusFilters(),
      section(
        "Findings",
        findings.length ? countedFindings(findings, items.length, "bad", filtering) : note("No Run has a finding."),
      ),
      warnings.length > 0 && section("Warnings", countedFindings(warnings, items.length, "warn", filtering)),
      unappliedRules(),
      conversations().size > 0 &&
        section("Conversations", longList("ul.conversations", [...conversations().values()], conversationCard)),
      mapSection(about.map),
    ];
  },

  show(item) {
    const isPinned = Number(currentState().pin) === item.number;
    const onclick = () => go({ pin: isPinned ? undefined : item.number });
    return [
      itemHeading(item, items.length > 1 && make("button.pin", { onclick }, isPinned ? "Unpin" : "Pin to compare")),
      facts(item.ids, contentOf(item).size),
      item.error && note(item.error, "odd"),
      findingList(item),
      warningList(item.warnings),
      isAlone && unappliedRules(),
      transcriptOf(item),
      item.turn && !isAlone && section("Conversation", conversationCard(conversations().get(threadKey(item)), item)),
      isAlone && mapSection(about.map),
      about.runNote && make("p.footnote", about.runNote),
    ];
  },

  update(state) {
    for (const row of document.querySelectorAll("a.counted")) {
      row.ariaCurrent = row.changes.finding === state.finding ? "true" : null;
    }
  },
};

/** Each of the Runs' rules or warnings with the number of Runs that have it, the most frequent first. */
function countedOncePerRun(textsOf) {
  const ruleNames = new Set(items.flatMap((item) => item.findings.filter(isNamed).map((finding) => finding.message)));
  const counts = tally(items.flatMap((item) => [...new Set(textsOf(item))]));
  return counts.map(([message, count]) => ({ message, count, isRuleName: ruleNames.has(message) }));
}

function warningList(warnings) {
  const notes = warnings.map((warning) => note(warning, "warn"));
  return notes.length > 0 && make("div.warnings", notes);
}

/** A rule need not apply in every Run, so only one that applied in none gets a warning. */
function unappliedRules() {
  const judged = items.filter((item) => item.status === "pass" || item.status === "fail");
  const appliedInNone = (_, n) => judged.every((item) => item.unapplied?.includes(n));
  return judged.length > 0 && warningList(about.unappliedWarnings.filter(appliedInNone));
}

const threadKey = (item) => JSON.stringify([item.turn.tenant, item.turn.thread]);
let byThread;

/** The Runs of each thread, in order. */
function conversations() {
  if (byThread) return byThread;
  byThread = new Map();
  for (const item of items.filter((each) => each.turn)) {
    if (!byThread.has(threadKey(item))) byThread.set(threadKey(item), []);
    byThread.get(threadKey(item)).push(item);
  }
  for (const turns of byThread.values()) turns.sort((a, b) => a.turn.position - b.turn.position);
  return byThread;
}

function conversationCard(turns, open) {
  const { tenant, thread } = turns[0].turn;
  const entry = (item) => {
    const { position, asked, answered } = item.turn;
    return link(
      item === open ? "a.exchange.open" : "a.exchange",
      opening(item),
      make("span.count", number(position)),
      statusBadge(item.status),
      make(
        "span.said",
        make("strong", isolated(asked ?? item.name)),
        answered && make("span", isolated(answered)),
        item.findings.length > 0 && make("small", findingName(item.findings[0])),
      ),
    );
  };
  const ids = [["thread", thread], ...(tenant ? [["tenant", tenant]] : [])];
  return make("div.card.conversation", facts(ids, [plural(turns.length, "Run")]), longList("ol", turns, entry));
}
