// The view of `compare`.

const view = {
  noun: "result",
  filterHint: "Kind, role or words",
  order: ["differ", "try"],

  summary() {
    const differences = items.filter((item) => item.status === "differ");
    const agreeing = items.find((item) => item.status === "try");
    return [
      make("h2", about.outcome.replace(/\.$/, "")),
      make("p.lead", "Both apps were given the same made-up replies, and no tool executed."),
      !about.isComplete && note("The search was cut short, so this is no match.", "warn"),
      differences.map((item) => itemCard(item, placeAndFix(item))),
      section("What the tries reached", sideBySide([make("li.pair", make("span.turn"), about.sides.map(reachCell))])),
      agreeing && make("p.actions", link("a", opening(agreeing), "Read a try in which both take the same course")),
      notesSection(about.notes),
    ];
  },

  show(item) {
    const { course, given, role, script } = contentOf(item);
    return [
      itemHeading(item),
      item.status === "differ" && make("div.card.item", placeAndFix(item)),
      course && section("What each does", sideBySide(course.map(courseRow))),
      given && section(["What ", isolated(role), " is given"], sideBySide(given.map(givenRow))),
      script && reproduction(script),
    ];
  },
};

const sideBySide = (rows) => twoColumns(about.sides, (side) => side.framework, "Both apps", rows);

function reachCell(side, n) {
  const line = ({ part, reached, missed }) => [
    make("p.text", make("b", `${reached.length} of ${reached.length + missed.length} ${part}`)),
    missed.length > 0 && make("p.text", make("mark", "Never: ", sentence(missed.join(", ")))),
  ];
  return sideCell(n, side.reach.map(line));
}

function courseRow({ cells, parts }, index) {
  const cell = ({ what, said }, n) =>
    sideCell(n, what && make("p.text", make("b", sentence(what))), said && textBlock(said, false));
  return make(
    `li.pair.${parts ? "marked" : ""}`,
    { tabindex: -1 },
    make("span.turn", `${parts ? "≠ " : ""}${index + 1}`),
    cells.map(cell),
    parts && make("p.mark", make("strong", "The apps part ways here.")),
  );
}

function givenRow({ name, cells }) {
  const line = ({ text, marked }) => make("p.text", marked ? make("mark", text) : text);
  const cell = (lines, n) =>
    sideCell(n, make("small.dim", name), lines.length ? lines.map(line) : nothingHere());
  const differs = cells.flat().some((each) => each.marked);
  const sign = make("span.turn", differs && "≠");
  return make(`li.pair.${differs ? "marked" : ""}`, { tabindex: -1 }, sign, cells.map(cell));
}
