"""The page of `compare`: each difference, with what both apps did or gave side by side."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rolecall._internal.files import StrPath
from rolecall._internal.report.differences import ShownDifference, summary_line
from rolecall._internal.report.html.encoder import Data, Encoder, made_up_script
from rolecall._internal.report.html.page import write_page
from rolecall._internal.search.compare.behaviour import readable
from rolecall._internal.search.compare.comparison import Comparison
from rolecall._internal.search.compare.pairs import Pair
from rolecall._internal.search.describe.course import ENDING_WORDS, Step
from rolecall._internal.search.describe.description import tool_entry
from rolecall._internal.search.describe.schemas import plain_schema
from rolecall._internal.search.describe.templates import Templates, split_sentences, text_of
from rolecall._internal.search.engine.scripts import script_for_both
from rolecall._internal.search.observe.trace import RecordedReply


def write_comparison(path: StrPath, found: Comparison, differences: Sequence[ShownDifference]) -> None:
    encoder = Encoder(())
    sides = [
        {
            "name": each.name,
            "framework": each.framework or "no framework",
            "reach": list(_reach(each.coverage.summary())),
        }
        for each in found.sides.surveys
    ]
    about = {
        "command": "compare",
        "subject": " against ".join(found.sides.names),
        "outcome": summary_line(found),
        "isComplete": found.is_complete,
        "sides": sides,
        "notes": found.notes,
    }
    items = [_item(each, encoder) for each in differences]
    if fullest := max((pair for pair in found.pairs if not pair.parting), key=_fullness, default=None):
        listing = {"status": "try", "name": "A try in which both take the same course"}
        items.append(encoder.item(listing, {"course": list(_course(fullest))}))
    write_page(path, "compare", encoder, about, items)


def _fullness(pair: Pair) -> tuple[int, ...]:
    return pair.courses[0].ending == "done", len({step.name for step in pair.steps[0]}), -len(pair.steps[0])


def _reach(summary: dict[str, dict[str, list[str]]]) -> Iterator[Data]:
    return ({"part": part, **names} for part, names in summary.items() if any(names.values()))


def _item(shown: ShownDifference, encoder: Encoder) -> str:
    finding, difference, pair = shown.finding, shown.difference, shown.difference.pair
    listing = {
        "status": "differ",
        "name": finding.message,
        "code": finding.code,
        "ids": [("id", finding.id), ("kind", finding.code), *(("role", role) for role in difference.roles)],
        "where": finding.where,
    }
    content: Data = {"id": finding.id, "fix": finding.fix}
    if difference.turns:
        return encoder.item(listing, content | {"given": list(_given(pair, difference.turns)), "role": finding.role})
    content["course"] = list(_course(pair))
    if shown.script:
        text = made_up_script(script_for_both(*pair.tries))
        command = "\n".join(shown.commands)
        content["script"] = {"path": shown.script, "text": text, "command": command, "saved": shown.is_saved}
    return encoder.item(listing, content)


def _course(pair: Pair) -> Iterator[Data]:
    """A row for each step, and the ending as the last of each side."""
    columns = [
        [*map(_step, steps), {"what": ENDING_WORDS[course.ending]}]
        for steps, course in zip(pair.steps, pair.courses, strict=True)
    ]
    parts_at = len(pair.parting.common) if pair.parting else None
    for number, cells in enumerate(zip_longest(*columns, fillvalue={})):
        yield {"cells": cells, "parts": number == parts_at}


def _step(step: Step) -> Data:
    return {"what": readable(step.words), "said": step.answer and readable(step.answer.reply.text)}


def _given(pair: Pair, turns: tuple[RecordedReply, RecordedReply]) -> Iterator[Data]:
    """A row for each part of the two requests. A sentence that the other lacks is marked."""
    parts = []
    for found, each, turn in zip(pair.sides.surveys, pair.tries, turns, strict=True):
        assert turn.sent
        prompt = Templates(found.corpus, [found.task]).own(turn, each)
        settings = (f"{name}: {value}" for name, value in turn.sent.settings.items())
        tools = (
            f"{name}: {json.dumps(tool_entry(tool).model_dump(exclude_defaults=True), ensure_ascii=False)}"
            for name, tool in turn.sent.tools.items()
        )
        shape = each.trace.questions[turn.point].shape
        parts.append(
            {
                "model": [turn.sent.model or "none", *settings],
                "task": split_sentences(found.task or ""),
                "prompt": [line for template in prompt.templates for line in split_sentences(text_of(template))],
                "tools": list(tools),
                "answer": [json.dumps(plain_schema(shape), ensure_ascii=False)] if shape else [],
            }
        )
    old, new = parts
    for name in (name for name in old if old[name] or new[name]):
        cells = [
            [{"text": line, "marked": line not in other[name]} for line in own[name]]
            for own, other in ((old, new), (new, old))
        ]
        yield {"name": name, "cells": cells}
