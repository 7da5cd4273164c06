"""A desk is one refund team, written in each way that its framework has. `LACKS` says what a version cannot do."""

import contextlib
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

import rolecall
from support import DISTRIBUTIONS

DESKS = Path(__file__).with_name("desks")
LACKS = {
    ("autogen", "join"): "<0.6",  # only the first edge that fits is taken, and a join that cannot fire raises
    ("crewai", "streamed"): "<1.6.1",
    ("crewai", "streamed calls"): "==1.9.*",  # its streams lose native tool calls
    ("crewai", "parallel calls"): "==1.9.*",  # it executes only the first
    ("crewai", "mcp"): "<1.4",
    ("crewai", "middleware"): "<1.5",
    ("crewai", "interrupted"): "<1.8",
    ("crewai", "retry"): "",
    ("crewai", "handoffs"): "",  # a delegation returns, so a second one is not dropped
}


class Desk:
    def __init__(self, framework, folder):
        self.framework, self.folder = framework, folder
        self.module = import_module(f"{framework}_desk")

    def has(self, feature):
        if (self.framework, feature) == ("agent_framework", "mcp") and version("mcp") in SpecifierSet("<2"):
            # It then needs mcp 2, which CrewAI does not admit. CI runs this in an environment of its own.
            return version("agent-framework-core") in SpecifierSet("<1.20")
        if feature == "streamed" and not self.has("streamed calls"):
            return False
        versions = LACKS.get((self.framework, feature))
        return versions is None or version(DISTRIBUTIONS[self.framework]) not in SpecifierSet(versions)

    def needs(self, feature):
        if not self.has(feature):
            pytest.skip(f"this version of {self.framework} cannot do this here: {feature}")

    def play(self, way, replies, *args, tools=None, raises=None, **options):
        self.needs(way)
        with rolecall.capture(script={"replies": replies, "tools": tools or {}}, **options) as recorder:
            with pytest.raises(raises) if raises else contextlib.nullcontext():
                getattr(self.module, way)(*args)
        return recorder.run

    @property
    def ledger(self):
        path = self.folder / "ledger"
        return sorted(path.read_text().splitlines()) if path.exists() else []


@pytest.fixture
def desk(framework, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(DESKS)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")  # some teams are built before their capture
    return Desk(framework, tmp_path)
