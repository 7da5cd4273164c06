"""Decides what becomes of an intercepted request: a capture takes it as a model call, it is refused, or it passes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept import aiohttp_clients, httpx_clients, urllib3_clients
from rolecall._internal.intercept.http import Exchange, Form
from rolecall._internal.intercept.other_clients import OtherClients
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.providers.api import Caller, Request, path_of
from rolecall._internal.providers.detect import DUMMY_KEY, count_tokens, known_api, refusal
from rolecall._internal.providers.exchange import Response, Usage
from rolecall._internal.providers.foreign import WEBSOCKET, ForeignApi, foreign_api, model_of
from rolecall._internal.providers.senders import destination_of, lower_case
from rolecall._internal.runtime.model_calls import KnownExchange, OpaqueExchange
from rolecall._internal.runtime.plain import turns
from rolecall._internal.runtime.scope import Scope, current

offline_scopes: list[Scope] = []  # of the offline captures that are open
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


def install(patches: Patches) -> None:
    for name in ("httpx", "httpx2"):
        patches.on_import(name, partial(httpx_clients.install, _intercept, patches))
    patches.on_import("urllib3", partial(urllib3_clients.install, _intercept, patches))
    patches.on_import("aiohttp", partial(aiohttp_clients.install, _intercept, patches))
    _other_clients.watch(patches)


def _intercept(method: str, url: str, body: Any, headers: Mapping[str, Any]) -> Exchange | None:
    scope, path, headers = current(), path_of(url), lower_case(headers)
    if scope is None and not offline_scopes:
        return None
    if headers.get("upgrade", "").lower() == "websocket":
        _check_other_client(WEBSOCKET, url, None, headers, "a WebSocket")
        return None
    offline, destination = scope.backend.offline if scope else True, destination_of(url, headers)
    is_json_post = method == "POST" and not isinstance(body, Form)
    api = known_api(path, body, bool(destination)) if is_json_post else None
    if scope and api:
        scope = scope if api.is_chat else scope.child(caller=Caller("system"))
        request = Request(api, scope.caller, url, body, scope.in_recorded_tool)
        if api.is_chat and turns.is_outside_teams(scope):
            scope = turns.request_scope(scope, request)
            request._caller = scope.caller
        return KnownExchange(scope, request)
    if is_json_post and (counted := count_tokens(path, body, bool(destination))):
        return FixedExchange(counted) if offline else None
    foreign = foreign_api(method, url, body, destination)
    if scope and not (offline or (foreign and scope.backend.strict)):
        return _opaque_exchange(scope, foreign, url, body) if foreign else None
    keys = (headers.get(name, "") for name in _KEY_HEADERS)
    # AWS signs requests for every service with its key, also for those that are mocked on loopback.
    if not (api or foreign or any(DUMMY_KEY in key and "AWS4-" not in key for key in keys)):
        return None
    error = _refuse_foreign(scope, foreign.name if foreign else None, path) if scope else _refuse_ownerless(path)
    return FixedExchange(api.refuse(400, str(error)) if api else refusal(400, str(error)))


def _check_other_client(method: str, url: str, body: Any, headers: Mapping[Any, Any], client: str) -> None:
    """We can neither answer its model requests nor read what they get. Offline they are refused, even to loopback."""
    scope = current()
    if scope is None and not offline_scopes:
        return
    path, destination = path_of(url), destination_of(url, lower_case(headers))
    if (foreign := foreign_api(method, url, body, destination)) is None:
        return
    if scope is None:
        raise _refuse_ownerless(path)
    if not scope.backend.offline and count_tokens(path, body):
        return
    if scope.backend.offline or scope.backend.strict:
        raise _refuse_foreign(scope, f"{foreign.name} through {client}", path)
    exchange = _opaque_exchange(scope, foreign, url, body)
    exchange.answer()
    scope.raise_if_halted()
    exchange.record(Usage())


_other_clients = OtherClients(_check_other_client)


def _opaque_exchange(scope: Scope, api: ForeignApi, url: str, body: Any) -> OpaqueExchange:
    offers_tools = isinstance(body, dict) and any(body.get(key) for key in ("tools", "functions", "toolConfig"))
    hides_calls = f"called {api.name}" if api.runs_tools or offers_tools else None
    return OpaqueExchange(scope, model_of(url, body), hides_calls)


def _refuse_ownerless(path: str) -> RolecallError:
    error = RolecallError(
        f"a model request ({path}) came from a thread or task that was started before the capture, so it was not sent"
    )
    for scope in list(offline_scopes):
        scope.warn(str(error))
    return error


def _refuse_foreign(scope: Scope, name: str | None, path: str) -> RolecallError:
    """A model's API stops the Run. What else the app asks of a provider, such as a list of models, it may not need."""
    what = (
        f"{scope.role} called {name or 'a provider'} ({path or '/'}), which Rolecall does not speak, so it was not sent"
    )
    if name is None:
        scope.warn(what)
        return RolecallError(what)
    error = RolecallError(
        f"{what}; use the provider's OpenAI-compatible API if it has one, or run live with no recording"
    )
    scope.fail(error)
    return error


class FixedExchange(Exchange):
    def __init__(self, response: Response) -> None:
        self.response = response

    def answer(self) -> Response:
        return self.response
