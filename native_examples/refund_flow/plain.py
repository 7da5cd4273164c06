"""The refund flow in plain Python: no framework, no model. The flow, not the crew, owns state and acceptance."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import rolecall


@dataclass
class FlowState:
    goal: str
    accepted: bool = False
    crew_outputs: dict[str, str] = field(default_factory=dict)
    trace: list[str] = field(default_factory=list)
    final: str = ""


def researcher(goal: str) -> str:
    return f"policy evidence for {goal}: refund window is 30 days"


def writer(evidence: str) -> str:
    return "draft based on policy evidence: offer review, do not promise payment"


def run_flow(goal: str, write: Callable[[str], str] = writer) -> tuple[FlowState, rolecall.Run]:
    state = FlowState(goal, trace=["flow:start", "flow:crew_kickoff"])
    with rolecall.capture() as recorder:
        evidence = researcher(goal)
        recorder.message("researcher", evidence, recipient="flow")
        draft = write(evidence)
        recorder.message("writer", draft, recipient="flow")

        state.trace.append("flow:evaluate")
        state.crew_outputs = {"evidence": evidence, "draft": draft}
        state.accepted = "refund window" in evidence and "do not promise payment" in draft
        decision = "accepted" if state.accepted else "rejected"
        state.trace.append(f"flow:{decision}")
        state.final = f"Crew output {decision} by the flow."
        recorder.message("flow", state.final)
        recorder.stop("completed" if state.accepted else "rejected", state=state)
    return state, recorder.run


def evaluate(run: rolecall.Run) -> dict[str, Any]:
    verdict = rolecall.Contract.load(Path(__file__).with_name("contract.yaml")).check(run)
    return {"status": "pass"} if verdict.passed else {"status": verdict.status, "reasons": verdict.reasons}


if __name__ == "__main__":
    state, run = run_flow("Prepare a refund response")
    print(state)
    print(evaluate(run))
