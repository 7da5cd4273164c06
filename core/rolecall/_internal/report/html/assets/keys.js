// The keyboard.

const KEYS = [
  { key: "j", does: "Open the next in the list", act: () => openNeighbour(1) },
  { key: "k", does: "Open the one before", act: () => openNeighbour(-1) },
  { key: "n", does: "Go to the next finding or difference", act: () => goToMark(1) },
  { key: "N", does: "Go to the one before", act: () => goToMark(-1) },
  { key: "t", does: "Go to the transcript, which the arrow keys scroll", act: focusTranscript },
  { key: "s", does: "Show the summary", act: () => go(opening(null)) },
  { key: "/", does: "Filter; Escape leaves the filter, and Enter opens the first that fits", act: focusFilter },
  { key: "p", does: "Pin a Run, to read it beside the next", act: togglePin },
  { key: "?", does: "Show these keys", act: showHelp },
];

/** If the list shows a page without the open item, this opens the first of that page. */
function openNeighbour(step) {
  const wasInList = byId("list").contains(document.activeElement);
  const index = listed.indexOf(openItem());
  const isOnPage = Math.floor(index / PAGE_SIZE) === listPage;
  const next = listed[isOnPage ? index + step : listPage * PAGE_SIZE];
  if (!next) return;
  go(opening(next));
  if (wasInList) focusList();
}

/** From the row that was jumped to or, after scrolling away from it, from the top of the screen. */
function goToMark(step) {
  const from = visibleTarget() ?? topRow() - 0.5; // just above the top row, which may be marked itself
  const marked = [...openRows()].flatMap((row, n) => (row.classList.contains("marked") ? [n] : []));
  if (step < 0) marked.reverse();
  const next = marked.find((n) => (n - from) * step > 0) ?? marked[0];
  if (next !== undefined) go({ at: next + 1, top: undefined }, { replacing: true });
}

function focusTranscript() {
  openEvents()?.focus({ preventScroll: true });
  openEvents()?.closest("section").scrollIntoView();
}

function focusFilter() {
  if (!byId("filter").checkVisibility()) go(opening(null)); // a narrow screen has the list or an item, and not both
  byId("filter").focus();
  byId("filter").select();
}

function togglePin() {
  if (view.canPin && items.length > 1) go({ pin: currentState().pin ? undefined : openItem()?.number });
}

function showHelp() {
  const entries = KEYS.map(({ key, does }) => [make("dt", make("kbd", key)), make("dd", does)]);
  const close = make("button", { onclick: () => byId("help").close() }, "Close");
  replace(byId("help"), make("h3", "Keys"), make("dl", entries), close);
  byId("help").showModal();
}

function onFilterKey(event) {
  if (event.key === "Enter" && listed.length) {
    go(opening(listed[0]));
    byId("main").focus({ preventScroll: true });
  } else if (event.key === "ArrowDown") {
    focusList();
  } else if (event.key === "Escape") {
    byId("main").focus({ preventScroll: true });
  } else {
    return;
  }
  event.preventDefault();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || byId("help").open) return;
  if (event.target === byId("filter")) return onFilterKey(event);
  const entry = event.target.closest("#list li");
  const neighbours = { ArrowDown: entry?.nextElementSibling, ArrowUp: entry?.previousElementSibling };
  const binding = KEYS.find(({ key }) => key === event.key);
  if (entry && event.key in neighbours) neighbours[event.key]?.firstChild.focus();
  else if (binding) binding.act();
  else return;
  event.preventDefault();
}
