"""An app starts without being told how: wherever its file is, and whatever it requires."""

import json

import pytest

from conversations import ECHO, started, talk
from rolecall._internal.runner.causes import why_not_run
from rolecall._internal.runner.job import App, Job

pytestmark = pytest.mark.needs("langgraph")
ONCE = {"inputs": ("one",), "second_session": None}
GO = '\nteam("ran")\n'

LAYOUTS = {
    "a package": ("app/main.py", {"app/main.py": "from app.desk import team" + GO, "app/desk.py": ECHO}),
    "a package with a part that is named as a library": (
        "app/main.py",
        {"app/main.py": "from app.desk import team\nfrom colorsys import hls_to_rgb" + GO, "app/desk.py": ECHO, "app/colorsys/__init__.py": ""},
    ),
    "a file with its package's name": ("app/app.py", {"app/app.py": "from app.desk import team" + GO, "app/desk.py": ECHO}),
    "relative imports": (
        "shop/ui/main.py",
        {"shop/ui/main.py": "from ..desk import team\nif __name__ == '__main__': team('ran')", "shop/desk.py": ECHO},
    ),
    "a src layout": ("bin/go.py", {"bin/go.py": "from shop.desk import team" + GO, "src/shop/desk.py": ECHO}),
    "imports from the root, further in": (
        "ui/go.py",
        {"ui/go.py": "from near import team" + GO, "ui/near.py": "from far.desk import team", "far/desk.py": ECHO},
    ),
    "a file beside it": ("ui/go.py", {"ui/go.py": ECHO + "team(open('data/task.txt').read())", "ui/data/task.txt": "ran"}),
    "a folder with a main": (".", {"main.py": "from desk import team" + GO, "desk.py": ECHO, "setup_db.py": "main()"}),
    "a folder with a backend": (
        ".",
        {
            "app.py": "import streamlit, requests",
            "backend/app/main.py": "from app.desk import team" + GO,
            "backend/app/desk.py": ECHO,
            "tests/main.py": ECHO + "1 / 0",
            "pyproject.toml": "[project]",
        },
    ),
    "a folder with a lone file": (".", {"pens.py": ECHO + GO, "notes.py": "print(1)"}),
}  # fmt: skip


@pytest.mark.parametrize(("target", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_a_file_starts_wherever_it_is(tmp_path, target, files):
    done = started(tmp_path, files, target, **ONCE)
    assert (done.result.error, done.tasks, done.heard) == (None, ["ran"], [])


def test_a_folder_with_equally_likely_files_names_them(tmp_path):
    done = started(tmp_path, {"pens.py": ECHO + GO, "ink.py": ECHO + GO}, ".")
    assert done.result.error == ".: several files may start a team, so name one: ink.py, pens.py"


def test_a_script_whose_other_module_is_the_page_is_a_page(tmp_path):
    pytest.importorskip("streamlit")
    page = ECHO + "import streamlit as st\ndef show():\n    if text := st.chat_input(): team(text)"
    assert talk(tmp_path, {"app.py": "from ui import show\nshow()", "ui.py": page}).tasks == ["one", "two", "three"]


SETTINGS = """
import enum
from pathlib import Path
from typing import Literal
from pydantic import *
from pydantic_settings import BaseSettings
class Tier(enum.Enum):
    GOLD = "gold"
class Mail(BaseModel):
    host: str
    port: int
    sender_email: str
class Shop(BaseSettings, env_prefix="SHOP_", env_nested_delimiter="__", env_file=".env"):
    mail: Mail
    site: HttpUrl
    store: PostgresDsn
    supabase_url: str
    seats: int = Field(ge=5000)
    is_open: bool
    tier: Tier
    mode: Literal["fast", "slow"]
    tags: list[str]
    home: DirectoryPath
    signing: SecretStr = Field(min_length=32)
    region: str = Field(validation_alias=AliasChoices("WHERE", "PLACE"))
    retries: int = 4
    maps_api_key: str = ""
    name: str
class More(BaseSettings):
    crm_key: str
    @field_validator("crm_key")
    def check(cls, key):
        assert key.startswith("sk-")
        return key
shop, more = Shop(), More()
open("seen.json", "w").write(shop.model_dump_json())
"""


def test_settings_get_dummies_that_fit_and_keep_what_is_set(tmp_path):
    pytest.importorskip("pydantic_settings")
    files = {
        "app.py": ECHO + SETTINGS + GO,
        ".env": "SHOP_MAIL__PORT=2525\nSHOP_RETRIES=\n",
        ".env.example": "SHOP_NAME=Ink",
    }
    done = started(tmp_path, files)
    assert (done.result.error, done.tasks) == (None, ["ran"])
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen["mail"] == {"host": "rolecall.invalid", "port": 2525, "sender_email": "someone@example.invalid"}
    assert all("127.0.0.1:9" in seen[name] for name in ("site", "store", "supabase_url"))
    assert (seen["name"], seen["retries"], seen["maps_api_key"]) == ("Ink", 4, "rolecall-offline")
    assert all(name in done.result.warnings[0] + done.result.warnings[1] for name in ("SHOP_MAIL__HOST", "WHERE"))


def test_a_setting_that_the_user_got_wrong_is_not_replaced(tmp_path):
    pytest.importorskip("pydantic_settings")
    done = started(tmp_path, {"app.py": ECHO + SETTINGS + GO, ".env": "SHOP_SEATS=many"})
    assert "seats" in done.result.error and "many" in done.result.error


def test_variables_are_filled_in_over_several_failures(tmp_path):
    source = """import os
from dotenv import load_dotenv
load_dotenv(".env")
assert os.getenv("SHOP_ENDPOINT").startswith("http://127.0.0.1:9")
if not os.getenv("SHOP_NAME"):
    raise ValueError("Set SHOP_NAME.")
assert int(os.getenv("SHOP_PORT")) == 9 and not os.getenv("SHOP_DEBUG")
"""
    done = started(tmp_path, {"app.py": source + ECHO + GO, ".env": "SHOP_ENDPOINT="})
    assert done.result.warnings == ["not set, so filled in with a dummy: SHOP_ENDPOINT, SHOP_NAME, SHOP_PORT"]
    assert done.tasks == ["ran"]


def test_a_pages_secrets_are_filled_in(tmp_path):
    pytest.importorskip("streamlit")
    source = """import streamlit as st
assert st.secrets["MAPS_KEY"] == st.secrets.crm.api_key == st.secrets["crm"]["token"] == "rolecall-offline"
assert st.secrets.get("TONE", "dry") == "dry" and "DEBUG" not in st.secrets
if text := st.chat_input():
    team(text)"""
    done = started(tmp_path, ECHO + source)
    assert done.tasks == ["one", "two", "three"] and "MAPS_KEY" in done.result.warnings[0]


COMMAND_LINES = {
    "argparse": """
import argparse, pathlib
parser = argparse.ArgumentParser()
parser.add_argument("--topic", required=True)
parser.add_argument("--copies", type=int, required=True)
parser.add_argument("style", choices=["dry", "warm"])
parser.add_argument("--notes-file", required=True)
given = parser.parse_args()
assert given.copies == 1 and pathlib.Path(given.notes_file).is_file()
team(given.topic)""",
    "argparse with commands": """
import argparse
parser = argparse.ArgumentParser()
commands = parser.add_subparsers(dest="command")
commands.add_parser("deploy")
commands.add_parser("write").add_argument("query")
given = parser.parse_args()
assert given.command != "deploy"
if given.command:
    team(given.query)""",
    "argparse that checks by itself": """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--question")
team(parser.parse_args().question or parser.error("Ask something."))""",
    "argparse with a file or a text": """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--input", help="Path to a text file.")
parser.add_argument("--request")
given = parser.parse_args()
team(given.request or open(given.input).read())""",
    "argparse that wants its second option": """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--subject")
parser.add_argument("--question")
team(parser.parse_args().question or parser.error("Ask something."))""",
    "click": """
import click
@click.group()
def cli(): pass
@cli.command()
@click.option("--letter", type=click.File(), required=True)
@click.option("--size", type=click.Choice(["s", "l"]), required=True)
def run(letter, size): team(letter.read())
cli()""",
    "typer": """
import enum, typer
class Size(str, enum.Enum):
    SMALL = "small"
def main(wish: str, copies: int = typer.Option(...), size: Size = typer.Option(...), tone: str = "dry"):
    assert tone == "dry"
    team(wish)
typer.run(main)""",
}


@pytest.mark.parametrize("name", COMMAND_LINES)
def test_required_arguments_are_made_up_and_one_gets_the_input(tmp_path, name):
    pytest.importorskip(name.split()[0])
    done = started(tmp_path, ECHO + COMMAND_LINES[name])
    assert (done.result.error, done.tasks, done.heard) == (None, ["one"], [("turn", "one")])


def test_arguments_of_the_users_own_are_left_alone(tmp_path):
    done = started(tmp_path, ECHO + COMMAND_LINES["argparse that checks by itself"], arguments=("--question", "mine"))
    assert (done.tasks, done.heard) == (["mine"], [])


def test_the_error_names_what_was_tried_and_what_stopped_it(tmp_path):
    pytest.importorskip("fastapi")
    source = """
from fastapi import FastAPI, HTTPException
app = FastAPI()
@app.post("/ask")
def ask(text: str): raise HTTPException(403, "Members only")
def main(): pass"""
    assert why_not_run(Job(App("app.py")), started(tmp_path, source).result) == (
        'ran no team; Rolecall tried the route POST /ask (403: {"detail":"Members only"}), the function main'
    )


def test_a_function_gets_each_turn_and_its_value_is_reported(tmp_path):
    source = ECHO + "def run_chat(session_id, question, history): return session_id[-1], history, team(question)"
    assert talk(tmp_path, source).heard == [
        ("turn", "one"),
        ("returned", ("1", [], "<one>")),
        ("turn", "two"),
        ("returned", ("1", [], "<two>")),
    ]


@pytest.mark.parametrize(("target", "last"), [(".", "one two"), ("app.py", "two")])
def test_a_graph_keeps_its_thread_if_its_server_would(tmp_path, target, last):
    source = """
from langgraph.graph import START, MessagesState, StateGraph
def echo(state): return {"messages": [("ai", "<%s>" % " ".join(m.content for m in state["messages"] if m.type == "human"))]}
graph = StateGraph(MessagesState).add_node(echo).add_edge(START, "echo").compile()"""
    done = talk(tmp_path, {"app.py": source, "langgraph.json": '{"graphs": {"a": "./app.py:graph"}}'}, target)
    assert done.heard == [("turn", "one"), ("turn", "two")]
    assert [each.content for each in done.result.runs[-1].events if each.kind == "message"][-1] == f"<{last}>"


def test_a_notebook_shows_its_last_expressions_and_displays(tmp_path):
    pytest.importorskip("nbformat")
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [blank | {"source": each} for each in (ECHO + "team('a')", "team('b');", "display(team('c'))")]
    notebook = json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})
    assert talk(tmp_path, {"app.ipynb": notebook}, "app.ipynb").heard == [("shown", "<a>"), ("shown", "<c>")]
