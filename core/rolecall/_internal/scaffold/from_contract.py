"""The blueprint of a contract's state machine."""

from collections.abc import Iterator, Sequence
from typing import Any

from rolecall._internal.backends.script_model import ReplySpec
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.machine import Edge, Machine, Turn
from rolecall._internal.contract.model import SelectorSpec
from rolecall._internal.contract.turn_reply import MOST_ATTEMPTS, is_object, schema_for
from rolecall._internal.names import fold
from rolecall._internal.runner.reference import replies_of
from rolecall._internal.samples import resolved
from rolecall._internal.scaffold.blueprint import ACCEPT, RESERVED, Blueprint, Check, Code, Route, Stage
from rolecall._internal.scaffold.code import identifier, literal
from rolecall._internal.scaffold.conditions import Unwritable, expression, negated
from rolecall._internal.scaffold.models import ReplyModels
from rolecall._internal.scaffold.roles import is_of_openai, roles_of
from rolecall._internal.values import as_text


def blueprint_of(contract: Contract, machine: Machine, replies: dict[str, list[ReplySpec]]) -> Blueprint:
    """The script's replies show the tools' parameters, and fields that no schema names."""
    return _Builder(contract, machine, replies).blueprint()


class _Builder:
    def __init__(self, contract: Contract, machine: Machine, replies: dict[str, list[ReplySpec]]) -> None:
        self._contract, self._machine = contract, machine
        self.notes, self.most_turns = list(machine.notes), machine.most_turns
        self._models = ReplyModels(self.notes)
        spoken = {turn.role: replies_of(contract, replies, turn.role) for turn in machine.turns}
        roles, taken = roles_of(contract, spoken, self.notes), set(RESERVED)
        self._stages: dict[Turn, Stage] = {}
        for turn in machine.turns:
            name, role = identifier(turn.type or turn.role, taken), roles[turn.role]
            samples = [each.data for each in spoken[turn.role] if isinstance(each.data, dict)]
            schema = schema_for(contract, machine, turn, samples)
            model = self._models.add(name, resolved(schema, schema), schema) if is_object(schema) else None
            if schema is not None and model is None:
                self.notes.append(f"the schema of {turn.type} is no object, so the app does not check it")
            # Hosts that only mimic OpenAI may not hold a reply to its schema.
            is_sent = bool(model and model.is_strict and is_of_openai(role.model))
            self._stages[turn] = Stage(name, role, [], model=model, sees_chat=True, sends_model=is_sent, type=turn.type)
            if contract._role_names.resolve("flow") == contract._role_names.resolve(turn.role):
                said = [each.typed for each in spoken[turn.role] if each.say or each.data is not None]
                self._stages[turn].coordinator_says = said[-1] if said else "Done."

    def blueprint(self) -> Blueprint:
        turns = self._machine.turns
        for turn, stage in self._stages.items():
            self._describe(turn, stage)
            stage.routes = list(self._routes(turn, stage))
        counts_turns = any(edge.most_before is not None for turn in turns for edge in turn.edges)
        return Blueprint(
            list(self._stages.values()),
            "Describe the task here.",
            [Code("state.result")],
            self._models.all,
            notes=[*self.notes, *_left_to_the_guard(self._contract)],
            most_steps=(self.most_turns or 0) + len(turns) * (1 + sum(turn.most or 0 for turn in turns)),
            constants={"MAX_TURNS": self.most_turns} if counts_turns and self.most_turns is not None else {},
            most_attempts=MOST_ATTEMPTS,
            has_fallback=True,
        )

    def _test(self, spec: SelectorSpec, stage: Stage, reply: str, text: str | None = None) -> str | None:
        text = text or (f"{reply}.model_dump_json()" if stage.model else reply)
        try:
            return expression(spec, text, reply, stage.model)
        except Unwritable as part:
            self.notes.append(f"add by hand what the contract says of {stage.name} with {part}")
            return None

    def _describe(self, turn: Turn, stage: Stage) -> None:
        what, wanted = turn.type or "answer", turn.delivers
        job = [f"Write the {what}."]
        for spec in turn.demands:
            if test := self._test(spec, stage, "reply", "text"):
                job.append(f"It must {_in_words(spec)}.")
                stage.checks.append(Check(negated(test), f"The {what} must {_in_words(spec)}."))
        for edge in turn.edges:
            if edge.when and edge.to and (words := _in_words(edge.when)):
                job.append(f"If the {edge.to.type or edge.to.role} is to come next, it must {words}.")
        if wanted and wanted.form == "table" and not stage.model:
            demand = "be a Markdown table"
            if wanted.columns:
                demand += f" with the columns {', '.join(wanted.columns)}"
            least = 1 if wanted.min_rows is None else wanted.min_rows
            job.append(f"It must {demand}.")
            stage.checks.append(
                Check(f"not is_table(text, {literal(wanted.columns or [])}, {least})", f"The {what} must {demand}.")
            )
        stage.file = f"{stage.name}.md" if wanted and wanted.form == "document" else None
        stage.prompt = [" ".join(job)]
        if stage.model and not stage.sends_model:
            schema = Code(f"{stage.model.name}.model_json_schema()")
            stage.prompt += [" Answer only with JSON, in no code fence, that fits this schema: ", schema]

    def _routes(self, turn: Turn, stage: Stage) -> Iterator[Route]:
        for edge in turn.edges:
            test = self._test(edge.when, stage, f"state.{stage.name}[-1]") if edge.when else ""
            if test is not None:
                yield Route(test, self._stages[edge.to].name if edge.to else ACCEPT, " or ".join(self._limits(edge)))
            if test == "":
                return

    def _limits(self, edge: Edge) -> Iterator[str]:
        """As `Machine.after` has them."""
        if (target := edge.to) is None:
            return
        if target.most is not None and (edge.is_back or target.most == 0 or _is_on_loop(edge)):
            yield f"len(state.{self._stages[target].name}) >= {target.most}"
        if edge.most_before is not None and self.most_turns is not None:
            yield f"state.turns + {self.most_turns - edge.most_before} > MAX_TURNS"
        for source, when in target.vetoes:
            stage = self._stages[source]
            if (test := self._test(when, stage, "each")) is not None:
                yield f"any({test} for each in state.{stage.name})" if test else f"state.{stage.name}"


def _is_on_loop(edge: Edge) -> bool:
    """Whether it can be taken when its target has had a turn."""
    seen, waiting = set[Turn](), [edge.to]
    while waiting:
        if (turn := waiting.pop()) and turn not in seen:
            seen.add(turn)
            waiting += [each.to for each in turn.edges]
    return any(edge in turn.edges for turn in seen)


def _in_words(spec: SelectorSpec) -> str:
    def listed(options: Sequence[Any]) -> str:
        return " or ".join(map(as_text, options))

    parts = [f"contain {listed(spec.contains)}"] if spec.contains else []
    parts += [f"match the pattern {listed(spec.matches)}"] if spec.matches else []
    parts += [f"have {path.removeprefix('data.')} {as_text(wanted)}" for path, wanted in (spec.where or {}).items()]
    if spec.unless and (words := _in_words(spec.unless)):
        parts.append(f"not {words}")
    if spec.any_of:
        parts.append(listed([_in_words(each) for each in spec.any_of]))
    return ", and ".join(parts)


def _left_to_the_guard(contract: Contract) -> list[str]:
    spec = contract._spec
    about_tools = any(
        getattr(getattr(rule, key), "tool", None) for rule in spec.rules for key in ("each", "never", "count")
    )
    types = {fold(name) for name in spec.messages or ()}
    types |= {fold(name) for item in spec.order or () for name in item.type or ()}
    branches = [name for name in (spec.outputs and spec.outputs.branches) or () if fold(name) not in types]
    notes = []
    if about_tools:
        notes.append(
            "the app does not enforce the rules about tools; check them in tools.py, or run it under the guard"
        )
    for path in (path for rule in spec.rules for path in rule.state or () if path != "accepted"):
        notes.append(f"a rule reads {path} in the state, which the app does not set")
    if spec.approvals:
        notes.append("approvals are asked for only under the guard")
    return [*notes, *(f"the branch {name} is no message type, so no edge leads to it" for name in branches)]
