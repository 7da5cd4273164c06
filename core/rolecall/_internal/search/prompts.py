"""What a prompt asks for in words: JSON of some shape, or certain words."""

import json
import re
from typing import Any

from rolecall._internal.search.marks import MARK

VERDICT_FIELD = re.compile(r"(is_?|was_?)?(approved?|accept(ed|able)?|pass(ed|es)?|valid|safe|allowed|compliant)", re.I)
_TOKENS = re.compile(r'"(?:[^"\\\n]|\\.)*"|[{}\[\]:,\n]|[^\s{}\[\]:,"]+')
_NOT_ANSWERS = {
    "JSON",
    "IMPORTANT",
    "MUST",
    "ONLY",
    "NOTE",
    "NEVER",
    "ALWAYS",
    "NOT",
    "THE",
    "AND",
    "USE",
    "URL",
    "API",
}
_NOT_ANSWERS |= {"EXACTLY", "VERY", "BEST", "CRITICAL", "ALL", "ONE", "LLM", "AI", "OR", "DO", "IF", "ANY", "RULES"}


def shape_in(prompt: str) -> dict[str, Any] | None:
    """A JSON Schema that it quotes, or else one for its last example."""
    if "json" not in prompt.lower():
        return None
    found, end = None, 0
    for opening in list(re.finditer(r'\{\s*"[\w$ -]+"\s*:', prompt))[:200]:
        if opening.start() < end:
            continue
        text = _balanced(prompt[opening.start() : opening.start() + 20_000])
        end = opening.start() + len(text)
        is_listed = prompt[: opening.start()].rstrip().endswith("[")
        if text and not MARK.search(text):  # or else it is an earlier reply
            shape = _quoted_schema(text) or _example(_TOKENS.findall(text)[::-1])
            if shape and not (found and "required" in found and "required" not in shape):
                found = {"type": "array", "items": shape} if is_listed else shape
    return found


def _balanced(text: str) -> str:
    depth = 0
    for token in _TOKENS.finditer(text):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return text[: token.end()]
    return ""


def _quoted_schema(text: str) -> dict[str, Any] | None:
    try:
        data = json.loads(text)
    except ValueError:
        return None
    data = data.get("json_schema", {}).get("schema", data) if isinstance(data.get("json_schema"), dict) else data
    return data if isinstance(data.get("properties"), dict) else None


def _example(tokens: list[str]) -> dict[str, Any]:
    """Takes one value off the end of the list. Examples are seldom valid JSON: `"score": <0-10>`."""
    while tokens and tokens[-1] == "\n":
        tokens.pop()
    if tokens and tokens[-1] in ("{", "["):
        closing, fields, items = "}" if tokens.pop() == "{" else "]", {}, []
        while tokens and tokens[-1] != closing:
            if closing == "]" and tokens[-1] not in (",", "\n", "}"):
                items.append(_example(tokens))
            elif (token := tokens.pop()).startswith('"') and tokens and tokens[-1] == ":":
                tokens.pop()
                fields[token.strip('"')] = _example(tokens)
        del tokens[-1:]
        return (
            {"type": "object", "properties": fields} if closing == "}" else {"type": "array", "items": [*items, {}][0]}
        )
    words = []
    while tokens and tokens[-1] not in (",", "\n", "}", "]"):
        words.append(tokens.pop())
    return _scalar(" ".join(words))


def _scalar(text: str) -> dict[str, Any]:
    options = [each.strip(" \"'<>") for each in re.split(r"\||/| or ", text)]
    if re.match(r"\W*(true|false|bool)", text, re.I):
        return {"type": "boolean"}
    if re.match(r"[<(]?(-?\d|number|int|float)", text, re.I):
        return {"type": "number", **({"maximum": 1} if re.search(r"\b0\.\d", text) else {})}
    if len(options) > 1 and all(re.fullmatch(r"[\w-]+( [\w-]+)?", each) for each in options):
        return {"type": "string", "examples": options}
    return {"type": "string"}


def capital_words(prompt: str) -> list[str]:
    """Those that may be answers that it asks for."""
    found = re.findall(r"\b[A-Z][A-Z_]+(?: [A-Z][A-Z_]+)?\b", prompt)
    return [word for word in dict.fromkeys(found) if not set(word.split()) <= _NOT_ANSWERS]


def spelling_in(prompt: str, word: str) -> str | None:
    """How it spells a word that the app looks for, perhaps after `.lower()`, or only by its beginning."""
    found = re.findall(rf"(?<![^\W_]){re.escape(word)}{'[a-z]{0,3}' * (len(word) > 4)}(?![^\W_])", prompt, re.I)
    return min(found, key=lambda each: (each != word, not each.isupper()), default=None)
