// The overview of a transcript: a narrow lane for each role, with time running from left to right.

const LANE_HEIGHT = 16;
const MOST_DOTS = 400; // a longer transcript shows only its messages and its findings
const MOST_STICKY_LANES = 10;
const HUES = [255, 160, 305, 75, 205, 125, 340, 50]; // none is the red of a finding

/** The style that gives an element its lane's colour. */
const laneStyle = (lane) => `--hue: ${HUES[lane % HUES.length]}`;

/** `jump` is called with the number of a row that was clicked. */
function lanesOverview({ lanes, rows }, jump) {
  const x = (index) => `${(100 * (index + 0.5)) / rows.length}%`;
  const y = (lane) => (lane + 0.5) * LANE_HEIGHT;
  const height = lanes.length * LANE_HEIGHT;
  const numbered = rows.map((row, index) => ({ ...row, index }));
  const dots = numbered.filter(
    (row) => "lane" in row && (rows.length <= MOST_DOTS || row.kind === "message" || row.marks),
  );
  const isCrowded = dots.length > 60;

  const tracks = lanes.map((_, lane) => makeSvg("line.track", { x1: 0, x2: "100%", y1: y(lane), y2: y(lane) }));
  const path = dots.slice(1).map((row, n) => {
    const before = dots[n];
    return makeSvg("line.path", { x1: x(before.index), y1: y(before.lane), x2: x(row.index), y2: y(row.lane) });
  });
  const flags = numbered
    .filter((row) => row.marks)
    .map((row) => makeSvg("line.flag", { x1: x(row.index), x2: x(row.index), y1: 0, y2: height }));
  const circles = dots.map((row) => {
    const radius = row.marks ? 5 : (row.kind === "message" ? 4 : 2.75) - (isCrowded ? 1.25 : 0);
    const place = { cx: x(row.index), cy: y(row.lane), r: radius, style: laneStyle(row.lane) };
    return makeSvg(`circle.${row.kind}.${row.marks ? "marked" : ""}`, place, makeSvg("title", placeName(row)));
  });

  function onclick(event) {
    const box = picture.getBoundingClientRect();
    jump(Math.min(Math.floor(((event.clientX - box.left) / box.width) * rows.length), rows.length - 1));
  }
  const picture = makeSvg(
    "svg",
    { height, role: "img", "aria-label": "Which role acted when", onclick },
    makeSvg("rect.window", { height, rx: 3 }),
    tracks,
    path,
    flags,
    circles,
  );
  const names = lanes.map((text, lane) => make("li.who", { style: laneStyle(lane), title: text }, isolated(text)));
  return make(`div.lanes.${lanes.length <= MOST_STICKY_LANES ? "sticky" : ""}`, make("ul", names), picture);
}

/** Shades the stretch of each overview whose rows are on the screen. */
function shadeVisibleRows() {
  for (const transcript of document.querySelectorAll(".transcript")) {
    const shade = transcript.querySelector(".window");
    if (!shade) continue;
    const rows = transcript.querySelector(".events").children;
    const first = firstRowBelow(rows, Math.max(transcript.querySelector(".lanes").getBoundingClientRect().bottom, 0));
    const last = Math.min(firstRowBelow(rows, innerHeight) + 1, rows.length);
    const isAllVisible = first === 0 && last === rows.length;
    shade.setAttribute("x", `${(100 * first) / rows.length}%`);
    shade.setAttribute("width", isAllVisible ? 0 : `${(100 * Math.max(last - first, 0)) / rows.length}%`);
  }
}

function firstRowBelow(rows, top) {
  let [low, high] = [0, rows.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (rows[middle].getBoundingClientRect().bottom > top) high = middle;
    else low = middle + 1;
  }
  return low;
}
