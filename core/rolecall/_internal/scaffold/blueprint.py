"""What the templates of `port` are given: a contract's state machine as the parts of an app, safe to put into code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from rolecall._internal.backends.script_model import ReplySpec
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.machine import Edge, Machine, Turn
from rolecall._internal.contract.model import SelectorSpec
from rolecall._internal.names import fold
from rolecall._internal.samples import kind_of, resolved
from rolecall._internal.scaffold.code import identifier, literal
from rolecall._internal.scaffold.conditions import Unwritable, expression, negated
from rolecall._internal.scaffold.first_script import schema_for
from rolecall._internal.scaffold.models import Model, ReplyModels
from rolecall._internal.scaffold.roles import Role, roles_of
from rolecall._internal.values import as_text

ACCEPT, REJECT = "accept", "reject"
_TAKEN = (
    f"{ACCEPT} {REJECT} accepted request result stop_reason turns brief id state copy json dict schema list str int"
)
_TAKEN += " bool construct validate fields model_config model_fields messages config"


@dataclass
class Route:
    test: str  # in Python; empty for the last
    to: str  # a stage's name, ACCEPT or REJECT
    unless: str = ""  # a test in Python; if it holds, the route leads to REJECT instead


@dataclass(eq=False)
class Stage:
    name: str
    role: Role
    type: str | None
    model: Model | None
    sample: str  # what the script has it say
    job: str = ""
    checks: list[tuple[str, str]] = field(default_factory=list)  # a test that fails a reply, and what it is then told
    routes: list[Route] = field(default_factory=list)
    entries: list["Stage"] = field(default_factory=list)  # those that lead to it
    file: str | None = None  # that its reply is saved in

    @property
    def targets(self) -> list[str]:
        names = [name for route in self.routes for name in (route.to, *[REJECT] * bool(route.unless))]
        return list(dict.fromkeys(names))

    @property
    def chooses(self) -> bool:
        return len(self.targets) > 1

    @property
    def output(self) -> str | None:
        """The model that the provider is to hold the reply to. Hosts that only mimic OpenAI may not."""
        return self.model.name if self.model and self.model.is_strict and self.role.is_of_openai else None


class Blueprint:
    def __init__(self, contract: Contract, machine: Machine, replies: dict[str, list[ReplySpec]]) -> None:
        self.notes, self.most_turns = list(machine.notes), machine.most_turns
        self._models = ReplyModels(self.notes)
        spoken = {
            turn.role: [
                each for key, own in replies.items() if contract._role_names.means(key, turn.role) for each in own
            ]
            for turn in machine.turns
        }
        roles, taken = roles_of(contract, spoken, self.notes), set(_TAKEN.split())
        self._stages: dict[Turn, Stage] = {}
        for turn in machine.turns:
            said = [each for each in spoken[turn.role] if each.say or each.data is not None]
            name = identifier(turn.type or turn.role, taken)
            schema = schema_for(contract, machine, turn, [each.data for each in said if isinstance(each.data, dict)])
            is_object = schema is not None and kind_of(resolved(schema, schema)) == "object"
            model = self._models.add(name, resolved(schema, schema), schema) if is_object else None
            if schema is not None and not is_object:
                self.notes.append(f"the schema of {turn.type} is no object, so the app does not check it")
            sample = (said[-1].say or as_text(said[-1].data)) if said else "Done."
            self._stages[turn] = Stage(name, roles[turn.role], turn.type, model, sample)
        self.roles, self.stages, self.models = list(roles.values()), list(self._stages.values()), self._models.all
        for turn, stage in self._stages.items():
            self._describe(turn, stage)
            stage.routes = list(self._routes(turn, stage))
        for stage in self.stages:
            stage.entries = self.leading_to(stage.name)
        self.can_reject = any(REJECT in stage.targets for stage in self.stages)
        self.counts_turns = any(edge.most_before is not None for turn in machine.turns for edge in turn.edges)
        # This goes into the framework's own limit on steps, which is only a last resort.
        self.most_steps = 2 * (self.most_turns or len(self.stages) * max(turn.most or 1 for turn in machine.turns)) + 4
        self.notes += _left_to_the_guard(contract)

    def leading_to(self, name: str) -> list[Stage]:
        return [stage for stage in self.stages if name in stage.targets]

    def _test(self, spec: SelectorSpec, stage: Stage, reply: str, text: str | None = None) -> str | None:
        try:
            return expression(spec, text or reply + ".model_dump_json()" * bool(stage.model), reply, stage.model)
        except Unwritable as part:
            self.notes.append(f"add by hand what the contract says of {stage.name} with {part}")
            return None

    def _describe(self, turn: Turn, stage: Stage) -> None:
        what, wanted = turn.type or "answer", turn.delivers
        job = [f"Write the {what}."]
        for spec in turn.demands:
            if test := self._test(spec, stage, "reply", "text"):
                job.append(f"It must {_in_words(spec)}.")
                stage.checks.append((negated(test), f"The {what} must {_in_words(spec)}."))
        for edge in turn.edges:
            if edge.when and edge.to and (words := _in_words(edge.when)):
                job.append(f"If the {edge.to.type or edge.to.role} is to come next, it must {words}.")
        if wanted and wanted.form == "table" and not stage.model:
            demand = "be a Markdown table" + (
                f" with the columns {', '.join(wanted.columns)}" if wanted.columns else ""
            )
            least = 1 if wanted.min_rows is None else wanted.min_rows
            job.append(f"It must {demand}.")
            stage.checks.append(
                (f"not is_table(text, {literal(wanted.columns or [])}, {least})", f"The {what} must {demand}.")
            )
        stage.file = f"{stage.name}.md" if wanted and wanted.form == "document" else None
        stage.job = " ".join(job)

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
    parts += [f"not {words}"] if spec.unless and (words := _in_words(spec.unless)) else []
    parts += [listed([_in_words(each) for each in spec.any_of])] if spec.any_of else []
    return ", and ".join(parts)


def _left_to_the_guard(contract: Contract) -> list[str]:
    spec = contract._spec
    about_tools = any(
        getattr(getattr(rule, key), "tool", None) for rule in spec.rules for key in ("each", "never", "count")
    )
    types = {fold(name) for name in spec.messages or ()} | {
        fold(name) for item in spec.order or () for name in item.type or ()
    }
    branches = [name for name in (spec.outputs and spec.outputs.branches) or () if fold(name) not in types]
    return [
        *["the app does not enforce the rules about tools; check them in tools.py, or run it under the guard"]
        * about_tools,
        *["approvals are asked for only under the guard"] * bool(spec.approvals),
        *(f"the branch {name} is no message type, so no edge leads to it" for name in branches),
    ]
