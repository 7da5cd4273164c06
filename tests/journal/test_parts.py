"""A journal keeps what its requests repeat only once."""

import json
import random
import sqlite3
from contextlib import closing

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rolecall
from clerk import clerk
from rolecall._internal.journal.parts import Parts

_texts = st.text(st.characters() | st.sampled_from('\\}\n"\ud800'), max_size=200)


@settings(max_examples=30)
@given(st.lists(st.lists(_texts, max_size=6), max_size=3))
def test_every_value_comes_back_from_its_parts(values):
    writer, reader = Parts(), Parts()
    for value in values:
        root, new = writer.split(value)
        writer.add(new)
        reader.add(json.loads(json.dumps(new)))
        assert json.dumps(reader.join(root)) == json.dumps(value)


SHAPES = {
    "a list": lambda said: {"messages": [{"role": "user", "content": each} for each in said]},
    "one prompt": lambda said: {"prompt": f"Turn {len(said)}.\n" + "\n".join(said) + "\nWho is next?"},
    "one line": lambda said: {"prompt": " ".join(said)},
    "the newest first": lambda said: {"messages": [{"content": each} for each in reversed(said)]},
    "the same reply": lambda said: {"messages": [{"role": "user", "content": said[0]} for _ in said]},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_requests_take_room_in_line_with_what_was_said(shape):
    parts, chance, said, sizes = Parts(), random.Random(1), [], []
    for _ in range(200):
        said.append(" ".join(str(chance.random()) for _ in range(50)))
        new = parts.split(SHAPES[shape](said))[1]
        parts.add(new)
        sizes.append(len(json.dumps(new)))
    assert sum(sizes) < 4 * len("".join(said)) and sum(sizes[100:]) < 1.5 * sum(sizes[:100])


def pay(order):
    return "paid"


def test_a_long_run_resumes_from_a_short_journal_and_shows_where_it_diverges(tmp_path, monkeypatch):
    monkeypatch.setenv("ROLECALL_RESUME_WAIT", "0.01")
    store, task = str(tmp_path / "runs.db"), ["Go."]
    replies = [f"Turn {turn}. " + "word " * 200 for turn in range(40)]

    def talk():
        messages = [{"role": "user", "content": task[0]}]
        with httpx.Client(verify=False) as client:
            for _ in replies:
                answer = client.post(
                    "http://127.0.0.1:9/v1/chat/completions", json={"model": "m", "messages": messages}
                )
                messages.append(answer.raise_for_status().json()["choices"][0]["message"])
        return clerk((pay, messages[-1]["content"][:7]))

    class Work:  # its task is not compared
        __call__ = staticmethod(talk)

    gate = rolecall.Gate({"approvals": ["pay"]}, store=store, wait=True, script={"replies": {"system": replies}})
    run = gate.run(Work()).run.id
    with closing(sqlite3.connect(store)) as opened:
        (size,) = opened.execute("SELECT sum(length(sealed)) FROM rolecall_journal").fetchone()
    assert size < 4 * len("".join(replies))
    rolecall.Store(store).approve(run, by="pat")
    task[0] = "Stop."
    with pytest.raises(rolecall.RolecallError, match=r"(?s)-.*Go\..*\+.*Stop\..*diverged"):
        gate.resume(run, Work())
    task[0] = "Go."
    assert gate.resume(run, Work()).value == ["paid"]
