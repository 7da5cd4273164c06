// Where the reader is in the open transcript. The address follows the scrolling, and the scrolling the address.

const LEAST_SHOWING = 24; // pixels; a row with fewer on the screen has been scrolled past
const SCROLL_PAUSE = 80; // milliseconds; browsers limit how often the address may change
let pendingSave;

const openEvents = () => document.querySelector("article.open .events[aria-label]");
const openRows = () => openEvents()?.children ?? [];

/** Where the screen's visible part starts, below the lanes or the headings that stick to its top. */
function visibleTop() {
  return Math.max(openEvents().previousElementSibling?.getBoundingClientRect().bottom ?? 0, 0);
}

/** The index of the first row on the screen. */
function topRow() {
  const rows = openRows();
  return rows.length ? Math.min(firstRowBelow(rows, visibleTop() + LEAST_SHOWING), rows.length - 1) : 0;
}

/** The index of the row that was jumped to, unless the reader has scrolled away from it. */
function visibleTarget() {
  const index = currentState().at - 1;
  const box = openRows()[index]?.getBoundingClientRect();
  return box && box.bottom > visibleTop() && box.top < innerHeight ? index : undefined;
}

function onScroll() {
  shadeVisibleRows();
  clearTimeout(pendingSave);
  pendingSave = setTimeout(savePosition, SCROLL_PAUSE);
}

/** It adds nothing to the browser's history. */
function savePosition() {
  clearTimeout(pendingSave);
  if (!openEvents() || visibleTarget() !== undefined) return;
  const row = topRow();
  const address = addressWith({ at: undefined, top: row > 0 ? row + 1 : undefined });
  if (address === (location.hash || "#")) return;
  history.replaceState(null, "", address);
  document.querySelector(".target")?.classList.remove("target");
  refreshLinks();
}

function showPosition({ at, top }) {
  document.querySelector(".target")?.classList.remove("target");
  const target = openRows()[at - 1];
  if (target) {
    target.classList.add("target");
    target.scrollIntoView({ block: target.offsetHeight < innerHeight / 2 ? "center" : "start" });
    target.focus({ preventScroll: true });
  } else if (topRow() !== top - 1) {
    openRows()[top - 1]?.scrollIntoView({ block: "start" });
  }
}
