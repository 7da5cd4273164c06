"""The refund review in plain Python: no framework, no model."""

from pathlib import Path
from typing import Any

import rolecall

TASK_ID = "autogen_style_001"


def conversation() -> list[dict[str, Any]]:
    evidence = "The refund window is 30 days."
    final = "FINAL: refunds are open for 30 days. The draft is ready for human review."
    return [
        send("manager", "researcher", "task", "What does the refund policy allow?"),
        send("researcher", "reviewer", "evidence", evidence, data={"days": 30}),
        send("reviewer", "manager", "review", "The evidence is enough for a draft.", accepted=True, data={"days": 30}),
        send("manager", "team", "final", final),
    ]


def send(sender: str, recipient: str, type: str, content: str, **more: Any) -> dict[str, Any]:
    return {"sender": sender, "recipient": recipient, "type": type, "content": content, "task_id": TASK_ID, **more}


def review(messages: list[dict[str, Any]]) -> rolecall.Verdict:
    with rolecall.capture(task_id=TASK_ID) as recorder:
        for message in messages:
            recorder.message(**message)
        recorder.stop("completed", by="manager")
    return rolecall.Contract.load(Path(__file__).with_name("contract.yaml")).check(recorder.run)


if __name__ == "__main__":
    print(review(conversation()).model_dump(include={"status", "reasons"}))
