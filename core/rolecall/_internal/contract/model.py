"""The shape of a contract file. The descriptions are what editors show."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    WithJsonSchema,
    WrapValidator,
    field_validator,
    model_validator,
)

from rolecall._internal.document import Strict, Text, as_list
from rolecall.run import _Decision, _Form, _Reason, _Status

Word = Annotated[Text, Field(min_length=1)]
Words = Annotated[list[Word], BeforeValidator(as_list, json_schema_input_type=Word | list[Word])]
SomeWords = Annotated[Words, Field(min_length=1)]
Where = Annotated[dict[str, Any], Field(min_length=1)]
Count = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0)]
Per = Literal["run", "thread"]


def _about(description: str, alias: str | None = None) -> Any:
    return Field(default=None, description=description, alias=alias)


def _one_or_more(item: Any) -> Any:
    return BeforeValidator(as_list, json_schema_input_type=item | list[item])


class SelectorSpec(Strict):
    """Picks events. Its keys are ANDed, and a list means any of."""

    sender: SomeWords | None = _about("The role that sent the message or made the call.", "from")
    to: SomeWords | None = _about("The message's recipient.")
    type: SomeWords | None = _about("The message's stated type, or its name under `messages`.")
    task: SomeWords | None = _about("A CrewAI task's name.")
    tool: SomeWords | None = _about("Sees calls of this tool.")
    status: Annotated[list[_Status], _one_or_more(_Status), Field(min_length=1)] | None = _about("Sees tool results.")
    step: SomeWords | None = _about("Sees steps with this name or branch.")
    approval: Annotated[list[_Decision], _one_or_more(_Decision), Field(min_length=1)] | None = _about(
        "Sees approvals."
    )
    prompt: SomeWords | None = _about("Sees the requests of this role's model. Their text is all that it was sent.")
    contains: SomeWords | None = _about("Literal text; case matters.")
    matches: SomeWords | None = _about("An RE2 pattern, found anywhere in the text.")
    where: Where | None = _about("Dotted path -> a value, or {lt, le, gt, ge, in}. `*` is the items of a list.")
    unless: "SelectorSpec | None" = _about("The event in hand must not fit this.", "not")
    any_of: "Annotated[list[SelectorSpec], Field(min_length=1)] | None" = _about("It must fit one of these.", "any")


def _type_as_selector(value: Any) -> Any:
    return {"type": value} if isinstance(value, str | int | float) else value


Pick = Annotated[SelectorSpec, BeforeValidator(_type_as_selector, json_schema_input_type=str | SelectorSpec)]
Picks = Annotated[list[Pick], Field(min_length=1)]


class MessageSpec(SelectorSpec):
    """Which messages get this name, and what they must hold."""

    shape: Annotated[Any, WithJsonSchema({"type": ["object", "string"]})] = _about(
        "A JSON Schema, the path of one, or a pydantic class as `file.py:Class`.", "schema"
    )


class BudgetSpec(Strict):
    """Upper limits."""

    turns: Count | None = _about("Messages from agents.")
    tool_calls: Count | None = _about("Tool calls that were not denied.")
    model_calls: Count | None = _about("Answered model requests.")
    tokens: Count | None = _about("Input and output tokens.")
    usd: Amount | None = _about("The cost of the model calls.")
    seconds: Amount | None = _about("Wall-clock time.")
    per: Per = Field(default="run", description="Whether the limits are for each Run, or for all Runs of a thread.")

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.model_fields_set == {"per"}:
            raise ValueError("per needs a limit beside it, such as usd or tool_calls")
        return self


class RoleSpec(Strict):
    """A member of the team."""

    aliases: Words = Field(default=[], description="Other names or globs that mean this role.")
    optional: bool = Field(default=False, description="The role need not act.")
    tools: Words = Field(default=[], description="The only tools that it may call.")
    models: Words | None = _about("The only models that it may call.")
    hands_off_to: Words | None = _about("The only roles that it may hand off or delegate to.")
    budget: BudgetSpec | None = None


class GroundedSpec(Strict):
    """Which values must have come from somewhere."""

    matches: SomeWords = Field(
        description="Each match of these patterns in the event's text.",
        json_schema_extra={"minItems": 1},  # pydantic 2.11 leaves it out
    )


def _either(mapping: Any, other: Any) -> Any:
    """A union that is settled by the value's shape, so that an error speaks of one form alone."""

    def validate(value: Any, handler: Any) -> Any:
        return TypeAdapter(mapping if isinstance(value, Mapping) else other).validate_python(value, strict=True)

    return WrapValidator(validate)


_PathPairs = Annotated[dict[str, Word], Field(min_length=1)]
_SamePaths = Annotated[_PathPairs | SomeWords, _either(_PathPairs, SomeWords)]
_GroundedValues = Annotated[GroundedSpec | SomeWords, _either(GroundedSpec, SomeWords)]

# Each form of rule: its leading key -> the keys that may go with it.
RULE_FORMS = {
    "never": ("after", "same"),
    "each": ("must", "followed_by", "preceded_by", "next", "grounded", "in", "same"),
    "count": ("min", "max"),
    "sum": ("field", "max"),
    "distinct": (),
    "agree": ("field",),
    "no_loop": (),
    "state": (),
    "python": (),
}


class RuleSpec(Strict):
    """One rule. It has exactly one of never, each, count, sum, distinct, agree, no_loop, state and python."""

    name: Word | None = _about("The message of this rule's finding.")
    never: Pick | None = _about("No event may fit this.")
    after: Pick | None = _about("With `never`: only once this has happened.")
    each: Pick | None = _about("The events that must, followed_by, preceded_by, next and grounded are about.")
    must: Pick | None = _about("Each event must fit this too.")
    followed_by: Pick | None = _about("This must happen some time after each event.")
    preceded_by: Pick | None = _about("This must have happened before each event.")
    next: Pick | None = _about("The next message, if there is one, must fit this.")
    grounded: _GroundedValues | None = _about(
        "Paths, or {matches: PATTERN}. Each value there was in an earlier source."
    )
    sources: Annotated[Picks, _one_or_more(Pick)] | None = _about(
        "With `grounded`: the sources. Default: the user's messages and ok results.", "in"
    )
    same: _SamePaths | None = _about(
        "With after, followed_by or preceded_by: paths that are equal in both events, or a mapping of such paths."
    )
    count: Pick | None = _about("The events that min and max count.")
    min: Count | None = None
    max: Amount | None = None
    sum: Pick | None = _about("The events whose `field` adds up to no more than `max`.")
    distinct: Picks | None = _about("These may not say the same, case and spacing aside.")
    agree: Picks | None = _about("These must end with the same `field`.")
    field: Word | None = _about("With `agree` or `sum`: a dotted path.")
    no_loop: Annotated[int, Field(ge=2)] | None = _about("No role repeats a message or call this many times.")
    state: Where | None = _about("The Flow's final state, in the form of `where`.")
    python: Annotated[Any, WithJsonSchema({"type": "string"})] = _about("A `rolecall.rule`, as `file.py:function`.")
    per: Per | None = _about(
        "What the rule looks at. Default: the thread for preceded_by, after, grounded and sum, and else the Run."
    )

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        given = {"in" if key == "sources" else key for key in self.model_fields_set - {"name", "per"}}
        leads = [key for key in RULE_FORMS if key in given]
        if len(leads) != 1:
            raise ValueError(f"a rule has exactly one of {', '.join(RULE_FORMS)}")
        lead = leads[0]
        if stray := sorted(given - {lead, *RULE_FORMS[lead]}):
            raise ValueError(f"{stray[0]} does not go with {lead}")
        if self.sources and not self.grounded:
            raise ValueError("in goes with grounded")
        needed = [key for key in RULE_FORMS[lead] if key not in ("same", "in")]
        if lead in ("each", "count", "agree") and given.isdisjoint(needed):
            raise ValueError(f"{lead} needs {' or '.join(needed)}")
        if lead == "sum" and not given.issuperset(needed):
            raise ValueError("sum needs field and max")
        if self.same and not (self.after or self.followed_by or self.preceded_by):
            raise ValueError("same goes with after, followed_by or preceded_by")
        if self.count and self.max is not None and not self.max.is_integer():
            raise ValueError("the max of a count is a whole number")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is greater than max")
        return self

    @property
    def most(self) -> int | None:
        """The `max` of a `count`."""
        return int(self.max) if self.count and self.max is not None else None

    @property
    def same_pairs(self) -> list[tuple[str, str]]:
        """Each path in the first event, with the one in the other."""
        return list(self.same.items()) if isinstance(self.same, dict) else [(path, path) for path in self.same or ()]


class OutputSpec(Strict):
    """A form, with what a table must have."""

    form: _Form
    columns: SomeWords | None = _about("Names in its header, in any order and case. It may have others.")
    min_rows: Count | None = _about("Default: 1.")

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if self.form != "table" and (stray := sorted(self.model_fields_set - {"form"})):
            raise ValueError(f"{stray[0]} goes with the form table")
        return self


def _form_as_output(value: Any) -> Any:
    return {"form": value} if isinstance(value, str) else value


_Output = Annotated[OutputSpec, BeforeValidator(_form_as_output, json_schema_input_type=_Form | OutputSpec)]


class OutputsSpec(Strict):
    """What the team must deliver: one `fallback` form, or one form for each of its `branches`."""

    fallback: _Output | None = None
    branches: Annotated[dict[str, _Output], Field(min_length=1)] | None = None
    tools: dict[str, _Form] = Field(default={}, description="Tools whose successful call is an output.")
    files: Words = Field(default=[], description="Globs. A file here that the Run makes or changes is an output.")

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if (self.fallback is None) == (self.branches is None):
            raise ValueError("give either fallback or branches")
        return self


def _function_as_rule(value: Any) -> Any:
    return {"python": value} if callable(value) else value


class PriceSpec(Strict):
    """Dollars for a million tokens."""

    input: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    output: Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ContractSpec(Strict):
    """What a team must do. Every key is optional and, left out, checks nothing."""

    editor_schema: str | None = _about("For editors.", "$schema")
    name: Word | None = None
    roles: dict[str, RoleSpec] | None = _about("Each must act, unless it is optional; nobody else may.")
    messages: dict[str, MessageSpec] | None = _about("Names each message that states no type; the first match wins.")
    order: Picks | None = _about("Each must appear, and their first appearances come in this order.")
    final_owner: Word | None = _about("Sends the last message, and nobody else ends the run.")
    stop: Annotated[list[_Reason], _one_or_more(_Reason), Field(min_length=1)] | None = _about("Allowed stop reasons.")
    budget: BudgetSpec | None = None
    prices: dict[str, PriceSpec] = Field(default={}, description="By model or glob, ahead of the list prices.")
    approvals: Words = Field(default=[], description="Tools that need a person's yes, call by call.")
    rules: list[Annotated[RuleSpec, BeforeValidator(_function_as_rule)]] = Field(default=[])
    outputs: OutputsSpec | None = None
    redact: Words = Field(default=[], description="RE2 patterns of your own for what must not reach the disk.")

    @field_validator("roles", "messages", mode="before")
    @classmethod
    def _allow_bare_names(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: {} if entry is None else entry for name, entry in value.items()}
        return value
