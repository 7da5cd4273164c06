"""Decides what becomes of an intercepted request: a capture takes it as a model call, it is refused, or it passes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept import aiohttp_clients, httpx_clients, urllib3_clients
from rolecall._internal.intercept.http import Exchange
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.intercept.sockets import OtherClients
from rolecall._internal.providers.api import Caller, Request, path_of
from rolecall._internal.providers.detect import DUMMY_KEY, count_tokens, foreign_api, known_api, refusal
from rolecall._internal.providers.exchange import Response, Usage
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
    scope, path = current(), path_of(url)
    offline = scope.backend.offline if scope else bool(offline_scopes)
    api = known_api(path, body) if method == "POST" else None
    if scope and api:
        scope = scope if api.is_chat else scope.child(caller=Caller("system"))
        request = Request(api, scope.caller, url, body, scope.in_recorded_tool)
        if api.is_chat and turns.is_outside_teams(scope):
            scope = turns.request_scope(scope, request)
            request._caller = scope.caller
        return KnownExchange(scope, request)
    if counted := count_tokens(path, body):
        return FixedExchange(counted) if offline else None
    name = api.name if api else foreign_api(path, body) if method == "POST" else None
    if not (offline or (scope and name and scope.backend.strict)):
        return OpaqueExchange(scope, _model_of(path, body)) if scope and name else None
    keys = (value for header, value in headers.items() if header.lower() in _KEY_HEADERS)
    # AWS signs requests for every service with its key, also for those that are mocked on loopback.
    if not (name or any(DUMMY_KEY in str(key) and "AWS4-" not in str(key) for key in keys)):
        return None
    error = _refuse_foreign(scope, name, path) if scope else _refuse_ownerless(path)
    return FixedExchange(api.refuse(400, str(error)) if api else refusal(400, str(error)))


def _check_other_client(url: str, body: Any, client: str) -> None:
    """We can neither answer its model requests nor read what they get. Offline they are refused, even to loopback."""
    scope, path = current(), path_of(url)
    if (name := foreign_api(path, body)) is None:
        return
    if scope is None:
        if offline_scopes:
            raise _refuse_ownerless(path)
    elif scope.backend.offline or scope.backend.strict:
        raise _refuse_foreign(scope, f"{name} through {client}", path)
    else:
        exchange = OpaqueExchange(scope, _model_of(path, body))
        exchange.answer()
        scope.raise_if_halted()
        exchange.record(Usage())


_other_clients = OtherClients(_check_other_client)


def _model_of(path: str, body: Any) -> str | None:
    in_path = path.partition("/model/")[2].rpartition("/")[0]  # Bedrock
    return str((body.get("model") if isinstance(body, dict) else None) or in_path) or None


def _refuse_ownerless(path: str) -> RolecallError:
    error = RolecallError(
        f"a model request ({path}) came from a thread or task that was started before the capture, so it was not sent"
    )
    for scope in list(offline_scopes):
        scope.warn(str(error))
    return error


def _refuse_foreign(scope: Scope, name: str | None, path: str) -> RolecallError:
    """A model's API stops the Run. What else the app asks of a provider, such as a list of models, it may not need."""
    what = f"{scope.role} called {name or 'a provider'} ({path}), which Rolecall does not speak, so it was not sent"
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
