// The view of `run` and `check`.

const view = {
  noun: "Run",
  filterHint: "Finding, id, task or source",
  order: ["error", "fail", "waiting", "pass"],
  opensLoneItem: true,
  canPin: true,

  summary() {
    const findings = countedMessages((item) => item.findings);
    const warnings = countedMessages((item) => item.warnings.map((message) => ({ message })));
    const filtering = (finding, cells) => link("a.counted", filteringBy({ finding: finding.message }), cells);
    return [
      make("h2", plural(items.length, "Run")),
      statusFilters(),
      section(
        "Findings",
        findings.length ? countedFindings(findings, items.length, "bad", filtering) : note("No Run has a finding."),
      ),
      warnings.length > 0 && section("Warnings", countedFindings(warnings, items.length, "warn", filtering)),
      teamAndNotes(),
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
      item.warnings.length > 0 &&
        make(
          "div.warnings",
          item.warnings.map((warning) => note(warning, "warn")),
        ),
      transcriptOf(item),
      isAlone && teamAndNotes(),
    ];
  },

  update(state) {
    for (const row of document.querySelectorAll("a.counted")) {
      row.ariaCurrent = row.changes.finding === state.finding ? "true" : null;
    }
  },
};

/** Each message with the number of Runs that have it, the most frequent first. */
function countedMessages(findingsOf) {
  const counted = new Map();
  for (const item of items) {
    for (const finding of new Map(findingsOf(item).map((each) => [each.message, each])).values()) {
      if (!counted.has(finding.message)) counted.set(finding.message, { ...finding, count: 0 });
      counted.get(finding.message).count++;
    }
  }
  return [...counted.values()].sort((a, b) => b.count - a.count);
}

function teamAndNotes() {
  return [mapSection(about.map), about.notes.map((text) => make("p.footnote", text))];
}
