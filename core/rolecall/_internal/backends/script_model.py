"""The shape of a script file. The descriptions are what editors show."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from rolecall._internal.backends.results import check_references
from rolecall._internal.document import Strict, Text, as_list
from rolecall._internal.names import fold, nearest
from rolecall._internal.values import as_text, plain

FAULTS = ("timeout", "disconnect", "malformed", "truncated", "refusal")


def _check_fault(value: Any) -> Any:
    if (isinstance(value, int) and 400 <= value <= 599) or value in FAULTS:
        return value
    raise ValueError(f"expected an HTTP status from 400 to 599, or a fault; {nearest(str(value), FAULTS)}")


def _check_calls(calls: list[Any]) -> list[Any]:
    for call in calls:
        if not (isinstance(call, dict) and call and all(isinstance(a, dict | str | None) for a in call.values())):
            raise ValueError("expected {tool: {argument: value}}, or a list of those")
    check_references(calls)
    return calls


_Calls = Annotated[
    list[Any],
    BeforeValidator(as_list, json_schema_input_type=dict[str, Any] | list[dict[str, Any]]),
    AfterValidator(_check_calls),
    Field(min_length=1),
]
_Fault = Annotated[
    Any, AfterValidator(_check_fault), WithJsonSchema({"anyOf": [{"type": "integer"}, {"enum": list(FAULTS)}]})
]


class ReplySpec(Strict):
    """One reply."""

    say: Text | None = Field(default=None, description="The reply's text, or with a status in fail, the error's.")
    data: Annotated[Any, AfterValidator(check_references)] = Field(
        default=None, alias="json", description="Structured output."
    )
    call: _Calls | None = Field(default=None, description="{tool: arguments}; a list makes parallel calls.")
    handoff: Text | None = Field(default=None, description="The role to hand off or delegate to.")
    fail: _Fault = Field(default=None, description="Fails one HTTP attempt.")
    retry_after: Annotated[float, Field(ge=0)] | None = Field(default=None, description="Seconds, with a status.")
    approval: Literal["approved", "rejected"] | None = Field(default=None, description="The user's decision.")
    when: Text | None = Field(default=None, description="Only for a request with this text; tried first.")
    repeat: bool = Field(default=False, description="Never used up.")

    @property
    def typed(self) -> str:
        """As the user would give it."""
        return as_text(self.data) if self.say is None else self.say

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        given = self.model_fields_set - {"when", "repeat", "retry_after"}
        if not given:
            raise ValueError("a reply needs say, json, call, handoff, fail or approval")
        if self.retry_after is not None and not isinstance(self.fail, int):
            raise ValueError("retry_after goes with an HTTP status in fail")
        alone = {"approval"} if self.fail in ("truncated", "refusal") else {"approval", "fail"}
        is_error_with_text = isinstance(self.fail, int) and given == {"fail", "say"}
        if len(given) > 1 and given & alone and not is_error_with_text:
            raise ValueError(f"{min(given & alone)} is a reply by itself")
        if "data" in given and given - {"data", "fail"}:
            raise ValueError("json is a reply by itself")
        return self


def _as_reply(value: Any) -> Any:
    if isinstance(value, dict):
        if len(value) == 1 and not (key := str(next(iter(value)))).replace("_", "").islower():
            raise ValueError(f'if "{key}: ..." is the text of a reply, put it in quotes')
        return value
    if value is None:
        raise ValueError('a reply is empty; for a blank one write ""')
    return value if isinstance(value, list) else {"say": value}


_Reply = Annotated[ReplySpec, BeforeValidator(_as_reply, json_schema_input_type=str | float | ReplySpec)]
_Replies = Annotated[list[_Reply], BeforeValidator(as_list, json_schema_input_type=_Reply | list[_Reply])]


class ScriptSpec(Strict):
    """What the model, the user and the tools say."""

    editor_schema: str | None = Field(default=None, alias="$schema", description="For editors.")
    extends: Text | None = Field(default=None, description="A script whose roles and tools count, unless given here.")
    replies: dict[str, _Replies] = Field(default={}, description="Each role's replies, in the order of asking.")
    default: _Reply | None = Field(default=None, description="For any agent with no reply left.")
    tools: dict[str, Any] = Field(default={}, description="Canned results: a value, {fail: TEXT}, or a list of those.")

    def on_top_of(self, base: "ScriptSpec") -> "ScriptSpec":
        """Its roles and tools take the place of the base's, each as a whole."""
        ours, theirs = as_written(self), as_written(base)
        merged = {key: value for key, value in (theirs | ours).items() if key != "extends"}
        for key in {"replies", "tools"} & ours.keys() & theirs.keys():
            own = {fold(name): name for name in ours[key]}
            merged[key] = {own.get(fold(name), name): value for name, value in theirs[key].items()} | ours[key]
        return ScriptSpec.model_validate(merged)

    def misplaced(self) -> list[tuple[tuple[str | int, ...], str]]:
        """Replies that their role could never give, each with its place."""
        faults: list[tuple[tuple[str | int, ...], str]] = []
        for role, replies in self.replies.items():
            for index, reply in enumerate(replies):
                if fold(role) == "user" and (reply.call or reply.handoff or reply.fail not in (None, "disconnect")):
                    cause = "the user can only say something, give an approval, or leave with {fail: disconnect}"
                    faults.append((("replies", role, index), cause))
                elif fold(role) != "user" and reply.approval:
                    faults.append((("replies", role, index), "only user gives approvals"))
        if self.default and self.default.approval:
            faults.append((("default",), "only user gives approvals"))
        return faults


def as_written(spec: ScriptSpec | ReplySpec) -> Any:
    """A script or one of its replies as plain data, with the keys that a file has."""
    return plain(spec.model_dump(by_alias=True, exclude_unset=True))
