"""What a stage is given, as code: the app's own words, with the state's texts in the slots."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rolecall._internal.names import fold
from rolecall._internal.scaffold.blueprint import Code, Text
from rolecall._internal.scaffold.from_app.stages import SeenStage, SeenTurn
from rolecall._internal.scaffold.tool_source import without_secrets
from rolecall._internal.search.describe.templates import VARYING, Prompt, Slot, Template, sentences_of, text_of


class StagePrompt(NamedTuple):
    instructions: Text
    prompt: Text
    sees_chat: bool
    todos: list[str]


def prompt_of(stage: SeenStage, is_in_chat: bool) -> StagePrompt:
    turns = [(turn, turn.prompt) for turn in stage.turns if turn.prompt]
    sees_chat = _sees_chat(turns, is_in_chat)
    turn, prompt = max(turns, key=lambda pair: _fullness(*pair))  # the first, and so the simplest, of the fullest
    todos: list[str] = []
    messages: Iterable[Template] = prompt.messages
    if sees_chat:
        names = {"user", *(fold(each.stage.role) for one, _ in turns for each in one.path.turns)}
        worded = (each for each in messages if sentences_of([each], lambda text: fold(text) in names))
        messages = [tuple(piece for piece in each if isinstance(piece, str)) for each in worded]
    joined = [piece for number, each in enumerate(messages) for piece in (*(["\n\n"] if number else []), *each)]
    instructions, text = (list(_text(each, turn, todos)) for each in (prompt.instructions, tuple(joined)))
    return StagePrompt(instructions, text, sees_chat, list(dict.fromkeys(todos)))


def _sources(turn: SeenTurn, prompt: Prompt) -> Counter[SeenStage]:
    """How many replies of each stage it has."""
    answers = {slot.answer.at: turn.path.stage_of(slot.answer) for slot in prompt.slots if slot.answer}
    return Counter(filter(None, answers.values()))


def _fullness(turn: SeenTurn, prompt: Prompt) -> tuple[int, ...]:
    sources = _sources(turn, prompt)
    has_results = any(slot.answer and slot.answer.point.kind == "tool" for slot in prompt.slots)
    return -has_results, len({stage.role for stage in sources}), -sources.total()


def _sees_chat(turns: list[tuple[SeenTurn, Prompt]], is_in_chat: bool) -> bool:
    """It always gets the task and every earlier reply, either as messages or as a transcript that grows."""
    has_messages = has_grown = False
    for turn, prompt in turns:
        earlier = [
            each.last for each in turn.path.turns if each.last.at < turn.first.at and each.last.reply.text.strip()
        ]
        given = {slot.answer.reply.text for slot in prompt.slots if slot.answer}
        has_task = any(slot.name == "user" for slot in prompt.slots)
        if not (has_task and all(each.reply.text in given for each in earlier)):
            return False
        has_messages |= bool(earlier) and len(prompt.messages) > len(earlier)
        has_grown |= max(_sources(turn, prompt).values(), default=0) > 1
    return is_in_chat or has_messages or has_grown


def _text(template: Template, turn: SeenTurn, todos: list[str]) -> Iterator[str | Code]:
    for piece in template:
        if isinstance(piece, Slot):
            yield _slot(piece, turn, todos)
            continue
        if VARYING in piece:
            todos.append(f"the prompt has an id or a time that the app makes anew in each run, at {VARYING}")
        if (hidden := without_secrets(piece)) != piece:
            todos.append("the prompt has a secret, which was not copied")
        yield hidden


def _slot(slot: Slot, turn: SeenTurn, todos: list[str]) -> str | Code:
    if slot.answer is None or (slot.name == "user" and slot.answer.at < turn.path.turns[0].first.at):
        return Code("state.request")
    if (source := turn.path.stage_of(slot.answer)) is None:
        whose = "what the user types" if slot.name == "user" else f"the result of {slot.name}"
        todos.append(f"the prompt has {whose} at <{slot.name}>, which the app's own code gets")
        return f"<{slot.name}>"
    seen = [_sources(each, each.prompt) for each in turn.stage.turns if each.prompt]
    # A first draft and a revision are two stages, of which a prompt has whichever came last.
    alike = list(dict.fromkeys(stage for sources in seen for stage in sources if stage.role == source.role))
    if any(sum(stage in sources for stage in alike) > 1 for sources in seen):
        alike = [source]
    path = slot.path
    if (code := source.field_code(path)) is None:
        path = path[: next(n for n in range(len(path)) if source.field_code(path[: n + 1]) is None)]
        todos.append(f"the app puts the items of {'.'.join(map(str, path))} into this prompt in a way of its own")
    code = code if code is not None else source.field_code(path) or ""
    if source.model and not code:
        code = ".model_dump_json()"
    if any(sources[source] > 1 for sources in seen):
        replies = f"str(each{code}) for each in state.{source.name}" if code else f"state.{source.name}"
        return Code(f'"\\n\\n".join({replies})')
    if all(any(stage in sources for stage in alike) for sources in seen):
        return latest_of(alike, code, None)
    without = (
        each.prompt for each in turn.stage.turns if each.prompt and not _sources(each, each.prompt).keys() & alike
    )
    is_none = any("None" in text_of(template) for prompt in without for template in prompt.templates)
    return latest_of(alike, code, "None" if is_none else '""')


def latest_of(stages: list[SeenStage], code: str, otherwise: str | None) -> Code:
    """`otherwise` is what stands there before the first reply, if the stage can come that early."""
    replies = " or ".join(f"state.{stage.name}" for stage in reversed(stages))
    if not code and otherwise == '""':
        return Code(f"latest({replies})")
    last = f"({replies})[-1]{code}" if len(stages) > 1 else f"{replies}[-1]{code}"
    return Code(f"({last} if {replies} else {otherwise})" if otherwise else last)
