"""A search's finding as reports take it, with an id that survives moved lines and another checkout."""

import os
from pathlib import Path

from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search.checks import all_checks
from rolecall._internal.search.comments import Comments
from rolecall._internal.search.engine.app_code import AppCode
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall.verdict import Finding, _finding_id


class Identities:
    def __init__(self, code: AppCode, comments: Comments, app: str, app_folder: Path) -> None:
        self._code, self._comments, self._app = code, comments, app
        self._folder = os.path.realpath(app_folder)

    def finding(self, found: SearchFinding) -> Finding:
        site, anchor = found.site, found.anchor or found.site
        place = self._place(anchor) if anchor else (found.role,)
        return Finding(
            code=found.code,
            message=found.message,
            role=found.role,
            rule=all_checks()[found.code].summary(),
            where=site.shown(os.path.realpath(os.curdir)) if site else self._app,
            id=_finding_id(found.code, str(found.subject or ""), *place),
            fix=found.fix,
        )

    def _place(self, site: Site) -> tuple[str | None, ...]:
        """The file, the function, the line's code, and how many lines like it come before it in that function."""
        lines, function = self._comments.bare_lines(site.file), self._code.function_at(site)
        text = "".join(lines[site.line - 1 : site.line])
        before = (line for line, other in enumerate(lines[: site.line - 1], 1) if other == text)
        alike = sum(self._code.function_at(site._replace(line=line)) == function for line in before)
        return Path(os.path.relpath(site.file, self._folder)).as_posix(), function, text, str(alike)
