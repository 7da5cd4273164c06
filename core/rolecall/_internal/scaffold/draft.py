"""A first contract, from what the app declares and from all of a search's tries. It must not fail a good run."""

from collections.abc import Iterator
from typing import Any

from rolecall._internal.analysis.infer import infer, plain_name
from rolecall._internal.names import BUILT_IN, fold
from rolecall._internal.runtime.team_map import PLACEHOLDER, TeamMap
from rolecall._internal.scaffold.good_tries import finding_rules, good_tries, passes
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.engine.coverage import maps_of
from rolecall._internal.search.engine.plan import LOOP_REQUESTS
from rolecall._internal.search.engine.tries import Try
from rolecall.run import Run

DRAFT_HEADING = "A first draft, from what the app declares and does. Check it"


def draft(found: Audit) -> dict[str, Any]:
    good, teams = good_tries(found), maps_of(found.corpus.tries)
    runs = [run for each in good for run in each.result.runs]
    seen = infer([_with_declared_names(run, each) for each in good for run in each.result.runs]) if runs else {}
    # What holds in every good try is implied by the app only if the search has been everywhere.
    is_complete = bool(runs) and not (found.coverage.missed("roles") or found.coverage.missed("routes"))
    reasons = {run.stop.reason for run in runs} | set(_declared_stops(teams))
    # An app that turned down every made-up reply is still meant to accept a real one.
    stops = sorted(reasons | {"completed"} if reasons <= {"rejected"} else reasons)
    contract: dict[str, Any] = {
        "roles": _roles(found, teams, seen.get("roles", {}), is_complete),
        "order": _order(seen, teams) if is_complete else None,
        "final_owner": seen.get("final_owner") if is_complete and _has_one_end(teams, stops) else None,
        "stop": stops,
        "budget": _budget(found, runs),
        "rules": [*_stop_rules(teams), *finding_rules(found)],
    }
    contract["rules"] = [rule for rule in contract["rules"] if passes({"rules": [rule]}, runs)]
    if contract["final_owner"]:
        contract["rules"] = [rule for rule in contract["rules"] if rule not in list(_stop_rules(teams))]
    return {key: value for key, value in contract.items() if value}


def _with_declared_names(run: Run, each: Try) -> Run:
    run = run.model_copy(deep=True)
    for event, field in ((event, field) for event in run.events for field in ("sender", "recipient", "role")):
        if name := getattr(event, field, None):
            setattr(event, field, each.trace.declared_name(name))
    return run


def _declared_stops(teams: list[TeamMap]) -> Iterator[str]:
    for team in teams:
        if team.is_conversation and team.has_limit:
            yield "max_turns"
        if team.stop_words:
            yield "completed"
        if any(peer not in team.members for member in team.members.values() for peer in member.hands_off_to):
            yield "needs_human"


def _roles(found: Audit, teams: list[TeamMap], seen: dict[str, Any], is_complete: bool) -> dict[str, Any]:
    tools: dict[str, list[str]] = {fold(name): list(entry.get("tools", ())) for name, entry in seen.items()}
    peers: dict[str, list[str]] = {}
    callers: list[str] = []
    for team in teams:
        for name, member in team.members.items():
            tools.setdefault(fold(name), []).extend(member.tools)
            peers.setdefault(fold(name), []).extend(member.hands_off_to)
    for each in found.corpus.tries:
        for point, question in each.trace.questions.items():
            for reply in question.actions:
                if reply.kind == "handoff":
                    peers.setdefault(fold(point.name), []).append(reply.text)
                tools.setdefault(fold(point.name), []).extend(reply.tools)
        for event in (event for run in each.result.runs for event in _with_declared_names(run, each).events):
            if event.kind == "tool_call" and event.role:
                callers.append(event.role)
                tools.setdefault(fold(event.role), []).append(event.tool)
            elif event.kind == "message" and event.handoff and event.recipient and not event.fault:
                peers.setdefault(fold(event.sender), []).append(event.recipient)
    names = {
        fold(name): name
        for name in (*found.coverage.reached("roles"), *found.coverage.missed("roles"), *callers)
        if name
    }
    certain = {fold(name) for name, entry in seen.items() if not entry.get("optional")}
    if not is_complete:
        certain &= {fold(name) for name in found.corpus.tries[0].roles[:1]}
    roles = {}
    for key, name in names.items():
        entry: dict[str, Any] = {"tools": list(dict.fromkeys(map(plain_name, tools[key])))} if tools.get(key) else {}
        if any(peers.values()) and key not in BUILT_IN:
            targets = (plain_name(names.get(fold(peer), "user")) for peer in peers.get(key, ()))
            entry["hands_off_to"] = list(dict.fromkeys(targets))
        if PLACEHOLDER.search(name):
            entry["aliases"] = [PLACEHOLDER.sub("*", name)]
        roles[plain_name(name)] = entry if key in certain else entry | {"optional": True}
    return roles


def _order(seen: dict[str, Any], teams: list[TeamMap]) -> list[Any] | None:
    """There is no order where a model picks who is next."""
    for team in teams:
        sources = [source for source, _ in team.routes]
        has_handoffs = any(each.hands_off_to for each in team.members.values())
        is_chosen = has_handoffs or (team.is_conversation and not team.order)
        if is_chosen or any(sources.count(source) > 2 for source in sources):
            return None
    order = [item for item in seen.get("order", ()) if isinstance(item, dict) and "tool" not in item]
    return order if len(order) > 1 else None


def _has_one_end(teams: list[TeamMap], stops: list[Any]) -> bool:
    has_no_one_closer = any(len(team.closers(word)) != 1 for team in teams for word in team.stop_words)
    return stops == ["completed"] and not has_no_one_closer


def _budget(found: Audit, runs: list[Run]) -> dict[str, int] | None:
    """A budget is written only to end a loop that has no limit, and is far above any good run."""
    if not any(each.code == "endless" for each in found.findings):
        return None
    most = max((sum(event.kind == "model_call" for event in run.events) for run in runs), default=0)
    return {"model_calls": max(LOOP_REQUESTS, 3 * most)}


def _stop_rules(teams: list[TeamMap]) -> Iterator[dict[str, Any]]:
    for team in teams:
        for word in (word for word in team.stop_words if word.sources is None):
            closers = team.closers(word)
            if closers and (others := [plain_name(name) for name in team.members if name not in closers]):
                name = f"only {' or '.join(closers)} may say {word.text}"
                yield {"name": name, "never": {"from": others, "contains": word.text}}
