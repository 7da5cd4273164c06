"""The refund service, through two real servers that share a store."""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from support import EXAMPLES, served

FOLDER = EXAMPLES / "refund_service"
REFUND = {"text": "Refund order A1."}


@contextmanager
def worker(shell):
    with socket.create_server(("127.0.0.1", 0)) as listening, ExitStack() as stack:
        fd, url = listening.fileno(), f"http://127.0.0.1:{listening.getsockname()[1]}"
        command = [sys.executable, "-m", "uvicorn", "service:app", "--app-dir", FOLDER, "--fd", str(fd)]
        process = stack.enter_context(subprocess.Popen(command, cwd=shell.folder, env=shell.env, pass_fds=[fd]))
        stack.callback(process.kill)
        yield stack.enter_context(httpx.Client(base_url=url, headers={"x-tenant": "acme"}, timeout=120))


@pytest.mark.needs("autogen")
@pytest.mark.slow
def test_a_refund_waits_on_one_worker_and_is_paid_once_by_another(shell):
    ledger = shell.folder / "ledger.txt"
    with served(FOLDER / "script.yaml") as provider, ExitStack() as stack:
        shell.env |= {"OPENAI_BASE_URL": f"{provider}/roles/clerk/v1", "OPENAI_API_KEY": "dummy"}
        one, other = stack.enter_context(worker(shell)), stack.enter_context(worker(shell))
        assert one.post("/requests/stream", json={"text": "How long?"}).text == "Refunds are open for 30 days."

        run = one.post("/requests", json=REFUND).json()["waiting"]
        streamed = one.post("/requests/stream", json=REFUND).text.split()[-1]
        assert [(call["run_id"], call["arguments"]["amount"]) for call in other.get("/approvals").json()] == [
            (run, 40),
            (streamed, 40),
        ]
        assert other.get("/approvals", headers={"x-tenant": "rival"}).json() == []
        assert other.post(f"/requests/{run}/resume", json=REFUND).status_code == 202

        decision = {"by": "pat", "approve": True, "call": other.get("/approvals").json()[0]["call"]}
        assert other.post(f"/approvals/{run}", json=decision | {"call": "another"}).status_code == 409
        assert [each.post(f"/approvals/{run}", json=decision).status_code for each in (other, one)] == [200, 404]
        assert other.post(f"/requests/{run}/resume", json=REFUND, headers={"x-tenant": "rival"}).status_code == 409
        assert not ledger.exists()
        assert other.post(f"/requests/{run}/resume", json=REFUND).json()["answer"] == "Your refund is on its way."
        assert "has finished" in one.post(f"/requests/{run}/resume", json=REFUND).text

        assert shell("runs", "reject", streamed, "--by", "pat", "--store", "runs.db").code == 0
        assert one.post(f"/requests/{streamed}/resume", json=REFUND).json()["answer"] == "Your refund was turned down."
    assert ledger.read_text() == "A1 40\n"


@pytest.mark.needs("autogen")
@pytest.mark.slow
def test_a_chat_keeps_its_evidence_and_its_limit_on_any_worker(shell):
    with served(FOLDER / "script.yaml") as provider, ExitStack() as stack:
        shell.env |= {"OPENAI_BASE_URL": f"{provider}/roles/clerk/v1", "OPENAI_API_KEY": "dummy"}
        one, other = stack.enter_context(worker(shell)), stack.enter_context(worker(shell))
        found = one.post("/requests", json={"text": "Where is order B2?", "chat": "c1"}).json()["answer"]
        refund = {"text": "Refund it.", "chat": "c1", "history": [["Where is order B2?", found]]}
        assert other.post("/requests", json=refund | {"chat": "c2"}).json()["answer"] == "I cannot refund that."

        waiting = [each.post("/requests", json=refund).json()["waiting"] for each in (other, one, other)]
        answers = []
        for run, each in zip(reversed(waiting), (one, other, one), strict=True):
            assert each.post(f"/approvals/{run}", json={"by": "pat", "approve": True}).status_code == 200
            answers.append(each.post(f"/requests/{run}/resume", json=refund).json()["answer"])
    assert answers == ["Your refund is on its way."] * 2 + ["I cannot refund that."]
    assert (shell.folder / "ledger.txt").read_text() == "B2 40\n" * 2
    assert shell("check", "runs.db", "--contract", FOLDER / "contract.yaml").code == 0
