"""The page of `runs stats`."""

from rolecall._internal.analysis.stats import Stats, Totals
from rolecall._internal.files import StrPath
from rolecall._internal.report.html.encoder import Data, Encoder
from rolecall._internal.report.html.page import write_page
from rolecall._internal.report.stats import caveats, dollars, period_line


def write_stats(path: StrPath, store: str, stats: Stats, filters: dict[str, str | None], errors: list[str]) -> None:
    about = {
        "command": "runs stats",
        "subject": store,
        "contract": stats.contract.name if stats.contract else None,
        "filters": [(name.replace("_", " "), value) for name, value in filters.items() if value],
        "period": period_line(stats),
        "totals": _figures(stats.totals),
        "errors": errors,
        "caveats": list(caveats(stats)),
        "by": stats.by,
        "groups": [{"name": key, **_figures(totals)} for key, totals in stats.in_order()],
    }
    write_page(path, "stats", Encoder(stats.contract._spec.redact if stats.contract else ()), about)


def _figures(totals: Totals) -> Data:
    return {
        "runs": totals.runs,
        "statuses": [{"status": status, "count": count} for status, count in sorted(totals.statuses.items())],
        "findings": [{"message": rule, "count": count} for rule, count in totals.findings.most_common()],
        "tokens": totals.tokens,
        "cost": dollars(totals.usd),
        "unpriced": totals.unpriced,
    }
