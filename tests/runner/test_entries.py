"""Apps are started as people have them."""

import json

import pytest

from frameworks import FRAMEWORKS
from small_apps import DEFINED, STARTED, audit

needs_graph = pytest.mark.needs("langgraph")
SCRIPT = {"replies": {"author": ["Written."], "editor": ["Edited."]}}


def run(shell, *words):
    contract = shell.write("c.yaml", {"roles": {"author": {}, "editor": {}}})
    return shell("run", "--contract", contract, "--script", shell.write("s.yaml", SCRIPT), "--out", "out.json", *words)


def task_of(shell):
    return shell.saved()[0].events[0].content


def notebook(*cells):
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    return {"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [blank | {"source": each} for each in cells]}


WEB = """
import asyncio, uvicorn
from fastapi import FastAPI
class Order(BaseModel):
    subject: str
    copies: int
app = FastAPI()
app.get("/health")(lambda: "up")
app.delete("/all")(lambda: 1 / 0)
@app.post("/shelves/{shelf}/notes")
async def note(shelf: int, order: Order):
    app.state.work = asyncio.create_task(desk.ainvoke({"text": order.subject}))
if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=9)
"""
FORM = """
import streamlit as st
if st.sidebar.text_input("API key"):
    with st.form("order"):
        subject = st.text_area("Subject")
        if st.form_submit_button("Write") and subject:
            st.write(desk.invoke({"text": subject}))
"""
CHAT_BOX = """
import streamlit as st
if subject := st.chat_input():
    desk.invoke({"text": subject})
"""
GRAPHS = {"graphs": {"desk": {"path": "./src/shop/graph.py:desk"}}, "dependencies": ["."], "env": ".env"}
WAYS = {
    "a graph": ({"app.py": DEFINED}, ["app.py"], "the team desk"),
    "a named graph": ({"app.py": DEFINED}, ["-m", "app:desk"], "the team desk"),
    "a factory": ({"app.py": DEFINED + "def make(desk=desk): return desk"}, ["-m", "app:make"], "that make returns"),
    "a function": (
        {"app.py": DEFINED + "async def go(subject, n: int): await desk.ainvoke({'text': subject * n})"},
        ["-m", "app:go"],
        "the function go",
    ),
    "langgraph.json": (
        {"p/langgraph.json": GRAPHS, "p/src/shop/graph.py": "from . import other" + DEFINED, "p/src/shop/other.py": ""},
        ["p"],
        "the team desk",
    ),
    "FastAPI": ({"app.py": DEFINED + WEB}, ["app.py"], "POST /shelves/{shelf}/notes"),
    "a Streamlit form": ({"app.py": DEFINED + FORM}, ["app.py"], "button Write"),
    "a Streamlit chat": ({"app.py": DEFINED + CHAT_BOX}, ["app.py"], "chat box"),
}


@needs_graph
@pytest.mark.parametrize(("files", "words", "taken"), WAYS.values(), ids=WAYS)
@pytest.mark.slow
def test_run_starts_it_with_input(shell, files, words, taken):
    for name, content in files.items():
        shell.write(name, content)
    done = run(shell, *words, "--input", "Glue.")
    assert done.code == 0 and "Glue." in task_of(shell), done


@needs_graph
@pytest.mark.slow
@pytest.mark.parametrize("way", ["a factory", "a function", "langgraph.json", "FastAPI", "a Streamlit form"])
def test_audit_starts_it_by_itself_and_says_how_but_run_does_not(shell, way):
    files, words, taken = WAYS[way]
    for name, content in files.items():
        shell.write(name, content)
    _, summary = audit(shell, *words)
    assert summary["coverage"]["roles"]["reached"] == ["author", "editor"] and taken in summary["notes"][0]
    if "uvicorn" not in str(files):  # it would serve
        run(shell, *words).refused("--input")


@pytest.mark.slow
@needs_graph
def test_a_functions_parameters_come_from_arguments_or_json(shell):
    shell.write("app.py", DEFINED + "def go(subject, times: int, end=''): desk.invoke({'text': subject * times + end})")
    assert run(shell, "-m", "app:go", "--", "ab", 2).code == 0 and "abab" in task_of(shell)
    given = json.dumps({"subject": "c", "times": 3, "end": "!"})
    assert run(shell, "-m", "app:go", "--input", given).code == 0 and "ccc!" in task_of(shell)
    run(shell, "-m", "app:go", "--", "ab", "many").refused("go's times cannot be 'many'")


@needs_graph
@pytest.mark.slow
def test_a_project_is_started_by_its_script_in_its_own_folder(shell):
    shell.write("p/pyproject.toml", '[project.scripts]\nplot = "shop.main:plot"\nshop = "shop.main:run"\n')
    shell.write("p/subject.txt", "Glue.")
    shell.write("p/src/shop/main.py", DEFINED + "def run(): desk.invoke({'text': open('subject.txt').read()})")
    assert run(shell, "p").code == 0 and "Glue." in task_of(shell)


@needs_graph
@pytest.mark.slow
def test_a_notebook_runs_with_magics_and_await_and_names_the_cell_that_fails(shell):
    cells = [
        "%pip install nothing\n!ls",
        "%%bash\nexit 1",
        DEFINED,
        "display(await desk.ainvoke({'text': '''\n%s'''}))",
    ]
    assert run(shell, shell.write("app.ipynb", notebook(*cells))).code == 0 and "%s" in task_of(shell)
    run(shell, shell.write("app.ipynb", notebook("x = 1", "\nx / 0")).name).refused(
        "app.ipynb:cell 2:2", "ZeroDivision"
    )


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("p/app.ipynb", "{", ["app.ipynb: not a notebook", "line 1"]),
        ("p/app.ipynb", "[]", ["app.ipynb: not a notebook"]),
        ("p/langgraph.json", '{"graphs": }', ["langgraph.json", "line 1 column 12"]),
        ("p/langgraph.json", "[]", ["langgraph.json", '"graphs"']),
        ("p/langgraph.json", '{"graphs": {"a": "gone.py:a"}}', ["graphs.a", "no file gone.py"]),
        ("p/pyproject.toml", "[project", ["pyproject.toml", "cannot read it"]),
        ("p/pyproject.toml", "[project]", ["[project.scripts]", "-m MODULE:FUNCTION"]),
        ("p/notes.txt", "", ["is a folder", "name the file"]),
    ],
)
def test_a_bad_project_or_notebook_is_named(shell, name, content, words):
    shell.write(name, content)
    run(shell, name if name.endswith("ipynb") else "p").refused(*words)


@pytest.mark.slow
@needs_graph
def test_variables_that_the_app_needs_come_from_the_example_or_are_dummies(shell):
    source = """import os
assert os.environ["SHOP_NAME"] == "Ink & Co" and os.environ.get("SHOP_API_KEY") and os.environ["SHOP_ENDPOINT"].startswith("http")
assert os.getenv("SHOP_MODE", "plain") == "plain"
"""
    shell.write("app.py", source + STARTED)
    shell.write(
        ".env.example", '\ufeff# Copy this.\r\nexport SHOP_NAME="Ink & Co"\r\nSHOP_API_KEY=\r\nSHOP_MODE=cloud\r\n'
    )
    done = run(shell, "app.py")
    assert done.code == 0 and "the value in .env.example: SHOP_NAME" in done.out, done
    assert "SHOP_API_KEY" in " ".join(audit(shell, "app.py")[1]["notes"])


@needs_graph
def test_an_app_that_runs_without_a_variable_does_not_get_it(shell):
    shell.write("app.py", "import os\nassert not os.getenv('CHAT_TOKEN')" + STARTED)
    shell.write(".env.example", "CHAT_TOKEN=abc")
    assert run(shell, "app.py").code == 0


def test_azures_credentials_give_a_dummy_token_offline(shell):
    source = """
import asyncio, rolecall
from azure.identity import AzureCliCredential, aio, get_bearer_token_provider
assert get_bearer_token_provider(AzureCliCredential(), "scope")() == "rolecall-offline"
assert asyncio.run(aio.AzureCliCredential().get_token("scope")).token == "rolecall-offline"
with rolecall.capture() as recorder:
    recorder.message("a", "Done.")
    recorder.stop()"""
    assert (done := shell.app(source)).code == 0, done


@pytest.mark.slow
def test_a_team_takes_a_second_turn_but_no_second_session(shell, framework):
    turns = "--input", "Glue.", "--input", "Tape.", "--second-session", "Ink."
    done = shell.app(FRAMEWORKS[framework].clerk, *turns, script={"default": "Done."})
    first, second = (run.model_dump_json() for run in shell.saved())
    assert done.code == 0 and "Glue." in first and "Tape." in second and "no place for --second-session" in done.out
