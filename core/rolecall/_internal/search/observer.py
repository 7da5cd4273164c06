"""A search's part in a try's process: it sets up the improviser and the tracer, and sees that the try ends in time."""

import ast
import asyncio
import getpass
import ssl
import sys
import threading
import time
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, NoReturn

from rolecall._internal.backends.script_model import ScriptSpec
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.providers.detect import DUMMY_KEY
from rolecall._internal.runtime.own_code import Site, calling_site, is_own
from rolecall._internal.runtime.scope import current
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.team_map import MappedTeam
from rolecall._internal.search import rewrite
from rolecall._internal.search.improviser import Improviser
from rolecall._internal.search.plan import Plan
from rolecall._internal.search.prompts import VERDICT_FIELD
from rolecall._internal.search.tracer import Tracer
from rolecall._internal.search.trail import Happening, Trail
from rolecall.run import Run, _AnyEvent

_IDLE = 1.0  # seconds without work, after which an app whose teams have ended is only waiting
_IDLE_BEFORE_A_TEAM = 8.0
_QUIET = 5.0  # seconds with no import and no request, after which even a busy app counts as waiting
_LONGEST_SLEEP = 0.01


@dataclass
class TryObserver:
    plan: Plan
    deadline: float  # as `time.time()`, for the whole search
    seconds: float  # for this try
    is_hurried: bool = True  # the app's sleeps are cut short, and so is its waiting
    real_tools: bool = False
    is_known_to_linger: bool = False  # after its teams have ended

    def backend(self, script: ScriptSpec | None, role_names: RoleNames) -> Improviser:
        self._improviser = Improviser(script, role_names, self.plan, self.real_tools)
        self._trail = self._improviser.trail
        self._calls: list[tuple[str, set[Any], str, int]] = []  # each call's name, its constants, its file and line
        return self._improviser

    def watch(self, session: Session, stop: Callable[[str], None]) -> None:
        def cut(why: str) -> NoReturn:
            stop(why)
            raise RolecallError(why)

        self._patches, self._closed = Patches(), threading.Event()
        patches = self._patches
        improviser, tell = self._improviser, session.listener
        improviser.cut, session.map_listener = cut, self._declared

        def changed(run: Run, event: _AnyEvent | None) -> None:
            if tell:
                tell(run, event)
            if event and event.kind == "step" and (event.branch or not event.fault):
                scope = current()
                improviser.loops.stepped(scope.context(MappedTeam) if scope else None, event)
                self._trail.log.append(Happening("route" if event.branch else "step", event.name, event.branch or ""))

        session.listener = changed
        rewrite.install(Tracer(self._trail, improviser.origins, improviser.loops), self._read, patches)
        patches.wrap(getpass, "getpass", lambda *_: DUMMY_KEY)  # it would read the terminal
        for method in ("load_verify_locations", "load_default_certs"):  # two thirds of a try's time, and of no use
            patches.wrap(ssl.SSLContext, method, lambda *_: None)
        if self.is_hurried:
            for module in (time, asyncio):
                patches.set(module, "sleep", _shortened(module.sleep))
        threading.Thread(target=self._keep_time, args=(session, stop), daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._patches.close()

    def turn_begins(self, text: str, is_second_session: bool) -> None:
        pass

    def turn_gave(self, kind: str, value: Any) -> None:
        pass

    def report(self) -> Trail:
        """A copy, since the app's threads may still be at work."""
        return Trail(**{name: copy(value) for name, value in vars(self._trail).items()})

    def _read(self, tree: ast.AST, file: str) -> None:
        for node in ast.walk(tree):
            self._trail.has_handlers |= isinstance(node, ast.ExceptHandler)
            if isinstance(node, ast.Attribute | ast.Constant | ast.Name):
                name = getattr(node, "attr", None) or getattr(node, "id", None) or getattr(node, "value", None)
                is_verdict = isinstance(name, str) and VERDICT_FIELD.fullmatch(name)
                if is_verdict and (isinstance(node, ast.Attribute) or name not in self._trail.fields):
                    self._trail.fields[str(name)] = Site.at(file, node.lineno)
            elif isinstance(node, ast.Call | ast.ClassDef):
                named: Any = getattr(node, "func", node)
                name = getattr(named, "attr", None) or getattr(named, "id", None) or getattr(named, "name", "")
                given = [*getattr(node, "args", ()), *(each.value for each in node.keywords)]
                constants = {each.value for each in given if isinstance(each, ast.Constant)}
                self._calls.append((name, constants, file, node.lineno))

    def _declared(self, team: MappedTeam) -> None:
        found = team.map
        if found.key not in self._trail.maps:
            self._trail.maps[found.key] = found
            if (
                site := self._site(found.declared_with, is_only=True)
                or calling_site()
                or self._site(found.declared_with)
            ):
                self._trail.starts[found.key] = site
            for word in found.stop_words:
                if site := self._site(word.declared_with, word.text):
                    self._trail.stop_sites[word.text] = site

    def _site(self, name: str, constant: str | None = None, is_only: bool = False) -> Site | None:
        """Where the app calls that name, by preference with that constant."""
        calls = sorted(
            (each for each in self._calls if each[0].endswith(name)), key=lambda each: constant not in each[1]
        )
        return Site.at(*calls[0][2:]) if calls and not (is_only and len(calls) > 1) else None

    def _keep_time(self, session: Session, cut: Callable[[str], None]) -> None:
        began = busy_at = heard_at = time.time()
        signs = 0, 0
        used, pause = time.process_time(), self._closed
        while not pause.wait(0.1):
            now, spent = time.time(), time.process_time()
            if now >= min(self.deadline, began + self.seconds):
                cut(f"timed out: still running after {now - began:.0f} s")
            busy_at, used = now if spent - used > 0.004 else busy_at, spent
            has_ended = bool(session.runs) and not session.is_busy
            if signs != (signs := (len(sys.modules), len(self._trail.said))) or not has_ended:
                heard_at = now
            is_quiet = now - heard_at > (_IDLE if self.is_known_to_linger else _QUIET)
            if self.is_hurried and (is_quiet or now - busy_at > (_IDLE if has_ended else _IDLE_BEFORE_A_TEAM)):
                self._trail.is_idle = has_ended
                cut("the app does not end: it waits for something that does not come")


def _shortened(sleep: Callable[..., Any]) -> Callable[..., Any]:
    """For the app's own pauses, and those between retries."""

    def brief(seconds: float, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1)
        module = caller.f_globals.get("__name__", "")
        may_shorten = is_own(caller.f_code.co_filename) or module.startswith("tenacity") or "retry" in module
        return sleep(min(seconds, _LONGEST_SLEEP) if may_shorten else seconds, *args, **kwargs)

    return brief
