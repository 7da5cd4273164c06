"""A team as plain data: what `port` learns from a contract or an app, and what its templates turn into code.

An expression is trusted Python. It may use builtins, the modules `re` and `json`, the blueprint's `constants`, and:

- `state.request`, `state.turns`, and `state.result`, which is the latest reply as text
- `state.STAGE`, the list of that stage's replies, each a str or an instance of its model
- `latest(state.STAGE)`, the last of those, or ""

An `identifier`, a stage's `name` and a tool's `function` are valid names in Python. Any other text is the user's.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rolecall._internal.scaffold.models import Model

# The ends. LIMIT is that of a loop that has had all its rounds.
ACCEPT, REJECT, LIMIT = "accept", "reject", "limit"
ENDS = (ACCEPT, REJECT, LIMIT)
DONE = "done"  # what an app that rejects nothing calls its end
# No stage's name and no role's identifier may be one of these.
RESERVED = frozenset(
    {*ENDS, DONE, "user", "system", "team"}
    | {"accepted", "request", "result", "stop_reason", "turns", "id", "state", "chat", "calls", "messages", "config"}
    | {"problem", "stage", "transcript", "field", "model", "tools"}
    | {"bool", "dict", "int", "list", "str", "tuple", "property"}
    | {"construct", "copy", "fields", "json", "schema", "validate", "model_config", "model_fields", "model_dump"}
)


class Code(NamedTuple):
    expression: str


Text = list[str | Code]


@dataclass(frozen=True)
class Tool:
    """A plain function in the project's tools.py."""

    function: str
    parameters: dict[str, str] = field(default_factory=dict)  # name -> annotation, with its default if it has one
    is_async: bool = False


@dataclass(frozen=True)
class Role:
    """Its model is asked through OpenAI's client."""

    name: str
    identifier: str
    model: str
    instructions: Text
    tools: list[Tool] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # by the names of OpenAI's chat API
    base_url: str | None = None
    key_variable: str | None = None
    most_tool_rounds: int | None = None
    answers_after_tools: bool = True  # after its last round of calls. If not, AutoGen makes their result its reply.
    hands_off_to: list[str] = field(default_factory=list)  # identifiers


@dataclass
class Route:
    test: str  # an expression; empty for the last
    to: str  # a stage's name, or an end
    unless: str = ""  # an expression; if it holds, the route leads to REJECT instead


class Check(NamedTuple):
    fault: str  # an expression over `text`, and `reply` if there is a model, that fails a reply
    complaint: str  # what the role is then told


@dataclass(eq=False)
class Stage:
    """One turn of a role. Two stages may have roles of one name with different instructions."""

    name: str
    role: Role
    prompt: Text  # the one user message that the role gets
    routes: list[Route] = field(default_factory=list)  # the first that holds wins
    model: Model | None = None  # of its reply
    sees_chat: bool = False  # before its prompt, if it has one, it gets the request and all earlier replies
    todos: list[str] = field(default_factory=list)
    sends_model: bool = True  # as structured output; otherwise the prompt asks for it
    type: str | None = None  # of its message
    remembers_calls: bool = False  # in the chat, it also sees its own earlier tool calls and their results
    checks: list[Check] = field(default_factory=list)
    file: str | None = None  # that its reply is saved in
    coordinator_says: str | None = None  # its reply where the framework's own coordinator can be its role

    @property
    def targets(self) -> list[str]:
        names = [name for route in self.routes for name in ((route.to, REJECT) if route.unless else (route.to,))]
        return list(dict.fromkeys(names))


@dataclass
class ChatStop:
    speakers: list[str] | None  # identifiers; None is anybody
    word: str | None  # if the test is just that `text` contains it
    test: str  # an expression over `text`
    to: str  # an end


@dataclass
class Chat:
    """The routes again, if the roles take turns in order, all see the chat, and only the last message ends it."""

    most_turns: int | None
    stops: list[ChatStop]


@dataclass
class Blueprint:
    stages: list[Stage]  # it starts with the first
    request: str | None  # the app's own task; with None it takes one from its user
    result: Text  # what it prints
    models: list[Model] = field(default_factory=list)  # each after those that it uses
    chat: Chat | None = None
    todos: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # for the command's output
    most_steps: int | None = None  # the most turns that it can take
    asks_for_request: str | None = None  # the prompt of `input`; with None the request is its first argument
    constants: dict[str, int] = field(default_factory=dict)  # by their names, in capitals
    most_attempts: int | None = None  # at a reply that passes its checks; with None no reply is checked
    has_fallback: bool = False  # a rollback path, for work that is not accepted

    @property
    def roles(self) -> list[Role]:
        """One for each name, as its first stage has it."""
        first: dict[str, Role] = {}
        for stage in self.stages:
            first.setdefault(stage.role.identifier, stage.role)
        return list(first.values())

    def leading_to(self, name: str) -> list[Stage]:
        return [stage for stage in self.stages if name in stage.targets]
