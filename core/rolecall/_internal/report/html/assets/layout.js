// Lays out a directed graph in layers, after Sugiyama. It knows no directions on the screen: each box has a
// `length` along the flow and a `breadth` across it, and gets the position of its middle as `along` and `across`.
//
// Nodes are in the even layers. An edge has a waypoint in each layer that it crosses, and the first has room for
// its label.

const LAYER_GAP = 22;
const BOX_GAP = 16;
const SWEEPS = 8;

/** Gives each edge its `boxes`, from the earlier layer to the later, and `isBackward`. Returns the whole size. */
function layOut(nodes, edges) {
  markBackwardEdges(nodes, edges);
  assignLayers(nodes, edges);
  const layers = [];
  for (const box of [...nodes, ...edges.flatMap(addWaypoints)]) {
    (layers[box.layer] ??= []).push(Object.assign(box, { before: [], after: [] }));
  }
  for (const { boxes } of edges) {
    boxes.slice(1).forEach((box, n) => {
      box.before.push(boxes[n]);
      boxes[n].after.push(box);
    });
  }
  const filled = layers.filter(Boolean);
  return { length: placeAlong(filled), breadth: placeAcross(filled) };
}

/** Those that close a loop, by a depth-first search from the nodes in their given order. */
function markBackwardEdges(nodes, edges) {
  const [seen, open] = [new Set(), new Set()];
  function visit(node) {
    if (seen.has(node)) return;
    seen.add(node);
    open.add(node);
    for (const edge of edges.filter((each) => each.from === node)) {
      edge.isBackward = open.has(edge.to);
      visit(edge.to);
    }
    open.delete(node);
  }
  nodes.forEach(visit);
}

const endsOf = (edge) => (edge.isBackward ? [edge.to, edge.from] : [edge.from, edge.to]);

/** Each node comes after all that lead to it. One that nothing leads to stands just before its first successor. */
function assignLayers(nodes, edges) {
  const pairs = edges.map(endsOf);
  const predecessors = (node) => pairs.filter(([, later]) => later === node).map(([earlier]) => earlier);
  const layerOf = (node) => (node.layer ??= Math.max(0, ...predecessors(node).map((each) => layerOf(each) + 2)));
  nodes.forEach(layerOf);
  for (const node of nodes.filter((each) => each.layer === 0)) {
    const successors = pairs.filter(([earlier]) => earlier === node).map(([, later]) => later.layer);
    if (successors.length) node.layer = Math.min(...successors) - 2;
  }
  // Without edges, all nodes would be in one long layer.
  const perLayer = Math.ceil(Math.sqrt(nodes.length));
  nodes
    .filter((node) => !pairs.some((pair) => pair.includes(node)))
    .forEach((node, n) => (node.layer = 2 * (n % perLayer)));
}

function addWaypoints(edge) {
  const [first, last] = endsOf(edge);
  const waypoints = [];
  for (let layer = first.layer + 1; layer < last.layer; layer++) {
    const size = (waypoints.length === 0 && edge.labelSize) || { length: 0, breadth: 0 };
    waypoints.push({ layer, ...size, leadsBack: edge.isBackward });
  }
  edge.boxes = [first, ...waypoints, last];
  return waypoints;
}

function placeAlong(layers) {
  let start = 0;
  for (const layer of layers) {
    const length = Math.max(...layer.map((box) => box.length));
    for (const box of layer) Object.assign(box, { along: start + length / 2, layerLength: length });
    start += length + LAYER_GAP;
  }
  return start - LAYER_GAP;
}

/** Sweeps forwards and backwards, and each time moves every box towards its neighbours in the layer just left. */
function placeAcross(layers) {
  for (const layer of layers) spread(layer, () => 0);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    const isForward = sweep % 2 === 0;
    for (const layer of isForward ? layers : [...layers].reverse()) {
      const preferred = new Map(layer.map((box) => [box, preferredPosition(box, isForward ? box.before : box.after)]));
      layer.sort((a, b) => preferred.get(a) - preferred.get(b));
      spread(layer, (box) => preferred.get(box));
    }
  }
  const boxes = layers.flat();
  const low = Math.min(...boxes.map((box) => box.across - box.breadth / 2));
  for (const box of boxes) box.across -= low;
  return Math.max(...boxes.map((box) => box.across + box.breadth / 2));
}

/** The middle of its neighbours. An edge that leads back keeps to the side, so that the main line stays straight. */
function preferredPosition(box, neighbours) {
  if (box.leadsBack) {
    const [neighbour] = neighbours;
    return neighbour.across + (neighbour.leadsBack ? 0 : (neighbour.breadth + box.breadth) / 2 + BOX_GAP);
  }
  const ahead = neighbours.filter((each) => !each.leadsBack);
  return ahead.length ? ahead.reduce((sum, each) => sum + each.across, 0) / ahead.length : box.across;
}

/** Puts boxes as near to where they prefer as their order allows: halfway between pushing all up and all down. */
function spread(layer, preferredOf) {
  const distance = (n) => (layer[n].breadth + layer[n - 1].breadth) / 2 + BOX_GAP;
  const [up, down] = [layer.map(preferredOf), layer.map(preferredOf)];
  for (let n = 1; n < layer.length; n++) up[n] = Math.max(up[n], up[n - 1] + distance(n));
  for (let n = layer.length - 1; n > 0; n--) down[n - 1] = Math.min(down[n - 1], down[n] - distance(n));
  layer.forEach((box, n) => (box.across = (up[n] + down[n]) / 2));
}
