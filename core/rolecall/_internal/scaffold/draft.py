"""A first contract, from what the app declares and from all of a search's tries. It must not fail a good run."""

import re
from collections.abc import Iterator
from typing import Any

from rolecall._internal.analysis.infer import infer, plain_name
from rolecall._internal.contract.contract import Contract
from rolecall._internal.names import BUILT_IN, fold
from rolecall._internal.runtime.team_map import PLACEHOLDER, TeamMap
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.coverage import maps_of
from rolecall._internal.search.faults.fault import Fault
from rolecall._internal.search.marks import MARK
from rolecall._internal.search.plan import LOOP_REQUESTS
from rolecall._internal.search.tries import Try
from rolecall.run import Run


def good_tries(found: Audit) -> list[Try]:
    """Those that ended well, on replies that the app means its roles to give."""
    tries, rules = _ended_well(found), _fault_rules(found)
    return [each for each in tries if _passes({"rules": rules}, each.result.runs)]


def _ended_well(found: Audit) -> list[Try]:
    bare = Contract.load({})
    return [
        each
        for each in found.searched
        if each.is_over and _is_as_meant(each) and all(bare.check(run).passed for run in each.result.runs)
    ]


def _is_as_meant(each: Try) -> bool:
    """Only a role that is told the stop word says it, and one that also opens the round waits for the others."""
    for team in each.trail.maps.values():
        for word in team.stop_words:
            closers = team.closers(word)
            sayers = {said.asker.name for said in each.trail.said if word.text in said.move.text} & team.members.keys()
            is_early = bool(sayers) and not {*team.order} <= {*each.roles} and (not closers or team.order[0] in sayers)
            if is_early or (closers and not sayers <= {*closers}):
                return False
    return True


def draft(found: Audit) -> dict[str, Any]:
    good, teams = good_tries(found), maps_of(found.searched)
    runs = [run for each in good for run in each.result.runs]
    seen = infer([_with_declared_names(run, each) for each in good for run in each.result.runs]) if runs else {}
    # What holds in every good try is implied by the app only if the search has been everywhere.
    is_complete = bool(runs) and not (found.coverage.missed("roles") or found.coverage.missed("routes"))
    stops = sorted({run.stop.reason for run in runs} | set(_declared_stops(teams))) or ["completed"]
    contract: dict[str, Any] = {
        "roles": _roles(found, teams, seen.get("roles", {}), is_complete),
        "order": _order(seen, teams) if is_complete else None,
        "final_owner": seen.get("final_owner") if is_complete and _has_one_end(teams, stops) else None,
        "stop": stops,
        "budget": _budget(found, runs),
        "rules": [*_stop_rules(teams), *_fault_rules(found)],
    }
    contract["rules"] = [rule for rule in contract["rules"] if _passes({"rules": [rule]}, runs)]
    if contract["final_owner"]:
        contract["rules"] = [rule for rule in contract["rules"] if rule not in list(_stop_rules(teams))]
    return {key: value for key, value in contract.items() if value}


def _with_declared_names(run: Run, each: Try) -> Run:
    run = run.model_copy(deep=True)
    for event, field in ((event, field) for event in run.events for field in ("sender", "recipient", "role")):
        if name := getattr(event, field, None):
            setattr(event, field, each.trail.declared_name(name))
    return run


def _passes(contract: dict[str, Any], runs: list[Run]) -> bool:
    loaded = Contract.load(contract)
    return all(loaded.check(run).passed for run in runs)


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
    for each in found.searched:
        for asker, question in each.trail.questions.items():
            for move in question.actions:
                (peers if move.kind == "handoff" else tools).setdefault(fold(asker.name), []).extend(
                    [move.text] if move.kind == "handoff" else move.data
                )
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
    certain &= certain if is_complete else {fold(name) for name in found.searched[0].roles[:1]}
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
        is_chosen = (team.is_conversation and not team.order) or any(
            each.hands_off_to for each in team.members.values()
        )
        if is_chosen or any(sources.count(source) > 2 for source in sources):
            return None
    order = [item for item in seen.get("order", ()) if isinstance(item, dict) and "tool" not in item]
    return order if len(order) > 1 else None


def _has_one_end(teams: list[TeamMap], stops: list[Any]) -> bool:
    is_anybodys = any(len(team.closers(word)) != 1 for team in teams for word in team.stop_words)
    return stops == ["completed"] and not is_anybodys


def _budget(found: Audit, runs: list[Run]) -> dict[str, int] | None:
    """A budget is written only to end a loop that has no limit, and is far above any good run."""
    most = max((sum(event.kind == "model_call" for event in run.events) for run in runs), default=0)
    return (
        {"model_calls": max(LOOP_REQUESTS, 3 * most)} if any(each.code == "endless" for each in found.faults) else None
    )


def _stop_rules(teams: list[TeamMap]) -> Iterator[dict[str, Any]]:
    for team in teams:
        for word in (word for word in team.stop_words if word.sources is None):
            closers = team.closers(word)
            if closers and (others := [plain_name(name) for name in team.members if name not in closers]):
                name = f"only {' or '.join(closers)} may say {word.text}"
                yield {"name": name, "never": {"from": others, "contains": word.text}}


def _fault_rules(found: Audit) -> list[dict[str, Any]]:
    """Each must fail the try that shows its fault, and pass those in which the role gave an answer that it was told."""
    rules = []
    for fault in found.faults:
        rule = _rule_against(fault)
        runs = [run for each in _ended_well(found) if _answers_as_told(each, fault) for run in each.result.runs]
        catches = rule and not _passes({"rules": [rule], "stop": _stops(fault)}, fault.shown_by.result.runs)
        if rule and catches and runs and _passes({"rules": [rule]}, runs):
            rules.append(rule)
    return rules


def _answers_as_told(each: Try, fault: Fault) -> bool:
    moves = [said.move for said in each.trail.said if said.asker.name == fault.role]
    if fault.code == "ignored_verdict":  # after a no, the app's own way is the fault
        return all(move.values.get((fault.word,)) is not False for move in moves)
    return fault.code != "fail_open" or not any(move.kind == "say" and MARK.search(move.text) for move in moves)


def _stops(fault: Fault) -> list[str]:
    return [run.stop.reason for run in fault.shown_by.result.runs]


def _rule_against(fault: Fault) -> dict[str, Any] | None:
    role, word = {"from": plain_name(fault.role)}, re.escape(fault.word).replace("\\ ", " ")
    if fault.code == "negation":
        pattern = rf"\b(?i:not[\s*_-]+|un|in|ir|dis){word}"  # in another case, the app may not take it for the word
        return {"name": f"a negated {fault.word} is taken for {fault.word}", "never": role | {"matches": pattern}}
    if fault.work is None:
        return None
    work = {{"ask": "from", "step": "step", "tool": "tool"}[fault.work.kind]: plain_name(fault.work.name)}
    if fault.code == "dead_end":
        name = f"{fault.word} must lead to {fault.work.name}"
        return {"name": name, "each": role | {"matches": rf"(?i)^\W*{word}\b"}, "followed_by": work}
    yes = {"matches": rf"(?i){word}\W+true" if fault.is_field else rf"(?i)\b{word}\b"}
    return {"name": f"{fault.work.name} needs a yes from {fault.role}", "each": work, "preceded_by": role | yes}
