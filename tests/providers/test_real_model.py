"""The live path on a real model. Opt in with `scripts/local_model.py`."""

import os

import pytest

from apps import desk_source
from support import events

URL = os.environ.get("ROLECALL_TEST_MODEL")


@pytest.mark.skipif(not URL, reason="no real model; see scripts/local_model.py")
@pytest.mark.parametrize("framework", ["autogen", "crewai", "openai_agents"])  # not all, since each takes a minute
def test_a_real_model_is_recorded_and_replayed(framework, shell):
    shell.env |= {"OPENAI_BASE_URL": URL, "OPENAI_API_KEY": "none"}
    source = desk_source(framework).replace("[lookup, refund]", "[]")  # the model is too small to call tools
    live = shell.app(
        source, "--live", "--record", "recording.yaml", "--json", contract={"roles": {"clerk": {}, "auditor": {}}}
    )
    (run,) = shell.saved()
    assert {finding["code"] for finding in live.lines[0]["findings"]} <= {"incomplete"}, live  # it may be cut off
    assert all(call.input_tokens > 9 and call.output_tokens for call in events(run, "model_call"))
    assert len(events(run, "message")[-1].content.split()) > 2
    shell.env["OPENAI_BASE_URL"] = "http://127.0.0.1:9/v1"
    assert shell("run", "app.py", "--replay", "recording.yaml", "--out", "again.json").code == live.code
    assert shell("diff", "out.json", "again.json", "--content").code == 0
