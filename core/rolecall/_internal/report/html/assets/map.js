// The picture of a team: its roles, steps, tools and routes, with what was and was not reached.

const MAP_MARGIN = 12;
const NODE_HEIGHT = 32;
const LINE_HEIGHT = 18;
const MOST_TOOLS = 8; // in one box
const MOST_LETTERS = 28;
const MOST_SHRINKING = 0.8;
const ARROW_HEAD = {
  refX: 7,
  refY: 4,
  markerWidth: 8,
  markerHeight: 8,
  markerUnits: "userSpaceOnUse",
  orient: "auto-start-reverse",
};

function mapSection(map) {
  if (map.absent) return section("The team", note(map.absent), map.coverage && coverageList(map.coverage));
  if (!map.nodes.length) return null;
  const picture = pictureOf(map, "Map of the team");
  return section("The team", make("div.card.map", picture, mapKey(map), coverageList(map.coverage)));
}

/** `map` has nodes and edges. A node or an edge with a `title` is described by that, and not by being reached. */
function pictureOf(map, label) {
  const picture = make("div.picture", { tabindex: 0, role: "group", "aria-label": label });
  let drawnFor;
  // The flow runs across the screen if there is room, which is known only once the picture is on the page.
  new ResizeObserver(() => {
    const room = picture.offsetWidth - 32;
    if (room > 0 && room !== drawnFor) replace(picture, drawMap(map, (drawnFor = room)));
  }).observe(picture);
  return picture;
}

function edgeSample(classes, text) {
  return make("span", makeSvg("svg", makeSvg(`path.edge.${classes}`, { d: "M0 6H26" })), text);
}

function mapKey(map) {
  const has = (kind) => map.edges.some((edge) => edge.kind === kind && edge.reached);
  const hasForbidden =
    map.edges.some((edge) => edge.kind === "forbidden") ||
    map.nodes.some((node) => node.tools.some((tool) => tool.forbidden));
  return make(
    "p.facts.legend",
    make("span", make("i.swatch.reached"), "reached"),
    make("span", make("i.swatch.missed"), "never reached"),
    has("route") && edgeSample("route", "a route or handoff that was taken"),
    map.edges.some((edge) => !edge.reached) && edgeSample("route.missed", "never taken"),
    has("next") && edgeSample("next", map.thinned ? "came next (only the first way to each is drawn)" : "came next"),
    hasForbidden && make("span", make("b.cross", "✕"), "forbidden by the contract"),
  );
}

function coverageList(coverage) {
  const entry = ({ kind, reached, missed }) => [
    make("dt", kind),
    make(
      "dd",
      `${number(reached)} of ${number(reached + missed.length)} ${kind === "rules" ? "applied" : "reached"}`,
      missed.length > 0 && ["; never: ", missed.map((each) => make("span.badge.warn", sentence(each)))],
    ),
  ];
  return make("dl.coverage", coverage.map(entry));
}

const ruler = document.createElement("canvas").getContext("2d");

function clipped(text) {
  const letters = [...text.replace(/\s+/g, " ")];
  return letters.length > MOST_LETTERS ? `${letters.slice(0, MOST_LETTERS - 1).join("")}…` : letters.join("");
}

function widthOf(text, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(clipped(text)).width;
}

function drawMap(map, room) {
  let drawing = arrange(map, true);
  if (drawing.width * MOST_SHRINKING > room) {
    const upright = arrange(map, false);
    if (upright.width < drawing.width) drawing = upright;
  }
  const [width, height] = [drawing.width + 2 * MAP_MARGIN, drawing.height + 2 * MAP_MARGIN];
  const scale = Math.min(Math.max(room / width, MOST_SHRINKING), 1);
  const arrow = (kind) =>
    makeSvg(`marker.${kind}`, { id: `arrow-${kind}`, ...ARROW_HEAD }, makeSvg("path", { d: "M0 0L8 4L0 8z" }));
  return makeSvg(
    "svg",
    { viewBox: `${-MAP_MARGIN} ${-MAP_MARGIN} ${width} ${height}`, width: width * scale, height: height * scale },
    makeSvg("defs", ["route", "next", "missed", "forbidden", "missing"].map(arrow)),
    drawing.edges.map((edge) => drawEdge(edge, drawing)),
    drawing.edges.map((edge) => edge.label && drawLabel(edge, drawing)),
    drawing.nodes.map((node) => drawNode(node, drawing)),
  );
}

/** `point` turns the layout's two coordinates into x and y. */
function arrange(map, isAcrossScreen) {
  const sized = (width, height) =>
    isAcrossScreen ? { length: width, breadth: height } : { length: height, breadth: width };
  const nodes = map.nodes.map((node, index) => {
    const lines = linesOf(
      node,
      map.edges.filter((edge) => edge.source === index && edge.target === index),
    );
    const width = Math.max(
      widthOf(node.name, "600 13px") + 24,
      ...lines.map((line) => widthOf(line.name, "12px") + widthOf(remarkOn(line), "12px") + 40),
    );
    const height = NODE_HEIGHT + (lines.length ? lines.length * LINE_HEIGHT + 6 : 0);
    return { ...node, lines, width, height, ...sized(width, height) };
  });
  const edges = joinOpposites(map.edges.filter((edge) => edge.source !== edge.target)).map((edge) => ({
    ...edge,
    from: nodes[edge.source],
    to: nodes[edge.target],
    labelSize: edge.label && sized(widthOf(edge.label, "12px") + 12, LINE_HEIGHT),
  }));
  const { length, breadth } = layOut(nodes, edges);
  const point = (along, across) => (isAcrossScreen ? [along, across] : [across, along]);
  const [width, height] = point(length, breadth);
  return { nodes, edges, width, height, point };
}

/** What a box lists under its name: its tools, the forbidden ones first, and its routes back to itself. */
function linesOf(node, loops) {
  const all = [...node.tools.filter((tool) => tool.forbidden), ...node.tools.filter((tool) => !tool.forbidden)];
  const [tools, rest] = [all.slice(0, MOST_TOOLS), all.slice(MOST_TOOLS)];
  if (rest.length) tools.push({ name: `and ${number(rest.length)} more`, reached: rest.every((tool) => tool.reached) });
  const loopLine = (loop) => ({ ...loop, name: loop.kind === "missing" ? loop.label : `↻ ${loop.label ?? "again"}` });
  return [...tools, ...loops.map(loopLine)];
}

function remarkOn(line) {
  if (!line.forbidden) return "";
  return line.reached ? " (forbidden, called)" : " (forbidden)";
}

/** Two edges that differ only in their direction become one with two heads. */
function joinOpposites(edges) {
  const joined = new Map();
  edges.forEach((edge, n) => {
    const key = edge.label ? n : [...[edge.source, edge.target].sort(), edge.kind, edge.reached].join();
    const earlier = joined.get(key);
    joined.set(key, earlier ? { ...earlier, isMutual: earlier.isMutual || earlier.source !== edge.source } : edge);
  });
  return [...joined.values()];
}

/** Where an edge meets a box. The edges on one side share it out, in the order in which they leave. */
function portOf(box, neighbour, side) {
  const neighbours = [...box[side]].sort((a, b) => a.across - b.across);
  const step = Math.min(12, (box.breadth - 12) / neighbours.length);
  return (
    box.across + (neighbours.length > 1 ? (neighbours.indexOf(neighbour) - (neighbours.length - 1) / 2) * step : 0)
  );
}

function drawEdge(edge, { point }) {
  const { boxes } = edge;
  const [first, last] = [boxes[0], boxes.at(-1)];
  let across = portOf(first, boxes[1], "after");
  let d = `M${point(first.along + first.length / 2, across)}`;
  const passed = boxes.filter((box) => box.layerLength > 0); // a layer with nothing to avoid needs no bend
  passed.slice(1).forEach((box, n) => {
    const [leaves, enters] = [passed[n].along + passed[n].layerLength / 2, box.along - box.layerLength / 2];
    const [middle, next] = [(leaves + enters) / 2, box === last ? portOf(last, boxes.at(-2), "before") : box.across];
    // The end is straight, for the arrow's head.
    const reach = box === last ? Math.min(enters, last.along - last.length / 2 - 6) : enters;
    d += `L${point(leaves, across)}C${point(middle, across)} ${point(middle - 3, next)} ${point(reach, next)}`;
    across = next;
  });
  d += `L${point(last.along - last.length / 2, across)}`;
  const head = `url(#arrow-${edge.reached || edge.kind !== "route" ? edge.kind : "missed"})`;
  const heads = {
    "marker-start": Boolean(edge.isBackward || edge.isMutual) && head,
    "marker-end": Boolean(!edge.isBackward || edge.isMutual) && head,
  };
  const state = edge.title ?? (edge.reached ? "taken" : "never taken");
  const title = `${edge.from.name} ${edge.isMutual ? "and" : "to"} ${edge.to.name}: ${state}`;
  return makeSvg(
    `path.edge.${edge.kind}.${edge.reached ? "reached" : "missed"}`,
    { d, ...heads },
    makeSvg("title", title),
  );
}

function drawLabel(edge, { point }) {
  const waypoint = edge.boxes[1];
  const [[x, y], [width, height]] = [point(waypoint.along, waypoint.across), point(waypoint.length, waypoint.breadth)];
  return makeSvg(
    `g.route-label.${edge.kind}.${edge.reached ? "reached" : "missed"}`,
    makeSvg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 4 }),
    makeSvg("text", { x, y }, clipped(edge.label)),
    makeSvg("title", edge.label),
  );
}

function drawNode(node, { point }) {
  const [x, y] = point(node.along, node.across);
  const lines = node.lines.map((line, n) => {
    const y = NODE_HEIGHT + (n + 0.4) * LINE_HEIGHT;
    const state = line.title ?? (line.reached ? "reached" : "never reached");
    return makeSvg(
      `g.tool.${line.forbidden ? "forbidden" : (line.kind ?? "")}.${line.reached ? "reached" : "missed"}`,
      line.forbidden || line.kind === "missing"
        ? makeSvg("path", { d: `M12.5 ${y - 3.5}l7 7m0 -7l-7 7` })
        : makeSvg("circle", { cx: 16, cy: y, r: 3.5 }),
      makeSvg("text", { x: 26, y }, clipped(line.name) + remarkOn(line)),
      makeSvg("title", `${line.name}: ${state}${line.forbidden ? ", forbidden" : ""}`),
    );
  });
  return makeSvg(
    `g.node.${node.kind}.${node.reached ? "reached" : "missed"}`,
    { transform: `translate(${x - node.width / 2} ${y - node.height / 2})` },
    makeSvg("title", `${node.name}: ${node.title ?? (node.reached ? "reached" : "never reached")}`),
    makeSvg("rect", { width: node.width, height: node.height, rx: { role: 8, step: 2, tools: 2 }[node.kind] ?? 16 }),
    makeSvg("text.name", { x: node.width / 2, y: NODE_HEIGHT / 2 }, clipped(node.name)),
    lines,
  );
}
