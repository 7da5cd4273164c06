"""A desk is one refund team, written in each way that its framework has."""

import contextlib
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

import rolecall
from frameworks import FRAMEWORKS

DESKS = Path(__file__).parent / "adapters/conformance/desks"


class Desk:
    def __init__(self, framework, folder):
        self.framework, self.facts, self.folder = framework, FRAMEWORKS[framework], folder
        self.module = import_module(f"{framework}_desk")

    def has(self, feature):
        if (self.framework, feature) == ("agent_framework", "mcp") and version("mcp") in SpecifierSet("<2"):
            # It then needs mcp 2, which CrewAI does not admit. CI runs this in an environment of its own.
            return version("agent-framework-core") in SpecifierSet("<1.20")
        if feature == "streamed" and not self.has("streamed calls"):
            return False
        versions = self.facts.lacks.get(feature)
        return versions is None or self.facts.installed.version not in SpecifierSet(versions)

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
