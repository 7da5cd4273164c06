"""Gives a function the name, the parameters and the docstring from which a framework makes the offered schema."""

import ast
import keyword
import re
import textwrap
from typing import Any, NamedTuple

from rolecall._internal.scaffold.code import PYTHON_TYPES, identifier, literal
from rolecall._internal.scaffold.layout import WIDTH
from rolecall._internal.scaffold.tool_source.syntax import (
    CannotCopy,
    Edit,
    Function,
    dotted,
    edited,
    names_in,
    parameters_of,
    text_of,
)
from rolecall._internal.secrets.printing import hide

TYPING_NAMES = ("Annotated", "Any", "Literal")
# Generated code uses these names.
RESERVED = {*TYPING_NAMES, *PYTHON_TYPES.values(), "list", "dict", "os", "NotImplementedError"}


class OfferedTool(NamedTuple):
    """A tool as the model was offered it."""

    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema

    @property
    def properties(self) -> dict[str, dict[str, Any]]:
        given = self.parameters.get("properties") or {}
        return {name: schema if isinstance(schema, dict) else {} for name, schema in given.items()}

    def is_described_by(self, docstring: str | None) -> bool:
        return docstring is not None and " ".join(docstring.split()).startswith(" ".join(self.description.split()))


def python_name(name: str, taken: set[str]) -> str:
    if name.isascii() and name.isidentifier() and not (keyword.iskeyword(name) or name in taken or name[:2] == "__"):
        taken.add(name)
        return name
    return identifier(name, taken)


def docstring(text: str, indent: str = "    ") -> str:
    text = hide(text).strip()
    if not text.replace("\n", "").isprintable():
        return literal(text)
    text = re.sub(r'"(?=""|\Z)', r'\\"', text.replace("\\", "\\\\"))
    first, *others = text.split("\n")
    return f'"""{first}\n{textwrap.indent(chr(10).join(others), indent)}\n{indent}"""' if others else f'"""{text}"""'


def stub(tool: OfferedTool, name: str) -> str:
    taken: set[str] = set()
    required, optional = [], []
    for offered, schema in tool.properties.items():
        parameter = python_name(offered, taken)
        if offered in (tool.parameters.get("required") or ()):
            required.append(f"{parameter}: {_described(_type(schema), offered, schema)}")
            continue
        default = schema.get("default")
        kind = _type({"anyOf": [schema, {"type": "null"}]} if default is None else schema)
        optional.append(f"{parameter}: {_described(kind, offered, schema)} = {hide(literal(default))}")
    return (
        f"{_header(f'def {name}', [*required, *optional], ' -> str')}\n"
        f"    {docstring(tool.description or tool.name)}\n"
        f"    raise NotImplementedError({literal(f'{name} has not been ported yet.')})"
    )


def as_offered(source: str, tool: OfferedTool, name: str, can_drop_parameters: bool) -> str:
    """A parameter that the model was not offered, such as `self`, is dropped if the body does not use it."""
    function = _parsed(source)
    present = [*parameters_of(function), *filter(None, (function.args.vararg, function.args.kwarg))]
    hidden = [each.arg for each in present if each.arg not in tool.properties]
    used = names_in(*function.body)
    if "super" in used and "self" in hidden:
        used.add("self")
    if missing := set(tool.properties) - {each.arg for each in parameters_of(function)}:
        raise CannotCopy(f"its function has no parameter {min(missing)}")
    if needed := [each for each in hidden if each in used or not can_drop_parameters]:
        raise CannotCopy(f"it needs the parameter {needed[0]}, which the model does not give")

    offered = [each for each in present if each.arg not in hidden]
    typed = {each: f"{each.arg}: {_annotation(each, tool.properties[each.arg])}" for each in offered}
    source = edited(source, [(each, text) for each, text in typed.items() if text != ast.unparse(each)])
    if hidden or function.args.posonlyargs or _shares_line(source):
        source = _with_new_header(source, hidden)
    source = re.sub(rf"(?m)^((?:async\s+)?def\s+){function.name}\b", rf"\g<1>{name}", source, count=1)
    return _with_docstring(source, tool)


def _parsed(source: str) -> Function:
    function = ast.parse(source).body[0]
    assert isinstance(function, Function)
    return function


def _shares_line(source: str) -> bool:
    """Whether the body starts on the line of the colon."""
    first = _parsed(source).body[0]
    return bool(source.split("\n")[first.lineno - 1].encode()[: first.col_offset].strip())


def _header(start: str, parameters: list[str], returns: str) -> str:
    line = f"{start}({', '.join(parameters)}){returns}:"
    wrapped = "".join(f"    {each},\n" for each in parameters)
    return line if len(line) <= WIDTH or not parameters else f"{start}(\n{wrapped}){returns}:"


def _body_start(lines: list[str], function: Function) -> int:
    """The index of the body's first line, which may be a comment or a decorator."""
    first = function.body[0]
    start: int = min(each.lineno for each in (first, *getattr(first, "decorator_list", ()))) - 1
    while lines[start - 1].strip()[:1] in ("", "#"):
        start -= 1
    return start


def _with_new_header(source: str, dropped: list[str]) -> str:
    function, lines = _parsed(source), source.split("\n")
    given = function.args
    defaults = [*[None] * (len(given.posonlyargs + given.args) - len(given.defaults)), *given.defaults]
    parameters = [
        ast.unparse(each) + (f" = {ast.unparse(default)}" if default else "")
        for each, default in zip(parameters_of(function), [*defaults, *given.kw_defaults], strict=True)
        if each.arg not in dropped
    ]
    if keyword_only := [each for each in given.kwonlyargs if each.arg not in dropped]:
        parameters.insert(-len(keyword_only), "*")
    start = f"{'async def' if isinstance(function, ast.AsyncFunctionDef) else 'def'} {function.name}"
    header = _header(start, parameters, f" -> {ast.unparse(function.returns)}" if function.returns else "")
    if _shares_line(source):
        body = [f"    {ast.unparse(each)}" for each in function.body]
    else:
        body = lines[_body_start(lines, function) :]
    return "\n".join([*lines[: function.lineno - 1], header, *body])


def _with_docstring(source: str, tool: OfferedTool) -> str:
    function, lines = _parsed(source), source.split("\n")
    first, present = function.body[0], ast.get_docstring(function)
    if tool.is_described_by(present):
        return source
    indent = lines[first.lineno - 1][: first.col_offset]
    text = docstring(tool.description or tool.name, indent)
    if present is not None:
        edit: Edit = first, text
        return edited(source, [edit])
    lines.insert(_body_start(lines, function), indent + text)
    return "\n".join(lines)


def _annotation(parameter: ast.arg, schema: dict[str, Any]) -> str:
    given = parameter.annotation
    if not (isinstance(given, ast.Subscript) and dotted(given.value)[-1:] == ["Annotated"]):
        return _described(ast.unparse(given) if given else _type(schema), parameter.arg, schema)
    kind, *notes = getattr(given.slice, "elts", [given.slice])
    if notes and text_of(notes[0]) is None:  # AutoGen accepts only a text in the first place
        keywords = {each.arg: text_of(each.value) for each in getattr(notes[0], "keywords", ())}
        text = keywords.get("description")
        is_only_text = text and len(keywords) == 1 and not getattr(notes[0], "args", ())
        text = literal(hide(str(text or schema.get("description") or parameter.arg)))
        others = map(ast.unparse, notes[1:] if is_only_text else notes)
        return f"{ast.unparse(given.value)}[{', '.join([ast.unparse(kind), text, *others])}]"
    return ast.unparse(given)


def _described(kind: str, name: str, schema: dict[str, Any]) -> str:
    text = schema.get("description")
    return f"Annotated[{kind}, {literal(hide(str(text)))}]" if text and text != name else kind


def _type(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "Any"
    kind = schema.get("type")
    if (values := schema.get("enum")) and all(isinstance(each, str | int | None) for each in values):
        return f"Literal{literal([hide(each) if isinstance(each, str) else each for each in values])}"
    options = [schema | {"type": each} for each in kind] if isinstance(kind, list) else None
    if options := options or schema.get("anyOf") or schema.get("oneOf"):
        kinds = dict.fromkeys(map(_type, options))
        if any(each.endswith(" | None") for each in kinds):
            kinds.pop("None", None)
        return "Any" if "Any" in kinds else " | ".join(kinds)
    if kind == "array":
        return f"list[{_type(schema.get('items'))}]"
    return "dict[str, Any]" if kind == "object" else PYTHON_TYPES.get(str(kind), "Any")
