"""What a field is for, going by its name or label, and what a visitor puts into it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rolecall._internal.kit.task import Task
from rolecall._internal.providers.detect import DUMMY_KEY
from rolecall._internal.runner.entries.uploads import upload
from rolecall._internal.samples import kind_of, resolved, text_for, value_for, with_value

Purpose = Literal["password", "key", "owner", "id", "setting", "task", "email", "name", "model", "url", "date", "other"]

UNDOES = re.compile(
    r"(?<![a-z])(clear|reset|delete|remove|purge|cancel|stop|shut_?down|restart|forgot|(log|sign)[ _-]?(out|off)"
    r"|new (chat|conversation|session)|start over)(?![a-z])",
    re.I,
)
SIGNS_IN = re.compile(r"(log|sign)[ _-]?in|authenticate|\btoken\b|unlock", re.I)
SIGNS_UP = re.compile(r"regist(er|ration)|sign[ _-]?up|create (an |new )?account|new user", re.I)

IDENTIFYING: tuple[Purpose, ...] = ("owner", "name", "email")  # the fields that say whose request it is
_OWNERS = r"(user|session|thread|conversation|conv|convo|chat|client|customer|account|tenant|visitor|member|sender)"
# These say whose request it is only with `id` after them.
_WITH_ID = r"(memory|context|dialog|room|channel|workspace|org|device|browser|person|patient|student|employee|player)"
# The first that fits the name's words decides.
_PURPOSES: dict[Purpose, str] = {
    "password": r"\b(password|passwd|passcode|passphrase|pwd|pin|access code)\b",
    "owner": rf"\b({_OWNERS}|{_WITH_ID}) ?(id|uuid|key|token|identifier)\b|^(x )?({_OWNERS}|sid|uid)$",
    "key": r"\bapi ?(key|token)\b|\b(key|token|secret|authorization)( optional| required| here)?$",
    "id": r"\b(id|uuid)$",
    "setting": r"\bsystem (prompt|message|instructions?)\b|\b(history|role)$",
    "email": r"\be ?mail( address)?$",
    "name": rf"\b({_OWNERS}|your|first|last|full|nick|display|login) ?name\b|^(name|login)$",
    "model": r"\b(model|deployment|llm)( name)?$",
    "url": r"\b(url|uri|link|endpoint|website)s?\b",
    "task": r"\b(task|topic|query|q|question|ask|input|prompt|request|goal|subject|messages?|msg|text|content|idea"
    r"|describe|description|requirements?|instructions?|search)\b",
    "date": r"\bdate\b",
}
_MOST_DEPTH = 6
_OPEN_KEYS = ("message", "query", "topic", "input")  # for an object that does not say what it holds


def words_of(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def purpose_of(*names: str | None) -> Purpose:
    """The first of a field's names that says anything decides."""
    for name in filter(None, names):
        for purpose, pattern in _PURPOSES.items():
            if re.search(pattern, words_of(name)):
                return purpose
    return "other"


def id_key(name: str) -> str:
    """The same for `session_id`, `sessionId`, `session` and `X-Session-Id`."""
    return re.sub(r"^x | ?(id|uuid)$| ", "", words_of(name))


class Account(NamedTuple):
    name: str | None  # None if a password is all that the app asks for
    password: str


class _Slot(NamedTuple):
    """A place for a value in a JSON Schema."""

    path: tuple[str, ...]
    schema: dict[str, Any]
    is_required: bool

    @property
    def name(self) -> str:
        return next((key for key in reversed(self.path) if key != "*"), "")

    @property
    def purpose(self) -> Purpose:
        return purpose_of(self.name)

    @property
    def is_file(self) -> bool:
        return self.schema.get("format") == "binary" or "contentMediaType" in self.schema

    @property
    def is_free_text(self) -> bool:
        is_bound = self.schema.keys() & {"enum", "const", "pattern", "format"}
        return kind_of(self.schema) == "string" and not (is_bound or self.is_file)

    @property
    def is_open_object(self) -> bool:
        return kind_of(self.schema) == "object" and not self.schema.get("properties")


@dataclass
class Visitor:
    """One user of an app. The second has another name, and another value for each id."""

    number: int = 1
    ids: dict[str, Any] = field(default_factory=dict)  # those that the app has handed out, by `id_key`
    account: Account | None = None  # the one to sign in with, if not a made-up one

    @property
    def made_up_account(self) -> Account:
        return Account(f"visitor{self.number}", f"Rolecall-pass-{self.number}")

    @property
    def email(self) -> str:
        return f"visitor{self.number}@example.com"

    def text_for(self, purpose: Purpose, name: str = "") -> str | None:
        """None for a field that takes any text."""
        user, password = self.account or self.made_up_account
        user = user or f"visitor{self.number}"
        unique = f"00000000-0000-4000-8000-{self.number:012}"
        texts: dict[Purpose, str] = {
            "password": password,
            "key": DUMMY_KEY,
            "owner": user if re.search("user|customer|member|account", name, re.I) else unique,
            "id": unique,
            "email": user if "@" in user else self.email,
            "name": user,
            "model": "gpt-4.1-mini",
            "url": "http://127.0.0.1:9/",
            "date": "2030-01-02",
            "setting": "user" if name.lower().endswith("role") else "Be brief.",
        }
        return texts.get(purpose)

    def fill(self, schema: dict[str, Any], task: Task | None, makes_up_owners: bool = True) -> Any:
        """A value for a JSON Schema: what it requires, each field that says whose request it is, and the input."""
        slots = list(_slots(schema, schema, (), True))
        takers, filled = _takers(slots), None
        for slot in slots:
            is_identifying = slot.purpose in IDENTIFYING and kind_of(slot.schema) in ("string", "integer")
            if task and slot in takers and (slot.is_required or not task.fields):
                value = _holding(slot, task)
            elif slot.is_required or (is_identifying and (makes_up_owners or id_key(slot.name) in self.ids)):
                value = self._made_up(slot, schema)
            else:
                continue
            filled = with_value(filled, slot.path, value)
        return filled

    def _made_up(self, slot: _Slot, root: dict[str, Any]) -> Any:
        kind = kind_of(slot.schema)
        if kind == "object":
            return {}
        if kind == "array" and not slot.schema.get("minItems") and slot.purpose == "setting":
            return []
        if slot.is_file:
            return upload("Some notes.")
        if slot.purpose in ("owner", "id", "name", "email") and kind in ("string", "integer"):
            return self._id_for(slot)
        if slot.schema.get("format") == "uri":
            return self.text_for("url")
        definitions = {key: root[key] for key in ("$defs", "components") if key in root}
        return value_for(slot.schema | definitions, lambda path: self.text_for(slot.purpose, slot.name) or "text")

    def _id_for(self, slot: _Slot) -> Any:
        schema, key = slot.schema, id_key(slot.name)
        if key in self.ids:
            return self.ids[key]
        if slot.purpose == "id" and "" in self.ids:  # the app called it just `id`
            return self.ids[""]
        if options := schema.get("enum"):
            return options[(self.number - 1) % len(options)]
        if kind_of(schema) == "integer":
            return value_for(schema) + self.number - 1
        unique, pattern = self.text_for("id") or "", schema.get("pattern", "")
        if form := schema.get("format"):
            return self.text_for("email") if form == "email" else unique
        sample = text_for(pattern).ljust(schema.get("minLength", 0), "0")
        candidates = [self.text_for(slot.purpose, slot.name) or "", unique, unique.replace("-", ""), str(self.number)]
        candidates += [sample[:-1] + last[self.number - 1] for last in ("12", "ab", "AB")]
        least, most = schema.get("minLength", 0), schema.get("maxLength", 100)
        return next((each for each in candidates if least <= len(each) <= most and re.search(pattern, each)), sample)


def place_for_input(schema: dict[str, Any]) -> Purpose | None:
    """What the best field that would get the input is for."""
    purposes = [slot.purpose for slot in _takers(list(_slots(schema, schema, (), True)))]
    return "task" if "task" in purposes else next(iter(purposes), None)


def _slots(part: Any, root: dict[str, Any], path: tuple[str, ...], is_required: bool) -> Iterator[_Slot]:
    """An object comes before its fields. What is optional is entered only if it then requires nothing."""
    part = resolved(part, root)
    slot = _Slot(path, part, is_required)
    can_enter = len(path) < _MOST_DEPTH and (is_required or not part.get("required"))
    needs_one_item = kind_of(part) == "array" and is_required and part.get("minItems", 0) <= 1
    if can_enter and needs_one_item and slot.purpose != "setting":
        yield from _slots(part.get("items", {}), root, (*path, "*"), True)
        return
    yield slot
    if can_enter:
        for name, inner in part.get("properties", {}).items():
            yield from _slots(inner, root, (*path, name), is_required and name in part.get("required", ()))


def _takers(slots: list[_Slot]) -> list[_Slot]:
    """The slots that get the input: all that must have some text, or else the one that suits it best."""
    texts = [slot for slot in slots if slot.is_free_text and slot.path[:1] not in (("header",), ("cookie",))]
    required = [slot for slot in texts if slot.is_required]
    optional = [slot for slot in texts if not slot.is_required]
    takers = [slot for slot in required if slot.purpose in ("task", "other")]
    if not any(slot.purpose == "task" for slot in takers):
        takers += [slot for slot in optional if slot.purpose == "task"][:1]
    next_best = [
        *(slot for slot in slots if slot.is_required and (slot.is_file or slot.is_open_object)),
        *(slot for slot in required if slot.purpose in ("url", "email") or slot.name in ("name", "chat")),
        *(slot for slot in optional if slot.purpose == "other" and slot.schema.get("default") in (None, "")),
    ]
    return takers or next_best[:1]


def _holding(slot: _Slot, task: Task) -> Any:
    if slot.is_file:
        return upload(task.text)
    if slot.is_open_object:
        return task.fields or dict.fromkeys(_OPEN_KEYS, task.text)
    return value_for(slot.schema, lambda path: task.text)
