"""A model's call inside a node: whether it failed, whether its answer parsed, and the tools that it asked for."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from inspect import isfunction
from typing import Any

from langchain_core import output_parsers
from langchain_core.callbacks import AsyncCallbackManager, BaseCallbackHandler, CallbackManager
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult

from rolecall._internal.intercept.patches import Outcome, Patches
from rolecall._internal.runtime.failures import Attempt
from rolecall._internal.runtime.scope import Scope
from rolecall_langgraph.calls import note_answers
from rolecall_langgraph.state import Asked, listed

_LATEST = None  # among a node's prompts, which are kept by their answers


def install(patches: Patches) -> None:
    hook_parsers = partial(_hook_parsers, patches, set())
    hook_parsers()
    for manager in (CallbackManager, AsyncCallbackManager):
        patches.around(manager, "on_chat_model_start", partial(_start, hook_parsers))


def _hook_parsers(patches: Patches, hooked: set[type]) -> None:
    """Apps write their own and call `parse` directly, which no callback hears of, so each class gets the hook."""
    kinds: list[type] = [output_parsers.BaseLLMOutputParser]
    for kind in kinds:
        kinds += kind.__subclasses__()
        for name in ("parse", "parse_result", "aparse", "aparse_result"):
            if kind not in hooked and isfunction(vars(kind).get(name)):
                patches.around(kind, name, parse)
        hooked.add(kind)


def _start(
    hook_parsers: Callable[[], None],
    scope: Scope,
    outcome: Outcome,
    manager: Any,
    serialized: Any,
    messages: list[list[BaseMessage]],
    *args: Any,
    **kwargs: Any,
) -> Iterator[None]:
    """Every way to ask a chat model starts here, streamed or not."""
    yield
    if "prompts" not in scope.notes:
        return
    with scope.lock:
        hook_parsers()  # those that were imported since
    for run, prompt in zip(outcome.value, messages, strict=True):
        note_answers(scope, prompt)  # a node with a loop of its own may never write them to the state
        run.handlers = [*run.handlers, _Listener(scope, prompt, kwargs.get("invocation_params") or {})]
    scope.raise_if_halted()


class _Listener(BaseCallbackHandler):
    run_inline = raise_error = True

    def __init__(self, scope: Scope, prompt: list[BaseMessage], options: dict[str, Any]) -> None:
        self.scope = scope
        self.asking = Attempt(scope.role, "\n".join(message.text for message in prompt))
        self.parsing = self.asking._replace(fault="unparsed")
        self.must_call = options.get("tool_choice") not in (None, "auto", "none")
        self.has_format = bool(options.get("response_format"))
        scope.notes["prompts"][_LATEST] = self.asking.given

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        if self.has_format and isinstance(error, ValueError):  # the provider's SDK parses structured output itself
            self.asking.succeed(self.scope)
            self.parsing.fail(self.scope)
        elif isinstance(error, asyncio.CancelledError) and self._was_answered():
            pass  # the slower of two requests that raced
        elif not isinstance(error, GeneratorExit):  # or else the app has read all that it wanted
            self.asking.fail(self.scope)

    def _was_answered(self) -> bool:
        return any(key != _LATEST and given == self.asking.given for key, given in self.scope.notes["prompts"].items())

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        scope = self.scope
        self.asking.succeed(scope)
        for answer in (getattr(each, "message", None) for each in response.generations[0]):
            if answer is None:
                continue
            scope.notes["prompts"] |= dict.fromkeys(_keys(answer), self.asking.given)
            calls = getattr(answer, "tool_calls", ())
            scope.notes["shared"].asked |= {call["id"]: Asked(scope.role, call["name"], call["args"]) for call in calls}
            if answer.additional_kwargs.get("parsed") is not None or (calls and self.must_call):
                self.parsing.succeed(scope)
            elif not calls and (self.must_call or (self.has_format and not answer.text)):  # as when it refuses
                self.parsing.fail(scope)


def _keys(answer: Any) -> list[str]:
    """By which to find the prompt of a message, a generation or a text."""
    message = getattr(answer, "message", answer)
    keys = getattr(message, "id", None), getattr(message, "text", message)
    return [str(key) for key in keys if key]


def parse(scope: Scope, outcome: Outcome, parser: Any, /, *args: Any, **kwargs: Any) -> Iterator[None]:
    prompts = scope.notes.get("prompts")
    if prompts is None or scope.notes.get("parsing") or isinstance(parser, output_parsers.StrOutputParser):
        yield
        return
    answers = listed(next(iter((*args, *kwargs.values())), None))
    key = next((key for answer in answers for key in _keys(answer) if key in prompts), _LATEST)
    attempt = Attempt(scope.role, prompts.get(key, ""), "unparsed")
    with attempt.running(scope), scope.but(parsing=True).entered():  # one parser may try others
        yield
    # These give nothing, and raise nothing, for a stream that is not JSON or an answer without the call.
    if outcome.value is None and isinstance(parser, output_parsers.BaseCumulativeTransformOutputParser):
        attempt.fail(scope)


def reject(scope: Scope, outcome: Outcome, *args: Any) -> Iterator[None]:
    """A prebuilt agent's structured output does not fit. Unless it tells the model, it raises, into its middleware."""
    yield
    tells_model, _ = outcome.value
    if not tells_model:
        Attempt(scope.role, scope.notes.get("prompts", {}).get(_LATEST, ""), "unparsed").fail(scope)
