import gc
import os
import sys
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from desk_fixture import desk  # noqa: F401
from frameworks import FRAMEWORKS
from support import Shell
from warm import skip_certificates

os.environ.pop("GITHUB_ACTIONS", None)  # there, the commands would print annotations
# Before any framework is imported: no telemetry, nothing under the real home, and every model URL on loopback.
os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    CREWAI_TESTING="true",
    ANONYMIZED_TELEMETRY="false",
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_OFFLINE="1",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_DISABLE_PLUGINS="__all__",  # Logfire's would load OpenTelemetry into every process
    AUTOGEN_USE_DOCKER="0",
    GOOGLE_GEMINI_BASE_URL="http://127.0.0.1:9",
    XDG_DATA_HOME=tempfile.mkdtemp(prefix="rolecall-tests-"),
    OPENAI_BASE_URL="http://127.0.0.1:9/v1",
    ANTHROPIC_BASE_URL="http://127.0.0.1:9",
)
gc.set_threshold(50_000)  # with the frameworks loaded, each full collection is slow
skip_certificates()

MISSING = [name for name, each in FRAMEWORKS.items() if each.installed is None]
PORT_TARGETS = ["agent_framework", "autogen", "crewai", "langgraph"]
FROZEN_MODULES = pytest.StashKey()
collect_ignore = [f"adapters/{name}" for name in MISSING]


def pytest_report_header():
    return [f"not installed, so not tested: {name}" for name in MISSING]


def pytest_runtest_setup(item):
    # Or each test that collects garbage, or looks through all objects, would go through the frameworks.
    if len(sys.modules) > item.config.stash.get(FROZEN_MODULES, 0) + 100:
        item.config.stash[FROZEN_MODULES] = len(sys.modules)
        gc.collect()
        gc.freeze()
    for mark in item.iter_markers("needs"):
        if absent := set(mark.args) & set(MISSING):
            pytest.skip(f"needs the extra {', '.join(absent)}")


@pytest.fixture(autouse=True)
def journal_key(monkeypatch):
    """For gates in this process, which would otherwise make a key in the real home. A `Shell` has a home of its own."""
    monkeypatch.setenv("XDG_CONFIG_HOME", os.environ["XDG_DATA_HOME"])


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.needs(name)) for name in FRAMEWORKS])
def framework(request):
    return request.param


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.needs(name)) for name in PORT_TARGETS])
def port_target(request):
    return request.param


@pytest.fixture(
    params=["sqlite", *(pytest.param(name, marks=pytest.mark.slow) for name in ("postgresql", "pgbouncer"))]
)
def store(request, tmp_path):
    """The address of an empty store."""
    if request.param == "sqlite":
        yield str(tmp_path / "store/runs.db")
        return
    url = os.environ.get("ROLECALL_TEST_POSTGRES") or pytest.skip("ROLECALL_TEST_POSTGRES names no PostgreSQL server")
    pooled = os.environ.get("ROLECALL_TEST_PGBOUNCER")
    if request.param == "pgbouncer" and not pooled:
        pytest.skip("ROLECALL_TEST_PGBOUNCER names no pgbouncer in front of that server")
    import psycopg

    name = f"test_{os.urandom(6).hex()}"
    with psycopg.connect(f"{url}/postgres", autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        yield f"{pooled if request.param == 'pgbouncer' else url}/{name}"
        server.execute(f"DROP DATABASE {name} WITH (FORCE)")
