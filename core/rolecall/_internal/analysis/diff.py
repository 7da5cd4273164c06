"""Where two Runs part ways."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import partial
from itertools import zip_longest
from typing import Any

from rolecall._internal.analysis.diff_inputs import Change, compare_inputs
from rolecall._internal.analysis.run_inputs import Inputs
from rolecall._internal.contract.contract import Contract, ContractLike
from rolecall._internal.contract.view import EventView
from rolecall._internal.contract.where import identity
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import fold
from rolecall._internal.secrets.placeholders import PLACEHOLDER, key_name_in, tag_of
from rolecall._internal.values import as_text
from rolecall.redact import _Redactor
from rolecall.run import Run

_REACH = 500  # how far ahead a concurrent act is looked for
# What the parts of an act's key are, after the first, which is its kind.
_ASPECTS = {
    "message": ("sender", "type", "handoff", "text"),
    "call": ("caller", "tool", "arguments", "status", "result"),
    "output": ("form", "branch"),
    "stop": ("stop reason",),
}


@dataclass(eq=False)
class Act:
    """One thing that is compared."""

    key: tuple[Any, ...]
    text: str
    index: int | None = None
    path: tuple[str, ...] = ()
    spans: list[list[int]] = field(default_factory=list)  # the first and last index of each part of its path
    batch: object = None  # shared by calls that were asked for together
    result_index: int | None = None  # of a call

    def differences(self, other: Act) -> list[str]:
        """In what it differs from another act. Acts of two kinds have nothing to compare."""
        if self.key[0] != other.key[0]:
            return []
        parts = zip_longest(_ASPECTS[self.key[0]], self.key[1:], other.key[1:])
        return [aspect for aspect, ours, theirs in parts if ours != theirs]


@dataclass
class Diff:
    """True if the Runs differ. Each row has what each Run did there, or None, and whether the two are the same.

    `changes` are the differences in what the Runs were given: the task, the models and the prompts.
    """

    rows: list[tuple[str | None, str | None, bool]]
    notes: list[str] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    _acts: list[tuple[Act | None, Act | None]] = field(default_factory=list, compare=False)  # of each row

    @property
    def first(self) -> int | None:
        """The row at which they part ways."""
        return next((n for n, (_, _, same) in enumerate(self.rows) if not same), None)

    def __bool__(self) -> bool:
        return self.first is not None or bool(self.changes)

    def __repr__(self) -> str:
        parts = [change.message for change in self.changes]
        if self.first is not None:
            left, right, _ = self.rows[self.first]
            parts.append(f"the Runs part ways at row {self.first + 1}: {left or 'nothing'} | {right or 'nothing'}")
        return "; ".join(parts) or "the Runs match"


def diff(a: Run, b: Run, contract: ContractLike | None = None, *, content: bool = False) -> Diff:
    """Compares senders, types, handoffs, tool calls, outputs and the stop reason.

    With `content` it also compares what is said, the task, and the models and prompts where both Runs have them.
    """
    if not (isinstance(a, Run) and isinstance(b, Run)):
        raise RolecallError("diff takes two Runs; see rolecall.read")
    loaded = Contract.load(contract or {})
    hidden = {"tool_call", "output"} & {*a.lacks, *b.lacks}
    typed = bool(loaded._spec.messages) or all(any(_type(event) for event in run.events) for run in (a, b))
    left, right = (Acts(run, loaded, hidden, typed, content) for run in (a, b))
    for ours, theirs in ((left, right), (right, left)):  # a dispatch is no turn beside a Run that another role opens
        if ours.opening and not theirs.opening and theirs.acts[0].key[1] != ours.opening.key[1]:
            ours.acts.remove(ours.opening)
    inputs = [Inputs(run, loaded) for run in (a, b) if content]
    true_keys, drops_tags = _make_comparable(left.acts, right.acts, inputs, loaded)
    _match_concurrent(left, right)
    rows: list[tuple[str | None, str | None, bool]] = []
    acts: list[tuple[Act | None, Act | None]] = []
    keys = [[act.key for act in side.acts] for side in (left, right)]
    same = next((n for n, (x, y) in enumerate(zip(*keys, strict=False)) if x != y), min(map(len, keys)))
    rest = SequenceMatcher(None, keys[0][same:], keys[1][same:]).get_opcodes()
    for tag, *bounds in [("equal", -same, 0, -same, 0), *rest]:
        i, j, k, m = (bound + same for bound in bounds)
        for one, other in zip_longest(left.acts[i:j], right.acts[k:m]):
            rows.append((one.text if one else None, other.text if other else None, tag == "equal"))
            acts.append((one, other))
    notes = [f"{kind.replace('_', ' ')}s were not compared: a source does not show them all" for kind in sorted(hidden)]
    pairs = (pair for row, pair in zip(rows, acts, strict=True) if row[2])
    if drops_tags or any(true_keys.get(one) != true_keys.get(other) for one, other in pairs):
        notes.append("redacted values were not compared: the Runs were not redacted under the same key")
    found = Diff(rows, notes, _acts=acts)
    if inputs:
        for side, each in enumerate(inputs):
            own = [pair[side] for pair in acts]
            each.in_rows = {act.index for act in own if act}
            if found.first is not None:
                later = (act.index for act in own[found.first :] if act and act.index is not None)
                each.parts_at = min(later, default=len(each.run.events))
        found.changes, more = compare_inputs(*inputs)
        notes += more
    return found


def _make_comparable(
    left: list[Act], right: list[Act], inputs: Sequence[Inputs], contract: Contract
) -> tuple[dict[Act | None, tuple[Any, ...]], bool]:
    """If either Run is redacted, redacts both. If their tags are then of several keys, drops those.

    If it has dropped them, returns the key that each act had, and whether the inputs had other tags too.
    """

    def key_names() -> list[set[str]]:
        sides = [[str(act.key) for act in side] for side in (left, right)]
        for texts, each in zip(sides, inputs, strict=False):
            texts += each.texts()
        return [set(map(key_name_in, _placeholders(texts))) for texts in sides]

    def change_texts(change: Callable[[str], str]) -> None:
        for act in (*left, *right):
            act.key = (act.key[0], *(change(part) if isinstance(part, str) else part for part in act.key[1:]))
        for each in inputs:
            each.change_texts(change)

    ours, theirs = key_names()
    if ours == theirs <= {""}:  # neither is, or both were by an earlier release
        return {}, False
    before: dict[Act | None, tuple[Any, ...]] = {act: act.key for act in (*left, *right)}
    change_texts(_Redactor(contract._spec.redact).text)
    if len(set.union(*key_names())) == 1:
        change_texts(partial(PLACEHOLDER.sub, lambda found: f"[redacted-{tag_of(found[0])}]"))  # it may have two kinds
        return {}, False
    given = {frozenset(_placeholders(each.texts())) for each in inputs}
    change_texts(partial(PLACEHOLDER.sub, "[redacted]"))
    return before, len(given) > 1


def _placeholders(texts: list[str]) -> set[str]:
    return {each for text in texts for each in PLACEHOLDER.findall(text)}


def _type(event: Any) -> str | None:
    return event.type or event.label if event.kind == "message" else None


class Acts:
    def __init__(self, run: Run, contract: Contract, hidden: set[str], typed: bool, content: bool) -> None:
        self.acts: list[Act] = []
        self._contract, self._typed, self._content = contract, typed, content
        self._timed = all(event.at for event in run.events)
        spans: dict[tuple[str, ...], list[int]] = {}
        calls: dict[int, Act] = {}
        batches: dict[tuple[Any, ...], object] = {}
        running: dict[tuple[Any, ...], int] = {}
        asks = any(event.kind == "model_call" for event in run.events) and "model_call" not in run.lacks
        self.opening: Act | None = None  # the coordinator's first dispatch, if that counts as a turn
        dispatched = False
        for view in contract._view_events(run):
            event, path = view.event, tuple(filter(None, (view.event.parent or "").split("/")))
            if view.kind == "step" and not event.branch and path[-1:] == (event.name,):
                spans.pop(path, None)  # a node that runs again was not running in between
            within = [spans.setdefault(path[:depth], [view.index, 0]) for depth in range(1, len(path) + 1)]
            for span in within:
                span[1] = view.index
            who, act = (view.role, path), None
            if view.kind in ("message", "model_call"):
                batches.pop(who, None)
            if view.kind == "message":
                # Where the contract makes the coordinator a role, its first dispatch is that role's opening turn.
                opens = view.dispatch and not dispatched and view.role in contract._role_names.roles
                dispatched = dispatched or view.dispatch
                act = self._message(view) if opens or not view.is_task else None
                if opens:
                    self.opening = act
            elif view.kind == "tool_call" and "tool_call" not in hidden:
                key = ("call", view.role, fold(event.tool), identity(event.arguments))
                act = calls[view.index] = Act(key, f"{view.who} calls {event.tool} {as_text(event.arguments)}")
                if who not in batches or not (asks or running.get(who)):
                    batches[who] = object()
                act.batch, running[who] = batches[who], running.get(who, 0) + 1
            elif view.kind == "tool_result" and (call := calls.pop(view.call.index, None)):
                running[who] = running.get(who, 1) - 1
                call.result_index = view.index
                call.key += (event.status, event.content if content else None)
                call.text += f": {event.status}" + (f" {event.content}" if content else "")
            elif view.kind == "output" and "output" not in hidden:
                act = Act(("output", event.form, event.branch), f"a {event.form} is produced")
            if act:
                act.index, act.path, act.spans = view.index, path, within
                self.acts.append(act)
        self.acts.append(Act(("stop", run.stop.reason), f"stop: {run.stop.reason}"))

    def _message(self, view: EventView) -> Act:
        event = view.event
        kind = (view.type if self._contract._spec.messages else _type(event)) if self._typed else None
        to = self._contract._role_names.resolve(event.recipient or "team") if event.handoff else None
        said = (identity(event.data) if event.data is not None else event.content) if self._content else None
        parts = [view.who, kind and f"[{kind}]", to and f"hands off to {event.recipient}", event.content]
        text = " ".join(filter(None, parts))
        return Act(("message", view.role, kind and fold(kind), to, said), text)

    def concurrent(self, one: Act, other: Act) -> bool:
        if one.batch is not None and one.batch is other.batch:
            return True
        depth = next((n for n, (x, y) in enumerate(zip(one.path, other.path, strict=False), 1) if x != y), None)
        if depth is None:
            return False
        (start, end), (other_start, other_end) = one.spans[depth - 1], other.spans[depth - 1]
        numbered = "#" in one.path[depth - 1] and "#" in other.path[depth - 1]
        return (start < other_end and other_start < end) or (numbered and not self._timed)


def _match_concurrent(left: Acts, right: Acts) -> None:
    """Reorders the right Run's acts towards the left's, as far as either Run shows them to be concurrent."""
    ours, theirs = left.acts, right.acts
    for n, act in enumerate(ours):
        if n >= len(theirs) or theirs[n].key == act.key:
            continue
        beside = {other.key for other in ours[n + 1 : n + _REACH] if left.concurrent(act, other)}
        for m in range(n + 1, min(len(theirs), n + _REACH)):
            if theirs[m].key == act.key and all(x.key in beside or right.concurrent(x, theirs[m]) for x in theirs[n:m]):
                theirs.insert(n, theirs.pop(m))
                break
        else:
            return
