"""Each check's file is all that it takes: its example has its fault, its rule forbids that, and the manual is made from it."""

import runpy
import textwrap

import pytest
import yaml

import rolecall
from rolecall._internal.search.checks import all_checks
from small_apps import audit
from support import ROOT

GIVEN = """
import subprocess
from fastapi import FastAPI
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel
model = ChatOpenAI(model="gpt-4.1-mini", max_retries=0)
task = draft = "A note on ocean tides."
graph = StateGraph(MessagesState)
def agent_node(role):
    return lambda state: {"messages": [model.invoke(state["messages"])]}
def ask(role, instructions, *texts, schema=None):
    said = []
    def node(state):
        said.append((model.with_structured_output(schema) if schema else model).invoke([("system", instructions), ("user", " ".join(texts) or "Go.")]))
        return {"messages": [] if schema else said}
    StateGraph(MessagesState).add_node(role, node).add_edge(START, role).compile().invoke({"messages": []})
    return said[0] if schema else said[0].content
"""
A_STRANGERS_CHECK = '''
from rolecall._internal.search.checks import Check

class Echo(Check):
    """A role's reply is printed."""
    code, rank, example, fix = "echo", 99, "", "Keep quiet."

    def inspect(self, each):
        for answer in each.trace.model_replies:
            if each.flows.into(each.flows.sinks("result", name="printed")) & answer.sources:
                yield self.finding(each, answer.point, "its reply is printed")
'''


def test_the_manual_is_made_from_the_checks():
    assert (ROOT / "docs/findings.md").read_text(encoding="utf-8") == runpy.run_path(ROOT / "scripts/findings.py")[
        "PAGE"
    ]


@pytest.mark.needs("langgraph")
@pytest.mark.slow
@pytest.mark.parametrize("check", all_checks().values(), ids=all_checks())
def test_an_example_has_its_fault_and_its_rule_forbids_it(shell, check):
    shell.write("given.py", GIVEN)
    shell.write("app.py", "import langgraph\nfrom given import *\n" + textwrap.dedent(check.example))
    finding = next(each for each in audit(shell, "app.py", "--out", "found")[0] if each["code"] == check.code)
    if check.forbidden_by:
        contract = yaml.safe_load(check.forbidden_by)
        shell("run", "app.py", "--script", finding["script"], "--whole", "--prompts", "--out", "run.json")
        assert {each.code for each in rolecall.Contract.load(contract).check(shell.saved("run.json")[0]).findings} & {
            "rule",
            "budget",
        }


@pytest.mark.needs("langgraph")
def test_a_check_is_added_by_writing_one_file(shell):
    shell.write("more/echo.py", A_STRANGERS_CHECK)
    shell.write("app.py", GIVEN + 'print(ask("clerk", "Answer.", task))')
    start = """
import langgraph, runpy
from rolecall._internal.search import checks
checks.__path__.append("more")
runpy.run_module("rolecall", run_name="__main__")"""
    finding, _ = shell.python("-c", start, "audit", "app.py", "--json").lines
    assert (finding["code"], finding["role"], finding["fix"]) == ("echo", "clerk", "Keep quiet.")
