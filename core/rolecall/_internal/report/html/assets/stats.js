// The view of `runs stats`. It has figures, and no items.

const MOST_OF_A_GROUP = 3; // findings

const view = {
  noun: "Run",
  order: [],

  summary() {
    const { totals } = about;
    const figure = (value, label) => make("div.card.figure", make("b", value), label);
    const judged = about.contract ? [["judged by", about.contract]] : [];
    return [
      make("h2", plural(totals.runs, "stored Run")),
      facts([...about.filters, ...judged], about.contract ? [] : ["with the verdicts that they were stored with"]),
      about.period && make("p.facts.period", about.period),
      about.errors.map((error) => note(error, "odd")),
      totals.runs > 0 && [statusBar(statusesOf(totals)), statusKey(statusesOf(totals))],
      about.caveats.map((text) => note(text)),
      make(
        "div.figures",
        figure(number(totals.tokens), "tokens"),
        figure(totals.cost, totals.unpriced ? `in all, and ${unpriced(totals)}` : "in all"),
        figure(number(totals.findings.length), totals.findings.length === 1 ? "finding" : "different findings"),
      ),
      totals.findings.length > 0 &&
        section("Findings, by the Runs that have them", countedFindings(totals.findings, totals.runs, "bad")),
      about.groups.length > 0 && section(`By ${about.by}`, longList("ol.card.rows.groups", about.groups, groupRow)),
    ];
  },
};

const statusesOf = (totals) => totals.statuses.map(({ status, count }) => [status, count]);
const unpriced = (totals) => `${plural(totals.unpriced, "model call")} without a price`;

function groupRow(group) {
  const most = about.groups.reduce((most, each) => Math.max(most, each.runs), 0);
  const spent = [
    plural(group.runs, "Run"),
    plural(group.tokens, "token"),
    group.cost,
    group.unpriced > 0 && unpriced(group),
  ];
  const finding = ({ message, count }) => [make("b.count", number(count)), make("span", sentence(message))];
  return [
    make("div", make("h4", isolated(group.name)), facts([], spent.filter(Boolean))),
    make(
      "div",
      make("div", { style: `width: ${(100 * group.runs) / most}%` }, statusBar(statusesOf(group))),
      statusKey(statusesOf(group)),
      longList("ul", group.findings, finding, MOST_OF_A_GROUP),
    ),
  ];
}
