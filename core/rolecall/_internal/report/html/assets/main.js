// Reads the page's data, and shows what the address asks for. The page's own script has declared `view`:
//   noun           what an item is called
//   filterHint     what the filter takes
//   order          the items' statuses, in the list's order
//   opensLoneItem  whether a page with one item has no summary
//   canPin         whether two items can be read side by side
//   summary()      the first screen
//   show(item)     an item's own screen
//   update(state)  optional: called whenever the address changes

// The first line is about the whole page. Each item then has one line for the list, and one with its content.
const dataLines = byId("data").textContent.split("\n");
const about = JSON.parse(dataLines[0]);
const items = [];
for (let line = 1; line + 1 < dataLines.length; line += 2) {
  items.push({
    name: "",
    ids: [],
    findings: [],
    rules: [],
    warnings: [],
    ...JSON.parse(dataLines[line]),
    number: items.length + 1,
  });
}

function contentOf(item) {
  return (item.content ??= JSON.parse(dataLines[2 * item.number]));
}

const ordered = [...items].sort((a, b) => view.order.indexOf(a.status) - view.order.indexOf(b.status));
const isAlone = items.length === 1 && view.opensLoneItem;
const hasList = items.length > 1;
let summary;
let summaryScroll = 0; // to come back to
let onScreen; // the numbers of the open and the pinned item

function openItem() {
  return isAlone ? items[0] : items[currentState().item - 1];
}

function render() {
  const [state, open] = [currentState(), openItem()];
  const pinned = open && view.canPin ? items[state.pin - 1] : undefined;
  const wanted = [open?.number, pinned?.number].join();
  const isNew = wanted !== onScreen;
  onScreen = wanted;
  if (isNew) showMain(open, pinned);
  if (hasList) {
    showFilter(state);
    showList(matching(ordered, state), open);
  }
  refreshLinks();
  view.update?.(state);
  showPosition(state);
  shadeVisibleRows();
}

function showMain(open, pinned) {
  const hadFocus = byId("main").contains(document.activeElement);
  if (summary?.isConnected) summaryScroll = scrollY;
  document.body.classList.toggle("reading", Boolean(open));
  byId("skip").hidden = !open;
  const shown = [...new Set([pinned, open])].filter(Boolean).sort((a, b) => a.number - b.number);
  const articles = shown.map((item) => make(`article.${item === open ? "open" : "pinned"}`, view.show(item)));
  const back = !isAlone && link("a.back", opening(null), "← Summary");
  if (open) replace(byId("main"), back, make("div.articles", articles));
  else replace(byId("main"), (summary ??= make("article.summary", view.summary())));
  scrollTo(0, open ? 0 : summaryScroll);
  if (hadFocus) byId("main").focus({ preventScroll: true });
}

/** All that is typed until the filter loses focus is one entry in the browser's history. */
function listenToFilter() {
  const filter = byId("filter");
  let isTyping = false;
  filter.placeholder = view.filterHint;
  filter.addEventListener("blur", () => (isTyping = false));
  filter.addEventListener("input", () => {
    const staysOpen = matching(ordered, { ...currentState(), q: filter.value }).includes(openItem());
    go({ q: filter.value, at: undefined, ...(!staysOpen && opening(null)) }, { replacing: isTyping });
    isTyping = true;
  });
}

/** The page follows its own links, since one to the present address must still bring its row back into view. */
function onClick(event) {
  const anchor = event.target.closest("a[data-stateful]");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(anchor.changes);
  const hasOpened = anchor.item && event.detail === 0; // by the keyboard, from the list
  if (hasOpened) byId("main").focus({ preventScroll: true });
  else if ("finding" in anchor.changes && !openItem()) byId("filter").scrollIntoView({ block: "nearest" });
}

replace(
  byId("top"),
  make("span.command", "rolecall ", make("b", about.command)),
  make("h1", sentence(about.subject ?? "")),
  byId("written"),
  items.length > 0 && make("button.keys", { onclick: showHelp }, "Keys"),
);
byId("side").hidden = !hasList;
byId("side").ariaLabel = `${view.noun}s`;
byId("skip").addEventListener("click", focusTranscript);
listenToFilter();
history.scrollRestoration = "manual";
addEventListener("hashchange", render);
addEventListener("scroll", onScroll, { passive: true });
document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
render();
