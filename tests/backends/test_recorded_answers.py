"""What a provider's answer holds besides a reply, and the ids of scripted calls."""

import httpx

import rolecall
from rolecall._internal.backends.script import _call_id
from rolecall._internal.providers.openai_chat import _deltas
from support import served

KEY = "sk-proj-" + "a1B2c3D4" * 6
NOWHERE = "http://127.0.0.1:9"


def test_an_embedding_that_repeats_its_text_is_redacted_and_replays(tmp_path):
    def embed(url):
        body = {"texts": [f"The key is {KEY}"], "input_type": "search_document"}
        return httpx.post(f"{url}/model/cohere.embed-english-v3/invoke", json=body).json()["embeddings"]

    with served({}) as url, rolecall.capture(live=True, record=tmp_path / "r.yaml"):
        live = embed(url)
    assert "a1B2" not in (tmp_path / "r.yaml").read_text()
    with rolecall.capture(replay=tmp_path / "r.yaml"):
        assert embed(NOWHERE) == live


def test_a_custom_call_is_streamed_whole():
    call = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    assert list(_deltas({"role": "assistant", "tool_calls": [call]}, True))[-1] == {"tool_calls": [call | {"index": 0}]}


def test_roles_whose_long_names_begin_alike_get_different_call_ids():
    assert _call_id("产品经理甲", 1) != _call_id("产品经理乙", 1) and _call_id("clerk", 1) == "call_clerk_1"
