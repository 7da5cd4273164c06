"""The description of an app: what a snapshot holds. It has no marks, and nothing that varies between runs."""

import inspect
from collections import Counter
from collections.abc import Iterable
from typing import Any

from pydantic import Field

from rolecall._internal.document import Strict, Text
from rolecall._internal.names import fold
from rolecall._internal.search.describe.course import Course, is_called_by_code
from rolecall._internal.search.describe.long_replies import cuts_in
from rolecall._internal.search.describe.schemas import plain_schema
from rolecall._internal.search.describe.survey import Survey
from rolecall._internal.search.describe.templates import Prompt, Template, Templates, sentences_of, text_of
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.marks import MARK, without_samples
from rolecall._internal.search.observe.trace import OfferedTool, RecordedReply
from rolecall._internal.secrets.printing import hide

FORMAT = 1
END = "(end)"  # among those who come next


class ToolEntry(Strict):
    description: Text = ""
    parameters: dict[str, Any] = Field(default_factory=dict)
    optional: list[Text] = Field(default_factory=list)
    defaults: dict[str, Any] = Field(default_factory=dict)


class RoleEntry(Strict):
    model: Text | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    instructions: Text = ""
    prompts: list[Text] = Field(default_factory=list)  # all else that the app says to it
    gets: list[Text] = Field(default_factory=list)
    cut_at: dict[str, int] = Field(default_factory=dict)  # whose text -> about how many characters of it
    tools: dict[str, ToolEntry] = Field(default_factory=dict)
    hands_off_to: list[Text] = Field(default_factory=list)
    answer: Any = None  # the schema of structured output
    next: list[Text] = Field(default_factory=list)
    result: list[Text] = Field(default_factory=list)  # whose text the app may deliver, if it ends after this role
    # What it says -> what follows -> in which cases.
    gates: dict[str, dict[str, list[Text]]] = Field(default_factory=dict)
    limits: dict[str, int | str] = Field(default_factory=dict)


class Description(Strict):
    snapshot: int
    framework: Text | None = None
    task: Text | None = None
    first: list[Text] = Field(default_factory=list)
    limits: dict[str, int | str] = Field(default_factory=dict)
    conditions: list[Text] = Field(default_factory=list)  # the source of those that tries do not explain
    roles: dict[str, RoleEntry]
    never_reached: dict[str, list[Text]] = Field(default_factory=dict)

    def as_data(self) -> dict[str, Any]:
        data = self.model_dump(exclude_defaults=True)
        for name, role in self.roles.items():
            data["roles"][name].setdefault("gets", role.gets)
        return data


def describe(found: Survey) -> Description:
    templates, single = Templates(found.corpus, [found.task]), [Course.of(each) for each in found.single_tries]
    names = list(dict.fromkeys(turn.point.name for each in found.tries for turn in Course.of(each).turns))
    roles = {name: _role(name, names, found, templates) for name in names}
    missed = {part: found.coverage.missed(part) for part in ("roles", "tools", "routes")}
    description = Description.model_construct(
        snapshot=FORMAT,
        framework=found.framework,
        task=found.task,
        first=_in_order((course.turns[0].point.name for course in single if course.turns), names),
        limits=_turn_limit(single, None),
        conditions=list(dict.fromkeys(each.source for each in found.conditions.unexplained)),
        roles=roles,
        never_reached={part: own for part, own in missed.items() if own},
    )
    return Description.model_validate(_without_secrets(description.as_data()))


def _without_secrets(value: Any) -> Any:
    """Their placeholders have no tag, which would differ between machines."""
    if isinstance(value, dict):
        return {hide(key): _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    return hide(value) if isinstance(value, str) else value


def _role(name: str, names: list[str], found: Survey, templates: Templates) -> RoleEntry:
    turns = [(turn, each) for each in found.tries for turn in Course.of(each).turns if turn.point.name == name]
    single = [Course.of(each) for each in found.single_tries]
    role = RoleEntry(next=_in_order(_following(name, single), [*names, END]), limits=_turn_limit(single, name))
    last = [course for course in single if course.turns and course.turns[-1].point.name == name]
    role.result = _in_order((role for course in last for role in course.result), names)
    for gate in (*found.gates, *found.sizes):
        if gate.point.name == name and (outcomes := gate.outcomes()):
            role.gates.setdefault(gate.name, {without_samples(then): cases for then, cases in outcomes.items()})
    prompts = [(turn, templates.as_sent(turn, each), each) for turn, each in turns if turn.sent]
    if not prompts:  # a person
        return role
    first, prompt, _ = prompts[0]
    assert first.sent
    role.model, role.settings, role.instructions = first.sent.model, first.sent.settings, text_of(prompt.instructions)
    role.prompts = _other_prompts([prompt for _, prompt, _ in prompts], names)
    given = (source for turn, prompt, each in prompts for source in sources_of(turn, prompt, each))
    role.gets = _in_order((name for name, _ in given), ["user", *names])
    role.tools = {tool: tool_entry(own) for turn, _ in turns if turn.sent for tool, own in turn.sent.tools.items()}
    questions = [each.trace.questions[turn.point] for turn, each in turns]
    role.hands_off_to = list(dict.fromkeys(one.text for q in questions for one in q.actions if one.kind == "handoff"))
    role.answer = next((plain_schema(question.shape) for question in questions if question.shape), None)
    if "turns" in role.limits:
        singles = set(found.single_tries)
        role.limits["texts"] = max(len(sources_of(*one)) for one in prompts if one[2] in singles or one is prompts[0])
    for each in found.long_tries:
        for turn in Course.of(each).turns:
            if turn.point.name == name:
                role.cut_at |= cuts_in(turn, each)
    if name in found.tool_loops:
        role.limits["tool_rounds"] = found.tool_rounds(name) or "none"
    return role


def tool_entry(tool: OfferedTool) -> ToolEntry:
    schema = plain_schema(tool.parameters)
    schema = schema if isinstance(schema, dict) else {}
    description = inspect.cleandoc(tool.description).strip()
    given = (tool.parameters or {}).get("properties", {})
    defaults = {
        name: each["default"]
        for name, each in given.items()
        if isinstance(each, dict) and each.get("default") is not None
    }
    fields, optional = schema.get("fields", {}), schema.get("optional", [])
    return ToolEntry(description=description, parameters=fields, optional=optional, defaults=defaults)


def sources_of(turn: RecordedReply, prompt: Prompt, each: Try) -> set[tuple[str, str]]:
    """Whose texts a request has, each with its mark or, if it has none, itself.

    What a role's own calls and their results say is a part of its turn, and frameworks keep that differently.
    """
    trace, held = each.trace, turn.request.sources & each.flows.marked if turn.request else 0

    def is_passed_on(answer: RecordedReply) -> bool:
        if answer.point.kind == "tool":
            return is_called_by_code(answer.point, each)
        return answer.point.kind != "input" and answer.reply.kind in ("say", "json")

    found = {("user", "") for slot in prompt.slots if slot.answer is None}
    for answer in filter(is_passed_on, trace.replies):
        marked = each.flows.listed(answer.sources & held)
        found |= {(answer.point.name, mark) for source in marked for mark in MARK.findall(source.text)}
    for slot in prompt.slots:
        if slot.answer and is_passed_on(slot.answer) and not slot.answer.sources & each.flows.marked:
            found.add((slot.name, slot.answer.reply.text))
    return found


def _other_prompts(prompts: list[Prompt], names: list[str]) -> list[str]:
    """Each that has words of the app's that no earlier one has, or the same words with more in their slots."""
    folded = {fold(name) for name in (*names, "user")}
    known = set(sentences_of([prompts[0].instructions], lambda text: fold(text) in folded))
    found: dict[frozenset[str], Template] = {}
    for template in (template for prompt in prompts for template in prompt.templates):
        sentences = frozenset(sentences_of([template], lambda text: fold(text) in folded))
        if not sentences <= known or (sentences in found and _slot_count(template) > _slot_count(found[sentences])):
            known |= sentences
            found[sentences] = template
    return [text_of(template) for template in found.values()]


def _slot_count(template: Template) -> int:
    return len({str(piece) for piece in template if not isinstance(piece, str)})


def _following(name: str, courses: list[Course]) -> Iterable[str]:
    for course in courses:
        speakers = [turn.point.name for turn in course.turns]
        last = [] if course.ending in ("endless", "cut", "error") else [END]
        yield from (after for speaker, after in zip(speakers, [*speakers[1:], *last], strict=False) if speaker == name)


def _turn_limit(courses: list[Course], role: str | None) -> dict[str, int | str]:
    """Of one role, or of all. It is empty where there is no loop."""
    counts = [(Counter(turn.point.name for turn in course.turns), course.ending) for course in courses]
    looping = [(count, ending) for count, ending in counts if max(count.values(), default=0) > 1]
    looping = [(count, ending) for count, ending in looping if role is None or count[role] > 1]
    if not looping:
        return {}
    endings = {ending for _, ending in looping}
    if not endings & {"endless", "cut"}:
        return {"turns": max(count[role] if role else count.total() for count, _ in looping)}
    if role is None:
        return {"turns": "none" if "endless" in endings else "too many to try"}
    return {}


def _in_order(names: Iterable[str], order: list[str]) -> list[str]:
    found = set(names)
    return [*(name for name in dict.fromkeys(order) if name in found), *sorted(found - set(order))]
