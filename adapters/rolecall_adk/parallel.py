"""A `ParallelAgent`: the branches that it cancels when one escalates, and the answers that overwrite each other."""

from contextlib import aclosing
from typing import Any

from rolecall._internal.kit import Original, Scope, discarded_update
from rolecall.run import Step
from rolecall_adk import team_map
from rolecall_adk.runs import Branches, Events


async def run(scope: Scope, original: Original, agent: Any, ctx: Any) -> Events:
    # A branch that ended before a pause does not run again.
    branches = Branches({name for name, has_ended in ctx.end_of_agents.items() if has_ended})
    writers: dict[str, tuple[str, str]] = {}  # an `output_key` -> the branch and the agent that wrote it last
    async with aclosing(original.stream(scope.child(branches))) as events:
        async for event in events:
            branch = next((each for each in agent.sub_agents if each.find_agent(event.author)), None)
            if branch and not event.partial:
                author = branch.find_agent(event.author)
                branches.has_escalated |= bool(event.actions.escalate) and author is branch
                if _ends(branch, author, event):
                    branches.ended.add(branch.name)
                if (key := getattr(author, "output_key", None)) and key in event.actions.state_delta:
                    earlier_branch, earlier = writers.get(key, (branch.name, ""))
                    if earlier_branch != branch.name:
                        scope.record(discarded_update(earlier, key))
                    writers[key] = branch.name, author.name
            yield event
    if branches.has_escalated:
        for each in agent.sub_agents:
            if each.name not in branches.ended:
                scope.record(Step(name=each.name, fault="cancelled"))


def _ends(branch: Any, author: Any, event: Any) -> bool:
    """Whether the branch has no work left after this event, even if it is cancelled before it returns."""
    if event.actions.escalate and author is branch:
        return True
    return bool(event.content and event.is_final_response() and team_map.speaks_last(author, branch))
