// The view of `audit`.

const view = {
  noun: "result",
  filterHint: "Code, role or words",
  order: ["finding", "try"],

  summary() {
    const faults = items.filter((item) => item.status === "finding");
    const card = (item) => itemCard(item, faultDetails(item), make("p.actions", faultJump(item)));
    const found = faults.length ? plural(faults.length, "finding") : "No finding";
    return [
      make("h2", `${found} in ${plural(about.tries, "try", "tries")}`),
      make(
        "p.lead",
        "Each try ran the app on made-up replies, and no tool executed.",
        faults.length > 1 && " The most harmful finding comes first.",
      ),
      faults.map(card),
      mapSection(about.map),
      make("p.actions", link("a", opening(items.at(-1)), "Read the try that reached the most roles")),
      about.notes.length > 0 &&
        section(
          "Worth knowing",
          about.notes.map((text) => note(text)),
        ),
    ];
  },

  show(item) {
    const isFault = item.status === "finding";
    return [
      itemHeading(item),
      item.error && note(item.error, "odd"),
      isFault && make("div.card.item", faultDetails(item), make("p.actions", faultJump(item))),
      isFault && reproduction(contentOf(item).script),
      transcriptOf(item),
    ];
  },
};

function faultDetails(item) {
  const { line, fix } = contentOf(item);
  return [
    make("p.where", make("code", sentence(item.where))),
    line && make("pre.code", make("span.line-number", String(line.number)), sentence(line.text)),
    make("p.fix", make("b", "Fix: "), sentence(fix)),
  ];
}

function faultJump(item) {
  const row = contentOf(item).findings[0]?.rows[0];
  return row !== undefined && ["It shows at ", jumpLink(item, row)];
}
