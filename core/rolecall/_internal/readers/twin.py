"""A Run's twin in msgspec, which parses five times as fast and which the monitors read alike. Only `check` uses it.

It is derived from the pydantic models, and is stricter: whatever it refuses goes to them, so they word every error.
"""

import operator
from functools import reduce
from typing import Annotated, Any, get_args

import msgspec
from pydantic import BaseModel

from rolecall._internal.values import MAX_DEPTH
from rolecall.run import Run, Stop, _AnyEvent

# Near the reader's limits, pydantic decides.
_MOST_BYTES = 1 << 20


def _twin(model: type[BaseModel], **given: tuple[Any, ...]) -> Any:
    fields: list[Any] = []
    for name, field in model.model_fields.items():
        if name == "kind":  # it becomes the tag
            continue
        kind: Any = field.annotation
        if field.metadata:
            kind = Annotated[get_args(kind)[0], msgspec.Meta(ge=field.metadata[0].ge)] | None
        make: Any = field.default_factory
        default = () if field.is_required() else (msgspec.field(default_factory=make) if make else field.default,)
        fields.append((name, *given.get(name, (kind, *default))))
    tag = model.model_fields["kind"].default if "kind" in model.model_fields else None
    tagged: Any = {"tag": tag, "tag_field": "kind", "namespace": {"kind": tag}} if tag else {}
    return msgspec.defstruct(model.__name__, fields, kw_only=True, forbid_unknown_fields=True, gc=False, **tagged)


_STOP = _twin(Stop)
_EVENTS: Any = list.__class_getitem__(reduce(operator.or_, map(_twin, get_args(_AnyEvent))))
_decode = msgspec.json.Decoder(_twin(Run, events=(_EVENTS,), stop=(_STOP, msgspec.field(default_factory=_STOP)))).decode


def parse(raw: bytes) -> Any:
    try:
        twin = _decode(raw) if len(raw) < _MOST_BYTES else None
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    openers = len(raw) - len(raw.replace(b"{", b"").replace(b"[", b""))  # twice as fast as `count`
    return twin if twin and openers - len(twin.events) < MAX_DEPTH else None


def whole(twin: Any) -> Run:
    return Run.model_validate(msgspec.to_builtins(twin))
