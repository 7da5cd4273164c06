"""What the templates need to know of a blueprint, beyond its data."""

import ast
import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.scaffold.blueprint import ACCEPT, DONE, ENDS, LIMIT, REJECT, Blueprint, Code, Role, Route, Stage
from rolecall._internal.scaffold.code import identifier, literal
from rolecall._internal.scaffold.texts import Texts


class AppParts:
    """A *label* is what a route returns: a stage's name or an end. Where nothing is rejected, the only end is DONE."""

    def __init__(self, plan: Blueprint) -> None:
        self._plan = plan
        self.is_checked = plan.most_attempts is not None
        self.can_reject = self.is_checked or bool(plan.leading_to(REJECT))
        self.has_chat = any(stage.sees_chat for stage in plan.stages)
        self.keeps_calls = any(stage.remembers_calls for stage in plan.stages)
        self.used = {name for source in self._expressions() for name in _names_in(source)}
        self.texts = Texts({stage.name for stage in plan.stages if not stage.model})
        self.ends = [end for end in (*ENDS, DONE) if self.leading_to(end)]
        self._clients_have_settings = True

    def leave_settings_out(self) -> None:
        """For a template that gives a model's settings to the agent, and not to its client."""
        self._clients_have_settings = False

    def leave_turns_out(self) -> None:
        """For a template whose framework passes the replies on. Only the result and a relay's gate read the state."""
        sources = [piece.expression for piece in self._plan.result if isinstance(piece, Code)]
        sources += self._tests(self._plan.stages[-1]) if self.relay else []
        self.used = {name for source in sources for name in _names_in(source)}

    @property
    def kept(self) -> list[Stage]:
        """The stages whose replies are read."""
        return [stage for stage in self._plan.stages if f"state.{stage.name}" in self.used]

    def _expressions(self) -> Iterator[str]:
        texts = [self._plan.result]
        for stage in self._plan.stages:
            texts += [stage.prompt, stage.role.instructions]
            yield from self._tests(stage)
        yield from (piece.expression for text in texts for piece in text if isinstance(piece, Code))

    def _tests(self, stage: Stage) -> list[str]:
        if len({self._label(name) for name in stage.targets}) < 2:
            return []
        return [test for route in stage.routes for test in (route.test, route.unless) if test]

    def _label(self, name: str) -> str:
        return DONE if name in (ACCEPT, LIMIT) and not self.can_reject else name

    def routes(self, stage: Stage) -> list[Route]:
        """They lead to labels."""
        routes = [replace(route, to=self._label(route.to)) for route in stage.routes]
        return [Route("state.problem", REJECT), *routes] if self.is_checked else routes

    def targets(self, stage: Stage) -> list[str]:
        return replace(stage, routes=self.routes(stage)).targets

    def chooses(self, stage: Stage) -> bool:
        return len(self.targets(stage)) > 1

    def leading_to(self, label: str) -> list[Stage]:
        return [stage for stage in self._plan.stages if label in self.targets(stage)]

    def stages_of(self, role: Role) -> list[Stage]:
        return [stage for stage in self._plan.stages if stage.role.identifier == role.identifier]

    @property
    def takes_turns(self) -> bool:
        """Whether the roles always come round in their order."""
        order = [role.identifier for role in self._plan.roles]
        place = {stage.name: order.index(stage.role.identifier) for stage in self._plan.stages}
        return all(
            place[target] == (place[stage.name] + 1) % len(order)
            for stage in self._plan.stages
            for target in stage.targets
            if target not in ENDS
        )

    @property
    def has_role_twice_in_a_row(self) -> bool:
        stages = self._plan.stages
        return any(own.name in stage.targets for stage in stages for own in self.stages_of(stage.role))

    @property
    def is_plain_chat(self) -> bool:
        """Whether `chat` says it all: no role has a prompt of its own, or instructions that change."""
        plan = self._plan
        if plan.chat is None or self.is_checked or self.can_reject != any(s.to == REJECT for s in plan.chat.stops):
            return False
        return not any(
            any(stage.prompt) or any(isinstance(piece, Code) for piece in stage.role.instructions)
            for stage in plan.stages
        )

    @property
    def relay(self) -> list[str]:
        """Whose text each role gets, if they speak once each, in order, and get nothing but that text. Else empty."""
        stages = self._plan.stages
        if self.is_checked or self.has_chat or self._plan.has_fallback or len(stages) > len(self._plan.roles):
            return []
        sources = []
        authors: dict[str | Code, str] = {Code("state.request"): "user"}
        for stage, after in zip(stages, [*stages[1:], None], strict=True):
            role, prompt = stage.role, [piece for piece in stage.prompt if piece]
            is_in_line = stage.targets == [after.name] if after else set(stage.targets) <= set(ENDS)
            is_plain = self.speaker(role) == role.identifier and all(isinstance(p, str) for p in role.instructions)
            if not (is_in_line and is_plain) or stage.model or len(prompt) != 1 or prompt[0] not in authors:
                return []
            sources.append(authors[prompt[0]])
            authors |= {Code(form.format(stage.name)): role.identifier for form in ("latest(state.{})", "state.{}[-1]")}
        return sources

    def _client_of(self, role: Role) -> tuple[Any, ...]:
        return role.model, role.base_url, role.key_variable, role.settings if self._clients_have_settings else {}

    def _sharing_client(self, role: Role) -> list[Stage]:
        return [stage for stage in self._plan.stages if self._client_of(stage.role) == self._client_of(role)]

    @property
    def clients(self) -> list[Role]:
        """The first role of each model, with its settings."""
        return [stage.role for stage in self._plan.stages if self._sharing_client(stage.role)[0] is stage]

    def client(self, role: Role) -> str:
        """The name of the function that makes its model's client."""
        if len(self.clients) == 1:
            return "chat_model"
        models = [identifier(each.model, set()) for each in self.clients]
        if models.count(name := identifier(role.model, set())) == 1:
            return f"{name}_client"
        if [self._client_of(each) for each in self.clients if not each.settings] == [self._client_of(role)]:
            return "chat_model"
        return f"{self._sharing_client(role)[0].name}_model"

    def client_arguments(self, role: Role) -> list[str]:
        arguments = [f"model={literal(role.model)}"]
        if role.base_url:
            arguments.append(f"base_url={literal(role.base_url)}")
        if role.key_variable:
            arguments.append(f"api_key=os.environ[{literal(role.key_variable)}]")
        if self._clients_have_settings:
            arguments += [f"{name}={literal(value)}" for name, value in role.settings.items()]
        return arguments

    def speaker(self, role: Role) -> str:
        """Its name where a framework takes only a word. It folds as the role's name does, if any word can."""
        if fold(role.identifier) == fold(role.name):
            return role.identifier
        word = re.sub(r"\W+", "_", role.name).strip("_")
        word = word if word.isidentifier() else f"_{word}"
        return word if word.isidentifier() and fold(word) == fold(role.name) else role.identifier

    def instructions(self, stage: Stage) -> str:
        return self.texts.expression(stage.role.instructions, f"{stage.role.identifier}_instructions")

    def prompt(self, stage: Stage) -> str | None:
        if stage.sees_chat and not any(stage.prompt):
            return None
        return self.texts.expression(stage.prompt, f"{stage.name}_prompt")


def _names_in(source: str) -> Iterator[str]:
    """Such as `latest` and `state.turns`."""
    for node in ast.walk(ast.parse(textwrap.dedent(source))):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            yield f"{node.value.id}.{node.attr}"


def reads_state(source: str) -> bool:
    return "state" in _names_in(source)
