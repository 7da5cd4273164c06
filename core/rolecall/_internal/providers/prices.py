"""What an answer cost at list prices, by the model that gave it, its whole usage and its tier."""

import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from rolecall._internal.providers.api import Payload, Request, without
from rolecall._internal.providers.exchange import Answer


def list_price(request: Request, payload: Payload, answer: Answer) -> float | None:
    """None if genai-prices does not know the model, or cannot read the usage."""
    api, model = request._api, answer.model or request.model
    if api.vendor is None or model is None or None in (answer.usage.input_tokens, answer.usage.output_tokens):
        return None
    from genai_prices import Usage, calc_price

    host, total = "{0.scheme}://{0.netloc}/".format(urlsplit(request._url)), 0.0
    searches = sum(call.tool == "web_search" for call in answer.hosted)
    try:
        for part in api.billed(payload):
            provider, name = _listed_as(part.get("model") or model, host, api.vendor)
            usage = _usage(part, provider, api.vendor, api.flavors) if api.is_chat else None
            usage = usage or Usage(input_tokens=answer.usage.input_tokens, output_tokens=answer.usage.output_tokens)
            usage.web_searches = usage.reported_value("web_searches") or searches
            searches = 0  # they are billed once, with the first part
            with warnings.catch_warnings(action="ignore"):  # it warns of units that the model has no price for
                total += float(
                    calc_price(usage, name, provider_id=provider, price_context=api.tier(payload)).total_price
                )
    except (LookupError, ValueError, TypeError):
        return None
    return total


@lru_cache(maxsize=256)
def _listed_as(model: str, host: str, vendor: str) -> tuple[str, str]:
    """The provider and its name for the model: the host's if it is known, or else the one that the name suggests."""
    from genai_prices import Usage, calc_price

    places: list[Any] = [{"provider_api_url": host}, {"provider_id": vendor}, {}]
    for place in places:
        for name in dict.fromkeys((model, model.rpartition("/")[2])):
            with suppress(LookupError):
                return calc_price(Usage(), name, **place).provider.id, name
    raise LookupError(model)


def _usage(part: Payload, provider: str, vendor: str, flavors: tuple[str, ...]) -> Any:
    """Hosts differ in what they count where, so their own reading comes first."""
    from genai_prices import extract_usage

    for reader in dict.fromkeys((provider, vendor)):
        for flavor in flavors:
            with suppress(LookupError, ValueError):
                return extract_usage(
                    without(part, "model", "modelVersion"), provider_id=reader, api_flavor=flavor
                ).usage
    return None
