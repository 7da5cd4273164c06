"""Coverage for a terminal."""

from collections.abc import Iterator

from click import style

from rolecall._internal.analysis.coverage import Coverage
from rolecall._internal.report.text import one_line


def coverage_lines(coverage: Coverage) -> Iterator[str]:
    for part in coverage.parts:
        reached, missed = coverage.reached(part), coverage.missed(part)
        if reached or missed:
            line = (
                f"{part}: {len(reached)} of {len(reached) + len(missed)} {'applied' if part == 'rules' else 'reached'}"
            )
            line += f" ({', '.join(reached)})" if part == "roles" and reached else ""
            never = ("; " if part == "rules" else ", ").join(missed)
            yield one_line(line) + (style(one_line(f"; never: {never}"), fg="yellow") if missed else "")
