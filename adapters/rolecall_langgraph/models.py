"""A model's call inside a node: whether it failed, whether its answer parsed, and the tools that it asked for."""

import asyncio
from collections.abc import Iterator
from typing import Any

from langchain_core import output_parsers
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult

from rolecall._internal.kit import Attempt, Offer, Original, Scope, Span, destination, note_offered_tools
from rolecall_langgraph.calls import note_answers, note_asked, note_unknown
from rolecall_langgraph.state import Graph, Node, listed
from rolecall_langgraph.versions import text_of

_LATEST = None  # among a node's prompts, which are kept by their answers


class _Parsing:
    """One parser may try others."""


async def start(
    scope: Scope, original: Original, manager: Any, serialized: Any, messages: Any, *args: Any, **kwargs: Any
) -> Any:
    """Every way to ask a chat model starts here, streamed or not."""
    runs, graph, node = await original(), scope.context(Graph), scope.context(Node)
    if graph and node:
        for run, prompt in zip(runs, messages, strict=True):
            note_answers(scope, graph, prompt)  # a node with a loop of its own may never write them to the state
            run.handlers = [*run.handlers, _Listener(scope, graph, node, prompt, kwargs.get("invocation_params") or {})]
        scope.raise_if_halted()
    return runs


class _Listener(BaseCallbackHandler):
    run_inline = raise_error = True

    def __init__(
        self, scope: Scope, graph: Graph, node: Node, prompt: list[BaseMessage], options: dict[str, Any]
    ) -> None:
        self.scope, self.graph, self.prompts = scope, graph, node.prompts
        self.answered_before = scope.caller.answered
        self.asking = Attempt(scope.role, "\n".join(map(text_of, prompt)))
        self.parsing = self.asking._replace(fault="unparsed")
        self.must_call = options.get("tool_choice") not in (None, "auto", "none")
        self.has_format = bool(options.get("response_format"))
        self.prompts[_LATEST] = self.asking.given
        tools = dict(_schemas(options))
        self.offer = Offer(tools, list(tools) if self.must_call else ())
        if not self.must_call:  # or else they may be structured output
            note_offered_tools(scope, (name for name in tools if destination(name) is None))

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        if self.has_format and isinstance(error, ValueError):  # the provider's SDK parses structured output itself
            self.scope.succeeded(self.asking)
            self.scope.failed(self.parsing)
        elif isinstance(error, asyncio.CancelledError) and self._was_answered():
            pass  # the slower of two requests that raced
        elif not isinstance(error, GeneratorExit):  # or else the app has read all that it wanted
            self.scope.failed(self.asking)

    def _was_answered(self) -> bool:
        return any(key != _LATEST and given == self.asking.given for key, given in self.prompts.items())

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        scope = self.scope
        scope.succeeded(self.asking)
        for answer in (getattr(each, "message", None) for each in response.generations[0]):
            if answer is None:
                continue
            self.prompts |= dict.fromkeys(_keys(answer), self.asking.given)
            calls = getattr(answer, "tool_calls", ())
            was_on_wire = scope.caller.answered > self.answered_before  # not from a cache, or an in-process model
            note_asked(scope, self.graph, calls, None if was_on_wire else self.offer)
            note_unknown(scope, self.graph, calls, self.offer)
            if answer.additional_kwargs.get("parsed") is not None or (calls and self.must_call):
                scope.succeeded(self.parsing)
            elif not calls and (self.must_call or (self.has_format and not text_of(answer))):  # as when it refuses
                scope.failed(self.parsing)


def _schemas(options: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for tool in options.get("tools") or ():
        if isinstance(tool, dict) and (name := (tool.get("function") or tool).get("name")):
            yield name, (tool.get("function") or tool).get("parameters") or tool.get("input_schema")


def _keys(answer: Any) -> list[str]:
    """By which to find the prompt of a message, a generation or a text."""
    message = getattr(answer, "message", answer)
    keys = (message.id, text_of(message)) if isinstance(message, BaseMessage) else (getattr(message, "text", message),)
    return [str(key) for key in keys if key]


async def parse(scope: Scope, original: Original, parser: Any, /, *args: Any, **kwargs: Any) -> Any:
    node = scope.context(Node)
    if node is None or scope.context(_Parsing) is not None or isinstance(parser, output_parsers.StrOutputParser):
        return await original()
    answers = listed(next(iter((*args, *kwargs.values())), None))
    key = next((key for answer in answers for key in _keys(answer) if key in node.prompts), _LATEST)
    attempt = Attempt(scope.role, node.prompts.get(key, ""), "unparsed")
    with Span(scope, attempt) as span:
        parsed = await original(span.scope.child(_Parsing()))
    # These give nothing, and raise nothing, for a stream that is not JSON or an answer without the call.
    if parsed is None and isinstance(parser, output_parsers.BaseCumulativeTransformOutputParser):
        scope.failed(attempt)
    return parsed


async def reject(scope: Scope, original: Original, *args: Any) -> Any:
    """A prebuilt agent's structured output does not fit. Unless it tells the model, it raises, into its middleware."""
    tells_model, text = await original()
    if not tells_model and (node := scope.context(Node)):
        scope.failed(Attempt(scope.role, node.prompts.get(_LATEST, ""), "unparsed"))
    return tells_model, text
