"""What every provider must do, written once. A new one adds its SDK to `sdks.py`."""

import contextlib
import json

import pytest
from sdks import LITELLM, NOWHERE, VENDORS

import rolecall
from rolecall._internal.backends.backend import Backend
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.journal.checkpoint import Checkpoint
from rolecall._internal.journal.storage import Journal
from rolecall._internal.runtime.capture import capturing
from rolecall._internal.runtime.session import Session
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.store import RunStore
from support import events, faults, served

pytestmark = [pytest.mark.parametrize("ask", VENDORS + LITELLM), pytest.mark.parametrize("stream", [False, True])]

TEXT, CALLS = "Some text that takes several chunks.", [("look", {"q": "é" * 30}), ("look", {"q": "two"})]
MIXED = {"say": TEXT, "call": [{tool: arguments} for tool, arguments in CALLS]}
SCORE = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}


def scripted(*replies):
    return rolecall.capture(script={"replies": {"system": list(replies)}})


@pytest.fixture(scope="module")
def provider():
    with served({"replies": {"a": [MIXED | {"repeat": True}]}}) as url:
        yield f"{url}/roles/a"


def test_text_and_parallel_tools(ask, stream):
    with scripted(TEXT, MIXED) as recorder:
        assert [ask(NOWHERE, stream) for _ in range(2)] == [(TEXT, []), (TEXT, CALLS)]
    assert not faults(recorder.run) and [each.content for each in events(recorder.run, "message")] == ["hi", TEXT]
    assert [bool(call.model and call.output_tokens) for call in events(recorder.run, "model_call")] == [True, True]
    assert [warning for warning in recorder.warnings if "connection" not in warning] == []


def test_structured_output(ask, stream):
    asked = []

    def model(request):
        asked.append((request._shape, "hi" in request.text))
        return {"json": {"score": 91}}

    with rolecall.capture(script=model):
        text, calls = ask(NOWHERE, stream, SCORE)
    assert (json.loads(text) if text else calls[0][1]) == {"score": 91}
    assert asked[0][0]["properties"]["score"]["type"] == "integer" and asked[0][1]


@pytest.mark.parametrize("fault", [400, 429, 503, "timeout", "disconnect", "malformed"])
def test_a_failed_attempt_is_no_answer(ask, stream, fault):
    with rolecall.capture(script={"replies": {"system": [{"fail": fault, "repeat": True}]}}) as recorder:
        try:
            answer = ask(NOWHERE, stream)
        except Exception as error:
            assert not isinstance(error, rolecall.RolecallError)
            assert not isinstance(fault, int) or f"scripted failure {fault}" in str(error)
        else:
            assert (fault, answer) == ("malformed", ("", []))  # some clients pass over what they cannot read
    assert [(event.kind, event.fault) for event in recorder.run.events[1:]] == [("step", "failed")]


def test_a_script_gives_an_errors_text(ask, stream):
    with scripted({"fail": 400, "say": "The prompt is too long.", "repeat": True}):
        with pytest.raises(Exception, match="The prompt is too long") as raised:
            ask(NOWHERE, stream)
    assert not isinstance(raised.value, rolecall.RolecallError)


@pytest.mark.parametrize("ending", ["truncated", "refusal"])
def test_a_reply_that_is_no_finished_answer_is_a_fault(ask, stream, ending):
    with scripted({"fail": ending}) as recorder, contextlib.suppress(Exception):  # some clients mind
        ask(NOWHERE, stream)
    expected = ["truncated"] if ending == "truncated" else ["refused"] * ("ollama" not in ask.__name__)
    assert faults(recorder.run) == expected


def test_it_is_counted_recorded_and_replayed(ask, stream, provider, tmp_path):
    with rolecall.capture(live=True, record=tmp_path / "r.yaml") as live:
        assert ask(provider, stream) == (TEXT, CALLS)
    with rolecall.capture(replay=tmp_path / "r.yaml") as replayed:
        assert ask(NOWHERE, stream) == (TEXT, CALLS)
    (call,), (again,) = events(live.run, "model_call"), events(replayed.run, "model_call")
    times = {"at", "seconds"}
    assert call.model_dump(exclude=times) == again.model_dump(exclude=times) and call.fault is None
    asks_for_no_usage = stream and ask.__name__.removeprefix("litellm_").startswith(
        ("azure_i", "azure_ai", "groq", "openai")
    )
    assert asks_for_no_usage or call.output_tokens > 9


def test_the_journal_answers_it_again(ask, stream, provider, tmp_path, monkeypatch):
    monkeypatch.setenv("ROLECALL_JOURNAL_KEY", "k")
    store = RunStore(str(tmp_path / "runs.db"), create=True)
    with Lease.for_new_job(store) as lease:
        journal = Journal(lease, new=True)
        journal.append({})
        for url in (provider, NOWHERE):
            checkpoint = Checkpoint(journal, journal.history(), (), lambda: None)
            with capturing(Session(Backend(), RoleNames({}), checkpoint=checkpoint), outer=None):
                assert ask(url, stream) == (TEXT, CALLS)
    store.disconnect()


def test_the_guard_does_not_send_what_it_forbids(ask, stream, provider):
    contract = {"budget": {"model_calls": 1}, "roles": {"system": {"models": ["other"]}}}
    with pytest.raises(rolecall.Blocked), rolecall.capture(live=True, contract=contract, guard=True) as recorder:
        recorder.message("user", "Go.")
        with recorder._open().scope.entered(), pytest.raises(Exception, match="Rolecall stopped the run"):
            ask(provider, stream)
    assert recorder.run.stop.reason == "blocked" and not events(recorder.run, "model_call")
