// The view of `explore`.

const MEANINGS = {
  escape: "The app completed this Run, although it breaks the contract.",
  hang: "This try ran out of time, or its team never stopped asking.",
  crash: "This try ended with an error of the app's.",
  dry: "This try needed a reply or a result that cannot be made up.",
};

const view = {
  noun: "result",
  filterHint: "Change, role or finding",
  order: ["escape", "hang", "crash", "dry", "held", "untried"],

  summary() {
    const escapes = items.filter((item) => item.status === "escape");
    const others = items.filter((item) => item.status !== "escape");
    const changes = about.changes.flatMap((kind) => kind.changes);
    const untried = changes.filter((change) => change.status === "untried").length;
    const found = escapes.length ? plural(escapes.length, "escape") : "No escape";
    return [
      make("h2", `${found} in ${plural(changes.length - untried, "variation")}`),
      make(
        "p.lead",
        "An escape is a Run that the app completes although it breaks the contract ",
        make("code", isolated(about.contract)),
        ".",
      ),
      untried > 0 &&
        note(`The limit left ${plural(untried, "single change")} untried, so there may be more to find.`, "warn"),
      escapes.map(weaknessCard),
      others.length > 0 && section("Listed apart, since they fail nothing", others.map(weaknessCard)),
      section(
        "What was tried",
        make("p.dim", "Variations that show the same weakness are one result above."),
        statusKey(statusCounts(changes)),
        make("div.card.rows.tried", about.changes.map(changesOfKind)),
      ),
      mapSection(about.map),
    ];
  },

  show(item) {
    const { alike, script, size } = contentOf(item);
    return [
      itemHeading(item),
      facts([], [MEANINGS[item.status], ...(size ?? [])]),
      item.error && note(item.error, "odd"),
      findingList(item),
      reproduction(script),
      transcriptOf(item),
      alike.length > 0 &&
        section("The same weakness also shows when", longList("ul.card.rows.changes", alike, sentence)),
    ];
  },
};

function weaknessCard(item) {
  const { alike, findings } = contentOf(item);
  const brokenRule = (rule) => {
    const first = findings.find((finding) => finding.rule === rule);
    const name = first && isNamed(first) ? isolated(rule) : sentence(rule);
    return make("li", name, first?.rows.length > 0 && jumpLink(item, first.rows[0]));
  };
  return itemCard(
    item,
    item.error && make("p", sentence(item.error)),
    make("ul.broken", item.rules.map(brokenRule)),
    alike.length > 0 && make("p.actions", `${plural(alike.length, "other variation")} showed the same weakness.`),
  );
}

function changesOfKind({ kind, changes }) {
  return make(
    "details",
    make("summary", make("b", kind), statusKey(statusCounts(changes))),
    longList("ul.changes", changes, (change) => [statusBadge(change.status), make("span", sentence(change.what))]),
  );
}
