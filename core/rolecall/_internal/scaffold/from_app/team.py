"""An app's team as a blueprint. What cannot be carried over becomes a TODO."""

import ast
import os
import re
from collections.abc import Iterator
from itertools import groupby

from rolecall._internal.errors import RolecallError
from rolecall._internal.samples import kind_of, resolved
from rolecall._internal.scaffold.blueprint import (
    ACCEPT,
    REJECT,
    RESERVED,
    Blueprint,
    Code,
    Role,
    Route,
    Stage,
    Tool,
)
from rolecall._internal.scaffold.code import identifier
from rolecall._internal.scaffold.from_app.chat import as_chat
from rolecall._internal.scaffold.from_app.clients import client_for
from rolecall._internal.scaffold.from_app.left_out import frozen_text, left_out
from rolecall._internal.scaffold.from_app.prompts import prompt_of
from rolecall._internal.scaffold.from_app.result import result_of
from rolecall._internal.scaffold.from_app.route_tests import TURNS, limits_of, tests_after
from rolecall._internal.scaffold.from_app.routes import LearntRoute, routes_for, targets_after
from rolecall._internal.scaffold.from_app.stages import SeenStage, paths_of
from rolecall._internal.scaffold.models import ReplyModels
from rolecall._internal.scaffold.tool_source import CopiedTools, OfferedTool, copy_tools, without_secrets
from rolecall._internal.search.describe.conditions import Unexplained
from rolecall._internal.search.describe.survey import Survey
from rolecall._internal.search.observe.prompts import shape_in
from rolecall._internal.search.observe.trace import SentRequest
from rolecall._internal.values import shorten

DEFAULT_MODEL = "gpt-4.1-mini"  # for a role that asks none
_SETTINGS = ("temperature", "top_p", "max_tokens", "seed", "frequency_penalty", "presence_penalty", "reasoning_effort")
_WORD_START = re.compile(r"(?<=\w)(?=[A-Z][a-z])")
_MOST_QUOTED = 400


class LearntTeam:
    """Raises RolecallError if no try shows a whole turn."""

    def __init__(self, found: Survey) -> None:
        self._found, self._paths = found, paths_of(found)
        if not self._paths:
            raise RolecallError(
                f"{found.name}: in no try did every role end its turn with a reply, so there is no team to port"
            )
        fullest = sorted(self._paths, key=lambda path: -len({turn.stage for turn in path.turns}))
        self._seen = list(
            dict.fromkeys([self._paths[0].turns[0].stage, *(turn.stage for path in fullest for turn in path.turns)])
        )
        self._limits = limits_of(self._paths, self._seen)
        self._todos: list[str] = []
        self._models, self._identifiers = ReplyModels(self._todos), dict[str, str]()
        self._learnt: dict[str, list[LearntRoute]] = {}
        self.tools = self._copy_tools()  # first, since it learns the secrets in the app's source

    def _copy_tools(self) -> CopiedTools | None:
        offered = {name: tool for stage in self._seen for name, tool in _sent(stage).tools.items()}
        files = {file: text for each in self._found.tries for file, text in each.trace.files.items()}
        wanted = [OfferedTool(name, tool.description, tool.parameters or {}) for name, tool in offered.items()]
        return copy_tools(wanted, files) if wanted else None

    def blueprint(self) -> Blueprint:
        for seen in self._seen:
            self._add_model(seen)
        stages = [self._stage(seen) for seen in self._seen]
        self._add_routes(stages)
        result = result_of(self._paths, self._seen, self._found, self._limits)
        tests = " ".join(
            [
                *(route.test for stage in stages for route in stage.routes),
                *(each.expression for each in result if isinstance(each, Code)),
            ]
        )
        typed = next((each for each in self._found.pool.first.trace.replies[:1] if each.point.kind == "person"), None)
        takes_input = any(source.kind == "input" and source.has_mark for source in self._found.pool.first.trace.sources)
        is_bounded = not any(path.ending in ("endless", "cut") for path in self._paths)
        return Blueprint(
            stages,
            None if takes_input else without_secrets(self._found.task or ""),
            result,
            self._models.all,
            as_chat(self._seen, stages, self._learnt, self._limits[TURNS]),
            [*self._todos, *dict.fromkeys(left_out(self._found, self._seen))],
            most_steps=self._limits[TURNS] if is_bounded else None,
            asks_for_request=typed and f"{typed.point.topic} ".lstrip(),
            constants={name: value for name, value in self._limits.items() if f" {name}" in tests},
        )

    def _add_model(self, seen: SeenStage) -> None:
        turn = seen.turns[0]
        shape = turn.path.shown_by.trace.questions[turn.first.point].shape
        if kind_of(schema := resolved(shape, shape)) == "object" and schema.get("properties"):
            whole = {"required": [*schema["properties"]]} | schema  # an example in a prompt marks none as required
            seen.model = self._models.add(
                _WORD_START.sub(" ", shape.get("title") or seen.name), whole if "title" not in shape else schema, shape
            )

    def _stage(self, seen: SeenStage) -> Stage:
        sent, teams = _sent(seen), self._found.corpus.teams.values()
        given = prompt_of(seen, any(team.is_conversation and seen.role in team.members for team in teams))
        client, taken = client_for(sent.url), {*RESERVED, *self._identifiers.values()}
        if seen.role not in self._identifiers:
            self._identifiers[seen.role] = identifier(seen.role, taken)
        functions = [self.tools.functions[name] for name in sent.tools if self.tools]
        role = Role(
            seen.role,
            self._identifiers[seen.role],
            sent.model or DEFAULT_MODEL,
            given.instructions,
            [Tool(name, is_async=bool(self.tools and name in self.tools.coroutines)) for name in functions],
            {name: value for name, value in sent.settings.items() if name in _SETTINGS},
            client.base_url,
            client.key_variable,
            self._found.tool_rounds(seen.role),
            self._found.answers_after_tools(seen.role),
        )
        if client.todo and client.todo not in self._todos:
            self._todos.append(client.todo)
        words = "".join(piece for piece in (*given.instructions, *given.prompt) if isinstance(piece, str))
        if frozen := frozen_text(words, self._found):
            given.todos.append(f"the app reads or computes a part of this prompt, which is copied as it was: {frozen}")
        question = seen.turns[0].path.shown_by.trace.questions[seen.turns[0].first.point]
        sends_model = question.is_enforced or shape_in(words) is None
        stage = Stage(seen.name, role, given.prompt, [], seen.model, given.sees_chat, given.todos, sends_model)
        stage.remembers_calls = given.sees_chat and bool(role.tools) and self._found.remembers_calls(seen.role)
        return stage

    def _add_routes(self, stages: list[Stage]) -> None:
        left = list(self._found.conditions.unexplained)
        for seen, stage in zip(self._seen, stages, strict=True):
            own = [each for each in self._found.conditions.unexplained if each.after in seen.points]
            tests = tests_after(seen.turns, self._seen, self._found, self._limits)
            routes, fits = routes_for(targets_after(seen), self._seen, tests, self._limits, is_understood=not own)
            self._learnt[seen.name], stage.routes = routes, [Route(route.on(), route.to) for route in routes]
            stage.todos += self._not_understood([each for each in own if each in left])
            left = [each for each in left if each not in own]
            if not (fits or own):
                stage.todos.append(f"what decides the way on from {seen.role} was not found, so its routes are a guess")
        self._todos += self._not_understood(left)
        if not any(REJECT in stage.targets for stage in stages):
            self._add_unseen_rejection(stages)

    @property
    def _folder(self) -> str:
        return os.path.realpath(self._found.pool.job.app.folder or "")

    def _not_understood(self, conditions: list[Unexplained]) -> Iterator[str]:
        """One TODO for each function."""
        for _, (first, *others) in groupby(conditions, lambda each: each.function):
            where, quoted = first.site.shown(self._folder), shorten(without_secrets(first.source), _MOST_QUOTED)
            if others:
                where += f" (and those at line {', '.join(str(each.site.line) for each in others)})"
            yield f"carry over the condition at {where}, which is more than a test for a word or a number: {quoted}"

    def _add_unseen_rejection(self, stages: list[Stage]) -> None:
        """A test that no reply is blank cannot fail on a framework that asks again after a blank one."""
        acceptance, runs = self._found.conditions.acceptance(), self._paths[0].shown_by.result.runs
        if acceptance is None or not any("accepted" in (run.state or {}) for run in runs):
            return
        test, site = acceptance
        filled = [self._stage_in_field(name) for name in _required_fields(test)]
        if not filled or None in filled:
            self._todos.append(
                f"no try was rejected, so the app's acceptance at {site.shown(self._folder)} was not carried over"
            )
            return
        is_blank = f"not ({' and '.join(f'latest(state.{name})' for name in filled)})"
        for stage in (stage for stage in stages if stage.routes[-1].to == ACCEPT):
            stage.routes.insert(-1, Route(is_blank, REJECT))

    def _stage_in_field(self, name: str | None) -> str | None:
        path = self._paths[0]
        held = path.shown_by.flows.into(path.shown_by.flows.sinks("result", name=f"state.{name}"))
        stages = [turn.stage for turn in path.turns if turn.last.sources & held and not turn.stage.model]
        return stages[0].name if len(stages) == 1 else None


def _sent(stage: SeenStage) -> SentRequest:
    return next(turn.first.sent for turn in stage.turns if turn.first.sent)


def _required_fields(test: ast.expr) -> list[str | None]:
    """Those that must all be filled for it to hold. None stands for any other kind of test."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return [name for each in test.values for name in _required_fields(each)]
    if isinstance(test, ast.Call) and getattr(test.func, "id", "") in ("all", "bool") and len(test.args) == 1:
        parts = test.args[0].elts if isinstance(test.args[0], ast.List | ast.Tuple) else test.args
        return [name for each in parts for name in _required_fields(each)]
    return [test.attr if isinstance(test, ast.Attribute) else None]
