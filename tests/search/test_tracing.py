"""Rewritten code does what it did, and prompts and schemas give answers of the right shape."""

import jsonschema
import pytest

from rolecall._internal.samples import texts_for, value_for
from rolecall._internal.search.engine.plan import InputPoint, Reply
from rolecall._internal.search.observe import rewrite
from rolecall._internal.search.observe.loops import Loops
from rolecall._internal.search.observe.prompts import shape_in
from rolecall._internal.search.observe.tracer import Tracer
from rolecall._internal.search.observe.writer import TraceWriter

PROGRAM = """
from __future__ import annotations
import json, re
class Odd:
    def __eq__(self, other): return "no bool"
    def __getitem__(self, key): return key
class Child(dict):
    __hidden: dict[str, int] = {"a": 1}
    def get(self, key: list[str]) -> dict[str, int]:
        return super().get(key, self.__hidden["a"])
def numbers():
    yield from (n for n in range(9) if 1 < n < 7 and n not in (3,))
once = iter("abc")
try:
    {}["gone"]
except KeyError as error:
    lost = error.args
while (word := next(once)) != "b":
    continue
match json.loads('["x", 2]'):
    case ["x", count]: pass
history = []
history.append(*[eval('count + 1')])
history.append((lambda inner: eval('inner'))(5))
result = [history, Odd() == 1, Odd()[1:2], Odd()[1, 2], Child().get("b"), list(numbers()), "c" in once, lost, word, count,
          Child.get.__annotations__, f"{'a,b'.split(',')[0]!r}", int("11", base=2), bool(re.match("a", string="a")), b"a".find(b"a")]
"""


def test_rewritten_code_gives_the_same():
    writer = TraceWriter()
    writer.answered(InputPoint("model", "a"), 0, Reply.of(say="b"), "a")
    plain, traced = {}, {"__rolecall__": Tracer(writer, Loops(), lambda: None)}
    exec(PROGRAM, plain)
    exec(rewrite._compiled_text(PROGRAM, "app.py", 0), traced)
    assert traced["result"] == plain["result"] and writer.trace.comparisons


@pytest.mark.parametrize(
    ("prompt", "value"),
    [
        (
            'Reply in JSON: {"ok": true/false, "mark": <0-10>, "tags": ["..."]}',
            {"ok": True, "mark": 1, "tags": ["text"]},
        ),
        ('JSON only:\n[{"who": "a name",\n "how": {"why": string}}]', [{"who": "text", "how": {"why": "text"}}]),
        (
            'JSON like {"foo": 1} for this schema: {"properties": {"n": {"type": "integer"}}, "required": ["n"]}',
            {"n": 1},
        ),
        ("Return only JSON with the keys 'town' and 'days' (a number).", {"town": "text", "days": 1}),
        (
            "Answer in JSON with the fields title, tags (a list) and done (bool).",
            {"title": "text", "tags": ["text"], "done": True},
        ),
        (
            "Return a JSON array of objects with:\n- name: who\n- score (0-10)\n\n- Be brief.",
            [{"name": "text", "score": 1}],
        ),
        ("Review this JSON file.", None),
        ('Sum up this order: {"id": 7}', None),
    ],
)
def test_a_prompt_gives_the_shape_of_its_answer(prompt, value):
    shape = shape_in(prompt)
    assert (shape and value_for(shape)) == value


def test_a_made_up_value_fits_its_schema():
    node = {"type": "object", "properties": {"below": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}
    properties = {
        "share": {"type": "number", "minimum": 0, "maximum": 1},
        "code": {"type": "string", "pattern": "^[A-Z]{2}-\\d+$"},
        "maybe": {"anyOf": [{"type": "null"}, {"type": "integer", "exclusiveMinimum": 50}]},
        "few": {"type": "array", "items": {"type": "string", "maxLength": 2}, "minItems": 3},
        "tree": {"$ref": "#/$defs/node"},
    }
    schema = {"properties": properties, "$defs": {"node": node}}
    value = value_for(schema, number=7, whole=True)
    assert value.keys() == properties.keys() and value["maybe"] == 51
    jsonschema.validate(value, schema)


def test_a_pattern_gives_a_match_for_each_alternative():
    assert texts_for(r"Verdict:\s*(GO|STOP)") == ["Verdict: GO", "Verdict: STOP"]
