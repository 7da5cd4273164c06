// Which items the filter lets through.

const normal = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();

function termsOf(item) {
  item.terms ??= [item.name, item.status, STATUSES[item.status].word, item.error ?? ""]
    .concat(
      item.ids.map(([, value]) => value),
      item.findings.map((finding) => finding.message),
      item.rules,
      item.warnings,
    )
    .map(normal);
  return item.terms;
}

/**
 * Text that is the whole of an id, a source, a rule or a finding means just that, so that `r1` does not bring `r10`.
 * Any other text is looked for as one phrase.
 */
function matchingText(items, text) {
  const phrase = normal(text ?? "");
  if (!phrase) return items;
  const exact = items.filter((item) => termsOf(item).includes(phrase));
  return exact.length ? exact : items.filter((item) => termsOf(item).some((term) => term.includes(phrase)));
}

function matching(items, { q, status, finding }) {
  const hasFinding = (item) => item.rules.includes(finding) || item.warnings.includes(finding);
  return matchingText(items, q).filter((item) => (!status || item.status === status) && (!finding || hasFinding(item)));
}
