"""The script backend: every reply is written down beforehand."""

import threading
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from rolecall._internal.backends.backend import Backend
from rolecall._internal.backends.request_options import apply_options, option_conflicts
from rolecall._internal.backends.results import LatestResults
from rolecall._internal.backends.script_file import load_script
from rolecall._internal.backends.script_model import ReplySpec, ScriptSpec
from rolecall._internal.backends.tool_outcome import ToolOutcome
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.document import Document
from rolecall._internal.errors import RolecallError, ScriptRanDry, UserLeft, describe
from rolecall._internal.files import StrPath
from rolecall._internal.names import fits, fold, is_glob, near_miss, nearest
from rolecall._internal.providers.api import Caller, Request, arguments_text
from rolecall._internal.providers.exchange import Call, Reply, Response, Usage, estimate_tokens
from rolecall._internal.values import as_text, parse_arguments, plain
from rolecall.run import ToolCall, ToolResult

ScriptLike = ScriptSpec | StrPath | Mapping[str, Any] | Callable[[Request], Any]

MOST_DEFAULTS = 200  # a team that never stops must not run for ever on `default`


class Script(Backend):
    name = "script"
    offline = sealed = is_made_up = True

    def __init__(self, source: ScriptLike, role_names: RoleNames) -> None:
        self._function = source if callable(source) else None
        self._spec = ScriptSpec() if callable(source) else load_script(source)
        self._role_names = role_names
        self._lock = threading.RLock()
        self._left = {name: list(replies) for name, replies in self._spec.replies.items()}
        self._repeated: set[int] = set()
        self._rest: dict[str, list[Reply]] = {}  # of a reply that takes several requests to give
        self._unoffered: dict[tuple[str, str], list[str]] = {}  # a role and the tool that it called -> those it had
        self._conflicts: dict[str, None] = {}
        self._latest = LatestResults()
        self._defaults = 0
        self._has_user_left = False
        self._calls: Counter[str] = Counter()
        self._results: Counter[str] = Counter()
        calls = (call for own in self._spec.replies.values() for reply in own for call in reply.call or ())
        self._real_tools = set(role_names.tools).union(*calls)  # with those that the app has offered so far

    def answer(self, request: Request) -> Response:
        if not request._api.is_chat:
            usage = Usage(estimate_tokens(len(request.text)), 0)
            return request._api.respond(request, request._api.payload(request, Reply(), usage))
        key = fold(request.role)
        with self._lock:
            self._real_tools.update(request.tools, request._caller.tools)
            replies = self._rest.pop(key, None)
        written, *rest = replies or self._adapted_reply(request)
        reply = apply_options(written, request._options)
        with self._lock:
            for what in option_conflicts(written, reply, request._options):
                self._conflicts[f"a scripted reply of {request.role} {what}"] = None
            if rest:
                self._rest[key] = rest
            # Numbered within the role, so that ids do not depend on how concurrent roles interleave.
            first = self._calls[key]
            self._calls[key] += len(reply.calls)
        calls = [replace(call, id=_call_id(key, first + n)) for n, call in enumerate(reply.calls, 1)]
        return _respond(request, replace(reply, calls=tuple(calls)))

    def _adapted_reply(self, request: Request) -> list[Reply]:
        reply, offered = self.reply(request), [*request.tools, *request._caller.tools]
        for call in reply.calls:
            if not _offered_as(call.tool, request):
                self._unoffered.setdefault((request.role, call.tool), offered)
        return request._caller.adapt(reply, request, self._role_names)

    def reply(self, request: Request) -> Reply:
        if (default_reply := request._caller.default_reply) is not None:
            with self._lock:
                spec = self._take("system", lambda: request.text, only_conditional=True)
            spec = spec or ReplySpec.model_validate({"json": default_reply})
        else:
            spec = self._ask_function(request) if self._function else self._take_for(request)
        data = self._latest.filled(spec.data, request.role)
        text = spec.say if data is None else as_text(data)
        calls = [
            Call(_offered_as(tool, request) or tool, self._latest.filled(plain(arguments) or {}, request.role))
            for entry in spec.call or ()
            for tool, arguments in entry.items()
        ]
        if data is not None and (forced := _forced_tool(request, parse_arguments(text))):
            text, calls = None, [Call(forced, parse_arguments(text))]
        return Reply(text, tuple(calls), spec.handoff, spec.fail, spec.retry_after)

    def _ask_function(self, request: Request) -> ReplySpec:
        assert self._function
        try:
            given = self._function(request)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # `pytest.fail` too: raised inside the SDK, it would hang the team
            raise RolecallError(f"the script function failed on {request.role}'s request: {describe(error)}") from error
        if given is None:
            raise RolecallError(f"the script function has no reply for {request.role}")
        document = Document({"default": given}, f"the script function's reply to {request.role}", Path())
        reply = document.validate(ScriptSpec).default
        assert reply
        return reply

    def _take_for(self, request: Request) -> ReplySpec:
        caller, default = request._caller, self._spec.default
        with self._lock:
            roles = self._roles(caller)
            for role in roles:
                if spec := self._take(role, lambda: request.text):
                    return spec
            if default and caller.takes_default and (default.when is None or default.when in request.text):
                self._defaults += 1
                if self._defaults <= MOST_DEFAULTS:
                    return default
                raise ScriptRanDry(
                    f"the script ran dry: {request.role} asked again after {MOST_DEFAULTS} default replies; "
                    "does the team ever stop?"
                )
            raise ScriptRanDry(self._no_reply_message(roles[0] if caller.otherwise else request.role))

    def _roles(self, caller: Caller) -> tuple[str, ...]:
        roles = caller.stand_ins or (caller.role,)
        if caller.otherwise and self._names(caller.otherwise) and not any(map(self._names, roles)):
            return (caller.otherwise,)
        return roles

    def reply_without_model(self, request: Request, own: str, is_relayed: bool) -> Reply | None:
        return self.reply(request) if self._names(request.role) else None

    def _names(self, role: str) -> list[str]:
        """The script's entries for a role: the one under its own name, or else those that mean the same role."""
        exact = [name for name in self._left if not is_glob(name) and fold(name) == fold(role)]
        return exact or [name for name in self._left if self._role_names.means(name, role)]

    def _take(
        self, role: str, text: Callable[[], str], approval: bool = False, only_conditional: bool = False
    ) -> ReplySpec | None:
        for conditional in (True,) if only_conditional else (True, False):
            for name in self._names(role):
                for index, spec in enumerate(self._left[name]):
                    if (spec.when is not None) != conditional or (spec.approval is not None) != approval:
                        continue
                    if spec.when is None or spec.when in text():
                        if spec.repeat:
                            self._repeated.add(id(spec))
                            return spec
                        return self._left[name].pop(index)
        return None

    def _no_reply_message(self, role: str) -> str:
        role, names = role.strip(), self._names(role)
        if not names:
            hint = f" ({nearest(role, self._left)})" if self._left else ""
            return f"the script has no replies for {role}{hint}"
        if any(spec.when for name in names for spec in self._left[name]):
            return f"the script ran dry: no `when` that is left for {role} is in its request"
        had = sum(len(self._spec.replies[name]) for name in names)
        return f"the script ran dry: {role} was asked for reply {had + 1}, but has {had} under {', '.join(names)}"

    def tool_result(self, call: ToolCall, is_agent: bool) -> ToolOutcome | None:
        tool, names = call.tool, [call.tool, call.alias or call.tool]
        entries = sorted((entry for entry in self._spec.tools if any(fits(entry, each) for each in names)), key=is_glob)
        if not entries and (meant := near_miss(tool, self._spec.tools)):
            with self._lock:
                if not any(fits(each, meant) for each in self._real_tools):
                    raise RolecallError(
                        f"the script has a result for {meant}, but the tool is {tool}; it was not executed"
                    )
        if not entries or (is_agent and is_glob(entries[0])):
            return None
        result = self._spec.tools[entries[0]]
        with self._lock:
            self._results[entries[0]] += 1
            count = self._results[entries[0]]
        if isinstance(result, list):
            if count > len(result):
                raise ScriptRanDry(
                    f"the script ran dry: {tool} was called {count} times, but has {len(result)} results"
                )
            result = result[count - 1]
        failed = isinstance(result, dict) and set(result) == {"fail"}
        if failed:
            result = result["fail"]
        elif result is None:
            result = ""
        return ToolOutcome("error" if failed else "ok", getattr(result, "text", None) or as_text(result))

    def observe_result(self, result: ToolResult) -> None:
        if result.status != "denied":
            self._latest.take(result.tool, result.content or "")

    def typed(self, prompt: str) -> str | None:
        with self._lock:
            self._end_if_user_left()
            spec = self._take("user", lambda: prompt)
            if spec and spec.fail:
                self._user_leaves()
            if spec is None:
                raise ScriptRanDry(f"{self._no_reply_message('user')}; the app called input({prompt!r})")
        return spec.typed

    def _user_leaves(self) -> NoReturn:
        self._has_user_left = True
        raise UserLeft("the user has left")

    def _end_if_user_left(self) -> None:
        """The app has caught the end of its input, and asks again."""
        if self._has_user_left:
            raise SystemExit(0)

    def approval(self, call: str) -> str | None:
        with self._lock:
            spec = self._take("user", lambda: call, approval=True)
        return spec.approval if spec else None

    def warnings(self) -> list[str]:
        unused = {name: sum(id(spec) not in self._repeated for spec in left) for name, left in self._left.items()}
        has_approvals = any(spec.approval for left in self._left.values() for spec in left)
        return [
            *(["the script's approvals are given only when the guard asks: see --guard"] if has_approvals else []),
            *(
                f"the script has {role} call {tool}, a tool that it was not offered; {nearest(tool, offered)}"
                for (role, tool), offered in self._unoffered.items()
            ),
            *self._conflicts,
            *(
                f"unused in the script: {n} {'reply' if n == 1 else 'replies'} of {name}"
                for name, n in unused.items()
                if n
            ),
            *(
                f"unused in the script: the result of {name}"
                for name in self._spec.tools
                if name not in self._results and not is_glob(name)
            ),
        ]


class NoBackend(Backend):
    """Offline unless asked."""

    name = "none"
    offline = True

    def answer(self, request: Request) -> Response:
        raise RolecallError(
            f"{request.role} called a model, but the capture has no script or replay, and was not given live=True"
        )


def _call_id(role: str, number: int) -> str:
    name = role if role.isascii() else role.encode().hex()
    if len(name) > 24:  # two long names may begin alike
        name = f"{name[:16]}{zlib.crc32(name.encode()):08x}"
    return f"call_{name}_{number}"


def _offered_as(tool: str, request: Request) -> str | None:
    """The name under which the request offers a tool that a script names."""
    found = (name for name in (*request.tools, *request._caller.tools) if fold(name) == fold(tool))
    of_server = (name for spelling, name in request._caller.offered_names().items() if fold(spelling) == fold(tool))
    return next(found, None) or next(of_server, None)


def _forced_tool(request: Request, data: Any) -> str | None:
    """The last forced tool whose schema fits the keys of `data`. Libraries put the tool for the output last."""
    forced = request._forced_tools or request._caller.answer_tools
    keys = set(data) if isinstance(data, dict) else set()
    schemas = {name: request._offered.get(name) or {} for name in reversed(forced)}
    fitting = (
        name for name, each in schemas.items() if {*each.get("required", ())} <= keys <= {*each.get("properties", keys)}
    )
    return next(fitting, forced[-1] if forced else None)


def _respond(request: Request, reply: Reply) -> Response:
    api = request._api
    if reply.fail in ("timeout", "disconnect"):
        return Response(drop=str(reply.fail))
    if isinstance(reply.fail, int):
        # Unless the script sets a wait, the SDK retries at once: its backoff would only slow the test.
        wait = {"retry-after-ms": "1"} if reply.retry_after is None else {"retry-after": f"{reply.retry_after:g}"}
        return api.refuse(reply.fail, reply.text or f"scripted failure {reply.fail}", wait)
    if reply.fail == "malformed":
        return api.malformed(request)
    if reply.text is None and not reply.calls and reply.fail != "refusal":
        reply = replace(reply, text="This reply was cut")
    said = len(reply.text or "") + sum(len(call.tool) + len(arguments_text(call)) for call in reply.calls)
    usage = Usage(estimate_tokens(len(request.text)), estimate_tokens(said) * request._options.choices)
    return api.respond(request, api.payload(request, reply, usage))
