"""Code in a model's reply. Running it is a side effect like any tool's."""

from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

from autogen.coding import CodeResult

from rolecall._internal import kit
from rolecall._internal.kit import Original, Results, Scope
from rolecall_ag2.turns import Turn

_OF_AGENT = Results(lambda text: (0, text), lambda text: (1, text), text=itemgetter(1), has_failed=itemgetter(0))
_OF_EXECUTOR = Results(
    success=lambda text: CodeResult(exit_code=0, output=text),
    failure=lambda text: CodeResult(exit_code=1, output=text),
    text=attrgetter("output"),
    has_failed=attrgetter("exit_code"),
)


async def run_code(scope: Scope, original: Original, owner: Any, code_blocks: Any) -> Any:
    """Of an agent, whose blocks are pairs, or of an executor. The call belongs to whoever wrote the code."""
    is_agent, turn = hasattr(owner, "generate_reply"), Turn.of(scope)
    blocks, by_hand = [each[1] if is_agent else each.code for each in code_blocks], turn is None
    if turn and blocks:
        author = next((role for role, text in reversed(turn.chat.said) if blocks[0] in text), scope.role)
        scope, by_hand = scope.child(caller=kit.Caller(author)), author == "user"
        turn.has_run_code = True
        turn.note_decision(author, "execute_code", None)
    results, arguments = _OF_AGENT if is_agent else _OF_EXECUTOR, {"code": "\n".join(blocks)}
    return await kit.execute_tool(scope, original, results, "execute_code", arguments, by_hand=by_hand)


def watch_executor(scope: Scope, original: Original, agent: Any, *args: Any, **kwargs: Any) -> Any:
    """An executor may be of any class, so each gets a hook of its own before its agent replies. That hook stays."""
    executor = getattr(agent, "_code_executor", None)
    if executor and getattr(run := executor.execute_code_blocks, "func", None) is not _run_in_executor:
        vars(executor)["execute_code_blocks"] = partial(_run_in_executor, executor, run)
    return original.call()


def _run_in_executor(executor: Any, run: Any, code_blocks: Any) -> Any:
    if (scope := kit.current()) is None:
        return run(code_blocks)
    return kit.run_blocking(run_code(scope, Original(scope, run, [code_blocks], {}, False), executor, code_blocks))
