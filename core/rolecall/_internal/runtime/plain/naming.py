"""Names the role that asks a model, where no framework says who it is."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from types import CodeType, FrameType

from rolecall._internal.runtime.plain import agents
from rolecall._internal.runtime.plain.agents import Held
from rolecall._internal.runtime.scope import current

_YOU_ARE = re.compile(r"\W*you(?: are|'re) (?:the|an?) ((?:[^\W\d_][\w-]*[ ]?){1,8})", re.I)
_AFTER_A_NAME = re.compile(
    r" (?:for|who|that|which|in|of|with|at|on|and|to|named|called|\w{4,}ing (?:in|for|with|on))\b.*"
)
_FIRST_WORDS = 4
_SHORTEST_TEMPLATE = 12  # characters


def role_name(frames: Sequence[FrameType], instructions: str, text: str, in_reach: Callable[[], list[Held]]) -> str:
    """`instructions` is the request's system prompt, and `text` all of it."""
    prompt = _one_line(instructions)
    at_work = [each for each in agents.at_work(frames) if agents.name_of(each)]
    told = [each for each in at_work if _instructed_length(each, prompt)]
    if not told and prompt:  # the stack may only have the agent that gives the orders, or one with no name
        matches = [(_instructed_length(each.agent, prompt), each.name) for each in in_reach() if each.name]
        longest = max((length for length, _ in matches), default=0)
        if len(names := {name for length, name in matches if length and length == longest}) == 1:
            return str(names.pop())
    if agent := next(iter(told or at_work), None):
        return str(agents.name_of(agent))
    functions = [frame.f_code for frame in frames if not frame.f_code.co_name.startswith("<")]
    if prompt:
        owner = next(
            (code for code in functions if prompt in _texts(code) or _extends_first_prompt(code, prompt)), None
        )
        if owner and owner.co_name != "main" and not _has_other_prompts(owner, _first_prompts().get(owner, prompt)):
            _first_prompts().setdefault(owner, prompt)
            return _function_name(owner)
        if found := _YOU_ARE.match(prompt):
            return _AFTER_A_NAME.sub("", found[1].strip())
        if words := re.findall(r"[^\W\d_]+(?:['-][^\W\d_]+)*", re.split(r"[.:!?。]", prompt)[0]):
            return " ".join(words[:_FIRST_WORDS])[:40]
    asked = _one_line(text)  # a function with none of its words only passes the request on
    writers = (code for code in functions if any(len(t) >= _SHORTEST_TEMPLATE and t in asked for t in _texts(code)))
    asker = next(writers, None) or next(iter(functions), None)
    return _function_name(asker) if asker else "agent"


def _first_prompts() -> dict[CodeType, str]:
    scope = current()
    return scope.sessions[0].first_prompts if scope else {}


def _extends_first_prompt(code: CodeType, prompt: str) -> bool:
    """A function that has named a role stays that role when it adds to its prompt."""
    return (first := _first_prompts().get(code)) is not None and prompt.startswith(first)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _instructed_length(agent: object, prompt: str) -> int:
    """How many characters of the prompt are that agent's instructions."""
    return sum(len(each) for each in map(_one_line, agents.instructions_of(agent)) if each in prompt)


def _function_name(code: CodeType) -> str:
    """A method with a name such as `run` says less than its class."""
    *around, name = code.co_qualname.split(".")
    is_general = re.fullmatch(r"_*a?(run|call|invoke|execute|ask|act|step|respond|reply|process|handle)_*", name)
    return around[-1] if is_general and around and around[-1] != "<locals>" else name


@lru_cache(maxsize=1024)
def _texts(code: CodeType) -> frozenset[str]:
    def inside(constant: object) -> Iterator[str]:
        if isinstance(constant, str):
            yield _one_line(constant)
        elif isinstance(constant, tuple):
            yield from (text for each in constant for text in inside(each))

    return frozenset(inside(code.co_consts))


@lru_cache(maxsize=1024)
def _has_other_prompts(code: CodeType, prompt: str) -> bool:
    """Whether the function serves several roles: it makes the call that has this prompt again, with other words."""
    if _YOU_ARE.match(prompt) and sum(bool(_YOU_ARE.match(each)) for each in _texts(code)) > 1:
        return True
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):  # it has no file
        return False
    calls = [(ast.unparse(each.func), _sentences(each)) for each in ast.walk(tree) if isinstance(each, ast.Call)]
    innermost = next((callee for callee, texts in reversed(calls) if prompt in texts), None)
    return any(callee == innermost and texts and prompt not in texts for callee, texts in calls)


def _sentences(call: ast.Call) -> set[str]:
    constants = (each.value for each in ast.walk(call) if isinstance(each, ast.Constant))
    return {_one_line(each) for each in constants if isinstance(each, str) and (" " in each or each.endswith("."))}
