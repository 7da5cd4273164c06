// The view of `audit`.

const MOST_LINKS_A_NODE = 2.5; // on average; a picture with more is a tangle
const MOST_FLOW_NODES = 60;

const view = {
  noun: "result",
  filterHint: "Code, role or words",
  order: ["finding", "known", "try"],

  summary() {
    const [fresh, known] = ["finding", "known"].map((status) => items.filter((item) => item.status === status));
    const card = (item) => itemCard(item, placeAndFix(item), jumpToFinding(item));
    return [
      make("h2", `${findingCount(fresh.length, known.length)} in ${plural(about.tries, "try", "tries")}`),
      make(
        "p.lead",
        "Each try ran the app on made-up replies, and no tool executed.",
        fresh.length > 1 && " The most harmful finding comes first.",
      ),
      fresh.map(card),
      known.length > 0 &&
        section("Known findings", make("p.dim", "These are in the baseline, and fail nothing."), known.map(card)),
      flowSection(about.flows.missing),
      mapSection(about.map),
      make("p.actions", link("a", opening(items.at(-1)), "Read the try that reached the most roles")),
      notesSection(about.notes),
    ];
  },

  show(item) {
    const isFinding = item.status !== "try";
    const missing = about.flows.missing.filter((each) => each.item === item.number);
    return [
      itemHeading(item),
      item.status === "known" && note("This finding is in the baseline, and fails nothing."),
      item.error && note(item.error, "odd"),
      isFinding && make("div.card.item", placeAndFix(item), jumpToFinding(item)),
      missing.length > 0 && flowSection(missing),
      isFinding && reproduction(contentOf(item).script),
      transcriptOf(item),
    ];
  },
};

function findingCount(fresh, known) {
  const noun = known ? "new finding" : "finding";
  const count = fresh ? plural(fresh, noun) : `No ${noun}`;
  return known ? `${count} and ${number(known)} known` : count;
}

function jumpToFinding(item) {
  const row = contentOf(item).findings[0]?.rows[0];
  return row !== undefined && make("p.actions", "It shows at ", jumpLink(item, row));
}

/** Who gets whose text, with these missing links: as a picture, and in full as a list. */
function flowSection(missing) {
  const { nodes, links } = about.flows;
  if (!links.length && !missing.length) return null;
  const isThinned = links.length > MOST_LINKS_A_NODE * nodes.length;
  const drawn = isThinned ? nearestLinks(links) : links;
  const legend = make(
    "p.facts.legend",
    edgeSample("next", isThinned ? "its text gets there (only some arrows are drawn)" : "its text gets there"),
    missing.length > 0 && edgeSample("missing.missed", "the missing link"),
  );
  const title = "Who gets whose text";
  const picture = nodes.length <= MOST_FLOW_NODES && [pictureOf(flowMap(drawn, missing), title), legend];
  return section(title, make("div.card.flows", picture, flowList(missing)));
}

/** To each node, the link from its nearest earlier sender. Then one from each node that would have none. */
function nearestLinks(links) {
  const forward = links.filter(({ source, target }) => source < target).sort((a, b) => a.source - b.source);
  const kept = [...new Map(forward.map((each) => [each.target, each])).values()];
  for (const each of links) {
    if (!kept.some(({ source }) => source === each.source)) kept.push(each);
  }
  return kept;
}

/** The nodes and edges for `pictureOf`. It leaves out a node that only another finding's missing link needs. */
function flowMap(links, missing) {
  const isLinked = (n) => [...links, ...missing].some(({ source, target }) => n === source || n === target);
  const shown = [...about.flows.nodes.keys()].filter((n) => about.flows.nodes[n].kind === "role" || isLinked(n));
  const ends = ({ source, target }) => ({ source: shown.indexOf(source), target: shown.indexOf(target) });
  const nodes = shown.map((n) => {
    const node = about.flows.nodes[n];
    return { ...node, tools: [], reached: node.kind !== "nobody", title: whatItGets(n) };
  });
  const edges = [
    ...links.map((each) => ({ ...ends(each), kind: "next", reached: true, title: "gets its text" })),
    ...missing.map((each) => ({ ...ends(each), kind: "missing", label: missingLabel(each), title: "missing" })),
  ];
  return { nodes, edges };
}

const isKnownItem = (itemNumber) => items[itemNumber - 1].status === "known";

/** What a role lacks of its own text is a line in its box, which has a cross already. */
function missingLabel(gap) {
  return `${gap.source === gap.target ? "lacks" : "✕"} ${gap.what}${isKnownItem(gap.item) ? " (known)" : ""}`;
}

function sendersTo(n) {
  const { nodes, links } = about.flows;
  return links.filter(({ target }) => target === n).map(({ source }) => nodes[source].name);
}

function whatItGets(n) {
  const senders = sendersTo(n);
  return senders.length ? `gets text from ${senders.join(", ")}` : "gets no text from the others";
}

/** What each role, tool and result gets, and what it lacks. Each missing link leads to its finding. */
function flowList(missing) {
  const { nodes } = about.flows;
  const gap = ({ source, target, what, item }) => {
    const verb = nodes[target].kind === "nobody" ? "unused" : "missing";
    const from = nodes[source].kind === "role" && [" from ", isolated(nodes[source].name)];
    const isKnown = isKnownItem(item);
    const words = [`✕ ${verb}: ${what}`, from, isKnown && " (known)"];
    return link(`a.badge.${isKnown ? "plain" : "bad"}`, opening(items[item - 1]), words);
  };
  const entry = (node, n) => {
    const gaps = missing.filter(({ target }) => target === n);
    if (node.kind !== "role" && !sendersTo(n).length && !gaps.length) return null;
    const gets = node.kind !== "nobody" && [sentence(whatItGets(n)), " "];
    return [make("dt", isolated(node.name)), make("dd", gets, gaps.map(gap))];
  };
  return make("dl.coverage", nodes.map(entry));
}
