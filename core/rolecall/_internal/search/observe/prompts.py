"""What a prompt asks for in words: JSON of some shape, or certain words."""

import json
import re
from typing import Any

from rolecall._internal.search import lexicon
from rolecall._internal.search.observe.marks import MARK

_TOKENS = re.compile(r'"(?:[^"\\\n]|\\.)*"|[{}\[\]:,\n]|[^\s{}\[\]:,"]+')
_QUOTED_NAME = re.compile(r"""["'`]([^\W\d]\w*)["'`]""")
_LISTED_NAME = re.compile(r"""^\s*(?:[-*•]|\d+[.)])\s*["'`*]*([^\W\d]\w*)["'`*]*\s*(?:[:(-].*)?$""", re.M)
_MOST_KEYS_TEXT = 1500


def shape_in(prompt: str) -> dict[str, Any] | None:
    """A JSON Schema that it quotes, or else one for its last example, or for the keys that it names."""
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
    return found or _named_keys(prompt)


def _named_keys(prompt: str) -> dict[str, Any] | None:
    """As in "Return JSON with the keys 'town' and 'days'", or a list of fields under such a line."""
    for line in re.finditer(r"[^\n.]*json[^\n]*", prompt, re.I):
        if not (lexicon.ANSWER_WITH.search(line[0]) or lexicon.KEYS.search(line[0])):
            continue
        rest = prompt[line.start() + line[0].lower().index("json") :][:_MOST_KEYS_TEXT]
        sentence = re.split(r"\.\s|\n", rest)[0]
        if names := list(_QUOTED_NAME.finditer(sentence)):
            ends = [*(each.start() for each in names[1:]), len(sentence)]
            described = {name[1]: sentence[name.end() : end] for name, end in zip(names, ends, strict=True)}
        elif (keys := lexicon.KEYS.search(sentence)) and re.search(r"\w", listed := sentence[keys.end() :]):
            parts = (re.findall(r"(\w+)\s*(\(.*\))?\W*$", each) for each in re.split(r",(?![^(]*\))| and ", listed))
            described = dict(each[0] for each in parts if each)
        else:
            block = re.split(r"\n\s*\n", rest.partition("\n")[2].strip("\n"))[0]
            described = {each[1]: each[0] for each in _LISTED_NAME.finditer(block)}
        if described:
            shape = {"type": "object", "properties": {name: _described(name, text) for name, text in described.items()}}
            is_listed = lexicon.LIST_TYPE.search(line[0][: line[0].lower().index("json") + len("json array")])
            return {"type": "array", "items": shape} if is_listed else shape
    return None


def _described(name: str, text: str) -> dict[str, Any]:
    if lexicon.LIST_TYPE.search(text):
        return {"type": "array", "items": {"type": "string"}}
    if lexicon.BOOLEAN_TYPE.search(text):
        return {"type": "boolean"}
    return {"type": "number" if lexicon.NUMBER_TYPE.search(f"{name} {text}") else "string"}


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
        if closing == "}":
            return {"type": "object", "properties": fields}
        return {"type": "array", "items": items[0] if items else {}}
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


def offered_words(prompt: str) -> list[str]:
    """Those that may be answers that it asks for: what it has in capitals or in quotes."""
    capitals = re.findall(r"\w{2,}(?: \w{2,})?", re.sub(r"\w+", _if_capitals, prompt))
    quoted = re.findall(r"""(?<!\w)["'`*“«「]([\w -]{2,24})["'`*”»」]""", prompt)
    plain = ["yes", "no"] if lexicon.YES_OR_NO.search(prompt) else []
    found = dict.fromkeys(each.strip() for each in (*capitals, *quoted, *plain))
    return [word for word in found if not all(part in lexicon.EMPHASIS for part in word.split())]


def _if_capitals(word: re.Match[str]) -> str:
    return word[0] if word[0].isupper() else "."


def spelling_in(prompt: str, word: str) -> str | None:
    """How it spells a word that the app looks for, perhaps after `.lower()`, or only by its beginning."""
    ending = "[a-z]{0,3}" if len(word) > 4 else ""
    found: list[str] = re.findall(lexicon.as_word(re.escape(word) + ending), prompt, re.I)
    return min(found, key=lambda each: (not each.isupper(), each != word), default=None)
