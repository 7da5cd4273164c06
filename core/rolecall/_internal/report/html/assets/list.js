// The list at the side, with its filter. It shows one page of items at a time, so that it never gets slow.

const PAGE_SIZE = 50;
let listed = []; // all the items that the filter lets through, in the list's order
let listPage = 0;

function showFilter(state) {
  if (byId("filter").value !== (state.q ?? "")) byId("filter").value = state.q ?? "";
  const chip = (key, text) =>
    link("a.chip", { [key]: undefined }, make("span", text), make("b", { "aria-label": "Remove this filter" }, "×"));
  replace(
    byId("chips"),
    state.status && chip("status", STATUSES[state.status]?.counted ?? state.status),
    state.finding && chip("finding", sentence(state.finding)),
  );
}

/** Shows the page that has the open item, if one is open. */
function showList(items, open) {
  const isSame = items.length === listed.length && items.every((item, n) => item === listed[n]);
  const page = items.includes(open) ? Math.floor(items.indexOf(open) / PAGE_SIZE) : isSame ? listPage : 0;
  listed = items;
  if (!isSame || page !== listPage || !items.length) showListPage(page);
  markOpen(open);
}

function showListPage(page) {
  listPage = page;
  const [start, end] = [page * PAGE_SIZE, Math.min((page + 1) * PAGE_SIZE, listed.length)];
  replace(byId("list"), listed.slice(start, end).map(listEntry));
  byId("list").scrollTop = 0;
  const turn = (label, sign, step, isPossible) => {
    const onclick = () => {
      showListPage(page + step);
      markOpen(openItem());
      byId("list").querySelector("a").focus();
    };
    return (
      listed.length > PAGE_SIZE && make("button", { "aria-label": label, disabled: !isPossible && "", onclick }, sign)
    );
  };
  const range = listed.length > PAGE_SIZE ? `${number(start + 1)} to ${number(end)} of ` : "";
  replace(
    byId("pager"),
    make(
      "span",
      { id: "tally", role: "status" },
      listed.length ? range + plural(listed.length, view.noun) : "Nothing fits the filter.",
    ),
    turn("Previous page", "‹", -1, page > 0),
    turn("Next page", "›", 1, end < listed.length),
  );
}

function listEntry(item) {
  const more = item.findings.length > 1 && ` and ${number(item.findings.length - 1)} more`;
  const hint = item.error ?? item.where ?? (item.status === "waiting" && item.warnings[0]);
  const entry = link(
    "a",
    opening(item),
    itemBadge(item),
    make("span.name", sentence(item.name)),
    make("small", item.findings.length ? [findingName(item.findings[0]), more] : hint && sentence(hint)),
  );
  entry.item = item;
  return make("li", entry);
}

/** The list is one stop for the Tab key. The arrow keys move within it. */
function markOpen(open) {
  const entries = [...byId("list").querySelectorAll("a")];
  const current = entries.find((entry) => entry.item === open);
  for (const entry of entries) {
    entry.tabIndex = entry === (current ?? entries[0]) ? 0 : -1;
    entry.ariaCurrent = entry === current ? "true" : null;
  }
  if (!current) return;
  const [box, list] = [current.getBoundingClientRect(), byId("list").getBoundingClientRect()];
  byId("list").scrollTop += Math.min(box.top - list.top, 0) + Math.max(box.bottom - list.bottom, 0);
}

function focusList() {
  byId("list").querySelector("a[tabindex='0']")?.focus();
}
