"""What a port prints: the replies that the app delivers, and only when it does."""

from rolecall._internal.scaffold.blueprint import Code, Text
from rolecall._internal.scaffold.from_app.prompts import latest_of
from rolecall._internal.scaffold.from_app.route_tests import tests_after
from rolecall._internal.scaffold.from_app.routes import routes_for
from rolecall._internal.scaffold.from_app.stages import SeenPath, SeenStage, SeenTurn
from rolecall._internal.search.describe.course import Course
from rolecall._internal.search.describe.survey import Survey

_NOTHING = '""'


def result_of(paths: list[SeenPath], stages: list[SeenStage], found: Survey, limits: dict[str, int]) -> Text:
    shown = {path: _delivered_roles(path) for path in paths if path.ending in ("done", "limit", "rejected")}
    roles = list(dict.fromkeys(stage.role for stage in stages if any(stage.role in own for own in shown.values())))
    known = {path: own for path, own in shown.items() if own or all(_can_be_followed(path, role) for role in roles)}
    if not roles or all(own == {path.turns[-1].stage.role} for path, own in known.items()):
        return [Code("state.result")]

    def choice(seen: list[tuple[SeenTurn, str]]) -> Code:
        """Each target is an expression."""
        tests = tests_after([turn for turn, _ in seen], stages, found, limits)
        *tested, last = routes_for(seen, stages, tests, limits, is_understood=True)[0]
        code = "".join(f"{route.to} if {route.on()} else " for route in tested) + last.to
        return Code(f"({code})" if tested else code)

    replies = {role: _latest_reply(role, stages) for role in roles}
    if all(len(own) < 2 for own in known.values()):
        return [choice([(path.turns[-1], replies[min(own)] if own else _NOTHING) for path, own in known.items()])]
    parts = [
        choice(
            [
                (path.turns[-1], replies[role] if role in own else _NOTHING)
                for path, own in shown.items()
                if role in own or (_has_marked(path, role) and _can_be_followed(path, role))
            ]
        )
        for role in roles
    ]
    return [piece for code in parts for piece in ("\n\n", code)][1:]


def _delivered_roles(path: SeenPath) -> set[str]:
    return set(Course.of(path.shown_by).result) & {turn.stage.role for turn in path.turns}


def _has_marked(path: SeenPath, role: str) -> bool:
    return any(turn.stage.role == role and turn.last.sources & path.shown_by.flows.marked for turn in path.turns)


def _can_be_followed(path: SeenPath, role: str) -> bool:
    """A reply that is only a word has no mark, so the app may have delivered it unseen."""
    return all(turn.last.sources & path.shown_by.flows.marked for turn in path.turns if turn.stage.role == role)


def _latest_reply(role: str, stages: list[SeenStage]) -> str:
    own = [stage for stage in stages if stage.role == role]
    alike = [stage for stage in own if bool(stage.model) == bool(own[-1].model)]
    return latest_of(alike, ".model_dump_json()" if alike[0].model else "", _NOTHING).expression
