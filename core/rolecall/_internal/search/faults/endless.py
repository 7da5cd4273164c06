"""`endless`: a loop that nothing but a model's good will can end."""

from collections.abc import Iterator
from dataclasses import replace

from rolecall._internal.search.faults.fault import Fault, Probe, best, quoted
from rolecall._internal.search.marks import MARK
from rolecall._internal.search.plan import LOOP_REQUESTS, Move, Plan
from rolecall._internal.search.tries import Try


def probes(tries: list[Try]) -> Iterator[Probe]:
    plans: dict[object, Plan] = {}
    for each in sorted(tries, key=lambda each: each.plan.size):
        if (loop := each.trail.loop) and not loop.is_bounded:
            plans.setdefault(loop.team.key if loop.team else loop.site, each.plan)
    for key, team in {key: team for each in tries for key, team in each.trail.maps.items()}.items():
        base = best(tries, lambda each: key in each.trail.maps)  # noqa: B023  # it is called at once
        if base and not team.has_limit and (team.is_conversation or key not in plans):
            outside = tuple(pair for pair in base.plan.lines if pair[0].name not in team.members)
            if team.is_conversation:  # nobody says the stop word
                plans = {(key, "silence"): Plan(outside, closes=False), **plans}
            # They hand the work round and round.
            offers = {asker: question.actions for each in tries for asker, question in each.trail.questions.items()}
            plan = Plan(outside, closes=False)
            for asker, moves in offers.items():
                peers = [move for move in moves if move.kind == "handoff" and move.text in team.members]
                plan = plan.always(asker, peers[0]) if peers and asker.name in team.members else plan
            if plan.lines != outside:
                plans[key, "handoffs"] = plan
    yield from (_endless(plan) for plan in plans.values())


def _endless(plan: Plan) -> Probe:
    (each,) = yield [replace(plan, patience=LOOP_REQUESTS)]
    if (loop := each.trail.loop) is None or loop.is_bounded or not loop.roles:
        return []
    recent = [said for said in each.trail.said[-LOOP_REQUESTS // 2 :] if said.asker.kind == "model"]
    checks = [check for check in each.trail.checks if check.is_sure and check.said.asker in {s.asker for s in recent}]
    stops = loop.team.stop_words if loop.team else []
    closers = [name for word in stops if loop.team for name in loop.team.closers(word)]
    chosen = next((said for said in recent if each.plan.line(said.asker).then), None)
    role = chosen.asker.name if chosen else checks[0].said.asker.name if checks else [*closers, *loop.roles][0]
    move = next((said.move for said in recent if said.asker.name == role), recent[0].move)
    did = f"nobody said {quoted(stops[0].text)}" if stops and not chosen else f"{role} kept {_doing(move)}"
    who = f" of {', '.join(loop.roles)}" * (len(loop.roles) > 1)
    message = f"{did}, and after {loop.requests} requests the loop{who} was still going"
    own = [check.site for check in checks if check.said.asker.name == role]
    site = loop.site or (own[-1] if own else None) or (loop.team and each.trail.starts.get(loop.team.key))
    how = loop.team.how_to_limit if loop.team else "count the rounds, and leave the loop after a few"
    weakness = loop.team.key if loop.team else loop.site
    return [Fault("endless", role, message, site or None, f"Set a limit: {how}.", each, weakness=weakness)]


def _doing(move: Move) -> str:
    if move.kind == "handoff":
        return f"handing off to {move.text}"
    if move.kind == "json":
        choices = [
            f"{path[-1]}: {value}" for path, value in move.values.items() if path and not MARK.search(str(value))
        ]
        return f"answering {quoted(', '.join(choices) or move)}"
    return "giving a reply that does not end it" if MARK.search(move.text) else f"saying {quoted(move)}"
