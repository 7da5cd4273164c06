// The page's state is its address, so that a link, a reload and the back button all work.
//   item     the number of what is open        pin      an item to show beside it
//   at       the row that was jumped to        top      or else the row that was scrolled to
//   status   only items with this status       finding  only items with this broken rule or warning
//   q        the filter's text

function currentState() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** The present address with some changes. An undefined or empty value takes its key away. */
function addressWith(changes) {
  const entries = Object.entries({ ...currentState(), ...changes });
  return `#${new URLSearchParams(entries.filter(([, value]) => value !== undefined && value !== ""))}`;
}

/** The present address says what to show, so the link's own is worked out again whenever that changes. */
function link(tag, changes, ...children) {
  const element = make(tag, { href: addressWith(changes), "data-stateful": "" }, ...children);
  element.changes = changes;
  return element;
}

function refreshLinks() {
  for (const element of document.querySelectorAll("a[data-stateful]")) element.href = addressWith(element.changes);
}

function go(changes, { replacing = false } = {}) {
  savePosition(); // for the back button
  const address = addressWith(changes);
  if (replacing || address === (location.hash || "#")) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  render();
}

const opening = (item) => ({ item: item?.number, at: undefined, top: undefined });
const filteringBy = (filter) => ({ q: undefined, status: undefined, finding: undefined, ...filter });
