"""A stored run is its own checkpoint: what the app is told is journalled first, and told again when it resumes."""

import hashlib
import json
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from rolecall._internal.backends.matching import Matcher, difference
from rolecall._internal.errors import RolecallError
from rolecall._internal.journal.history import Entry, History, ToolState
from rolecall._internal.journal.storage import Journal
from rolecall._internal.names import fold
from rolecall._internal.store.database import seconds_in

_SHOWN = ("role", "request", "tool", "arguments")  # of two entries, where they diverge


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


class Clock:
    """A job's time. What is answered from the journal takes as long as it did, and a pause takes none."""

    def __init__(self, past: float) -> None:
        self._past = past  # how long the job has run before
        self._skipped = 0.0
        self._origin: tuple[float, datetime] | None = None

    def seconds(self) -> float:
        """Since it was first read, so that the time of the app's imports does not count."""
        self._origin = self._origin or (time.monotonic(), datetime.now(UTC) - timedelta(seconds=self._past))
        return time.monotonic() - self._origin[0] + self._skipped

    def now(self) -> datetime:
        seconds = self.seconds()
        assert self._origin
        return self._origin[1] + timedelta(seconds=seconds)

    def catch_up(self, entry: Entry) -> None:
        self._skipped += max(entry.get("seconds", 0) - self.seconds(), 0)


class Checkpoint:
    def __init__(self, journal: Journal, history: History, mask: Sequence[str], caught_up: Callable[[], None]) -> None:
        self.journal, self.history = journal, history
        self._matcher, self._caught_up = Matcher(mask), caught_up
        self._lock = threading.RLock()
        self._counts: Counter[str] = Counter()
        self._marked: set[str] = set()
        self._answers: dict[str, deque[Entry]] = {}
        for entry in history.answers:
            if entry["kind"] == "model":  # an earlier release may have worked its id out otherwise
                entry["id"] = self.model_id(entry["role"], history.request(entry))
            self._answers.setdefault(entry["id"], deque()).append(entry)
        started = [state.call for state in history.tools.values() if state.started or state.result]
        self._unused = {id(entry): entry for entry in (*history.answers, *started)}
        self._progress = time.monotonic()
        self.earlier_backend: object = None  # one that has served this job before, and so is past the journal already
        self.running_tools: set[str] = set()
        results = [state.result for state in history.tools.values() if state.result]
        self.clock = Clock(max((each.get("seconds", 0) for each in (*history.answers, *results)), default=0))

    @property
    def replaying(self) -> bool:
        return bool(self._unused)

    def model_id(self, role: str, body: Any) -> str:
        return _digest(fold(role), self._matcher.key(body))

    def tool_id(self, role: str, tool: str, arguments: Any) -> str:
        """The same call made twice is two calls."""
        base = _digest(fold(role), fold(tool), self._matcher.masked(arguments))
        with self._lock:
            self._counts[base] += 1
            return f"{base}-{self._counts[base]}"

    def waits(self, is_known: Callable[[], bool], stopped: Callable[[], object], new: Entry) -> Iterator[float]:
        """Yields seconds to sleep. A new call waits for concurrent work to use up the journal, or else has diverged."""
        timeout = seconds_in("ROLECALL_RESUME_WAIT", 10, allows_zero=True)
        began = time.monotonic()
        while self._unused and not is_known() and not stopped():
            if time.monotonic() - max(began, self._progress) > timeout:
                raise self.divergence(new)
            yield 0.01

    def waits_for_running_tools(self) -> Iterator[float]:
        while self.running_tools:
            yield 0.01

    def divergence(self, new: Entry | None) -> RolecallError:
        with self._lock:
            left = list(self._unused.values())
        old = next((each for each in left if new and each["role"] == new["role"]), left[0])
        if old["kind"] == "model":
            old = old | {"request": self.history.request(old)}
        before, now = (
            {key: self._matcher.masked(each[key]) for key in _SHOWN if key in each} for each in (old, new or {})
        )
        what = f"{new['role']} made a new request" if new else "it ended"
        return RolecallError(
            f"{difference(before, now)}\nthe app has diverged from its journal, so nothing was executed: {what} "
            f"before it repeated {old['role']}'s; undo the change, or start a new run (--mask hides a time)"
        )

    def mark_once(self, key: str) -> bool:
        """Whether this start of the work meets that key for the first time."""
        with self._lock:
            is_first = key not in self._marked
            self._marked.add(key)
            return is_first

    def as_at_first(self, key: str, value: str | None) -> str | None:
        """The value that the key had when the job first came here. It is for state that a framework keeps."""
        if key not in self.history.marks:
            self.write({"kind": "mark", "id": key, "value": value})
        return self.history.marks[key]

    def has_answer(self, key: str) -> bool:
        return bool(self._answers.get(key))

    def answer(self, key: str) -> Entry | None:
        with self._lock:
            entry = self._answers[key].popleft() if self.has_answer(key) else None
            self.clock.catch_up(entry or {})
            self._use(entry)
            return entry

    def typed(self, key: str, prompt: str) -> str | None:
        """What the person answered before. It must not go to another question."""
        entry = self.answer(key)
        if entry and self._matcher.masked(entry.get("prompt", prompt)) != self._matcher.masked(prompt):
            raise RolecallError(
                f"the app has diverged from its journal: it asked {entry['prompt']!r} before, and now {prompt!r}"
            )
        return str(entry["text"]) if entry else None

    def tool(self, key: str) -> ToolState | None:
        return self.history.tools.get(key)

    def use_tool(self, state: ToolState) -> list[Entry]:
        """A call that has its result takes along all that happened inside it. Returns the answers among that."""
        with self._lock:
            inside = [each for each in self._unused.values() if state.result and state.call["id"] in each["within"]]
            for entry in inside:
                if entry["kind"] in ("model", "typed"):
                    self._answers[entry["id"]].remove(entry)
                else:
                    self._counts[entry["id"].partition("-")[0]] += 1
                self._use(entry)
            self._use(state.call)
            return inside

    def _use(self, entry: Entry | None) -> None:
        if entry and self._unused.pop(id(entry), None):
            self._progress = time.monotonic()
            if not self._unused:
                self._caught_up()

    def write(self, entry: Entry) -> None:
        entry = entry | {"seconds": self.clock.seconds()}
        if entry["kind"] == "model":
            entry["root"], entry["parts"] = self.history.parts.split(entry.pop("request"))
        self.journal.append(entry)
        if entry["kind"] == "model":  # only now may another entry count on them
            self.history.parts.add(entry["parts"])
        elif entry["kind"] != "typed":
            with self._lock:
                self.history.take(entry)
