"""Finds the function behind a tool, and how the old framework was told of it."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from rolecall._internal.scaffold.tool_source.modules import FRAMEWORK, App, Statement
from rolecall._internal.scaffold.tool_source.signatures import OfferedTool
from rolecall._internal.scaffold.tool_source.syntax import Function, callee, dotted, parameters_of, text_of

_DECORATORS = {"tool", "tool_plain", "function_tool", "ai_function", "register_for_llm", "register_for_execution"}
_NAME_KEYWORDS = ("name", "name_override", "name_or_callable")
_FUNCTION_KEYWORDS = ("func", "function", "fn", "f", "coroutine", "func_or_tool")
# These change when a tool runs, or what follows it.
_OPTIONS = (
    *("approval_mode", "needs_approval", "requires_approval", "require_confirmation", "is_enabled", "prepare"),
    *("return_direct", "result_as_answer", "max_usage_count", "max_invocations", "response_format", "retries"),
    *("failure_error_function", "handle_tool_error", "tool_input_guardrails", "tool_output_guardrails", "timeout"),
)
_NO_EFFECT = ("False", "None", "'never_require'")


class Candidate(NamedTuple):
    name: str
    statement: Statement  # a function, unless the tool is made of something else
    is_declared: bool  # whether something makes a tool of it


def is_framework_decorator(app: App, statement: Statement, decorator: ast.expr) -> bool:
    if not (parts := callee(decorator)):
        return False
    origin = app.origin(statement, parts)
    is_own = any(isinstance(each.node, Function | ast.ClassDef) for each in origin.statements)
    return bool(FRAMEWORK.match(origin.library)) or (parts[-1] in _DECORATORS and not is_own)


class Finder:
    def __init__(self, app: App) -> None:
        self._app = app
        self._functions = [each for each in app.statements if isinstance(each.node, Function)]
        self._calls = [(each, call) for each in app.statements for call in _calls_in(each.node)]
        self._candidates = [*self._defined(), *self._wrapped()]

    def find(self, tool: OfferedTool) -> list[Statement]:
        """Those that fit best. There are several if the source does not tell them apart."""

        def fit(candidate: Candidate) -> tuple[bool, ...]:
            node = candidate.statement.node
            if not isinstance(node, Function):
                return (candidate.is_declared,)
            has_parameters = {each.arg for each in parameters_of(node)} >= set(tool.properties)
            is_described = bool(tool.description) and tool.is_described_by(ast.get_docstring(node))
            is_method = isinstance((None, *candidate.statement.parents)[-1], ast.ClassDef)
            return candidate.is_declared, has_parameters, is_described, candidate.name == tool.name, not is_method

        named = [each for each in self._candidates if _folded(each.name) == _folded(tool.name)]
        best = max(map(fit, named), default=None)
        return list(dict.fromkeys(each.statement for each in named if fit(each) == best))

    def is_called(self, function: Statement) -> bool:
        return any(self._function(statement, call.func) is function for statement, call in self._calls)

    def left_behind(self, function: Statement) -> Iterator[str]:
        """What the old app puts around the function that a copy of it lacks."""
        assert isinstance(function.node, Function)
        calls = [each for each in function.node.decorator_list if is_framework_decorator(self._app, function, each)]
        for statement, call in self._calls:
            if any(self._function(statement, each) is function for each in _function_arguments(call)):
                wrapper = self._function(statement, call.func)
                is_rebound = statement in function.module.bindings.get(function.node.name, [])
                if is_framework_decorator(self._app, statement, call):
                    calls.append(call)
                elif is_rebound or (wrapper and any(wrapper.node in each.parents for each in self._functions)):
                    yield f"the wrapper {'.'.join(callee(call))} at {statement.place}"
        options = {each.arg: each.value for call in calls for each in getattr(call, "keywords", ())}
        if function.parents and isinstance(function.parents[-1], ast.ClassDef):
            options |= _fields(function.parents[-1]).items()
        for name in _OPTIONS:
            if name in options and ast.unparse(options[name]) not in _NO_EFFECT:
                yield f"its option {name}"

    def _defined(self) -> Iterator[Candidate]:
        for each in self._functions:
            node = each.node
            assert isinstance(node, Function)
            if not each.parents and each not in each.module.bindings[node.name]:  # a later one replaces it
                continue
            owner = each.parents[-1] if each.parents else None
            if isinstance(owner, ast.ClassDef) and node.name in ("_run", "_arun"):
                methods = [method.name for method in owner.body if isinstance(method, Function)]
                if node.name == "_run" or "_run" not in methods:
                    yield Candidate(text_of(_fields(owner).get("name")) or owner.name, each, True)
                continue
            decorators = [one for one in node.decorator_list if is_framework_decorator(self._app, each, one)]
            name = next(filter(None, map(_name_given, decorators)), node.name)
            yield Candidate(name, each, bool(decorators))

    def _wrapped(self) -> Iterator[Candidate]:
        """`FunctionTool(lookup, name="find")`, and the like."""
        for statement, call in self._calls:
            last = "".join(callee(call)[-1:]).lower()
            if "tool" in last or "function" in last or last in _DECORATORS:
                arguments = _function_arguments(call)
                function = next(filter(None, (self._function(statement, each) for each in arguments)), None)
                name = _name_given(call) or _name_given(call.func)
                if function and isinstance(function.node, Function):
                    yield Candidate(name or function.node.name, function, True)
                elif name and arguments:
                    yield Candidate(name, statement, True)

    def _function(self, statement: Statement, node: ast.expr) -> Statement | None:
        """The app's function that an expression names."""
        if not (parts := dotted(node)):
            return None
        for scope in reversed(statement.parents):
            for each in self._functions:
                if each.parents[-1:] == (scope,) and [getattr(each.node, "name", "")] == parts:
                    return each
        origin = self._app.origin(statement, parts)
        functions = (each for each in origin.statements if isinstance(each.node, Function))
        return None if origin.attributes else next(functions, None)


def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _calls_in(statement: ast.stmt) -> Iterator[ast.Call]:
    """Not those of the statements inside it."""
    children = (each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr | ast.withitem))
    return (node for child in children for node in ast.walk(child) if isinstance(node, ast.Call))


def _function_arguments(call: ast.Call) -> list[ast.expr]:
    keywords = [each.value for each in call.keywords if each.arg in _FUNCTION_KEYWORDS]
    return [each for each in (*call.args, *keywords) if not isinstance(each, ast.Constant)]


def _name_given(call: ast.expr) -> str | None:
    if not isinstance(call, ast.Call):
        return None
    values = [*(each.value for each in call.keywords if each.arg in _NAME_KEYWORDS), *call.args[:1]]
    return next(filter(None, map(text_of, values)), None)


def _fields(owner: ast.ClassDef) -> dict[str, ast.expr]:
    return {
        ast.unparse(each.target if isinstance(each, ast.AnnAssign) else each.targets[0]): each.value
        for each in owner.body
        if isinstance(each, ast.Assign | ast.AnnAssign) and each.value
    }
