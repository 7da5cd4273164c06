"""Versions that are too old, that lack a binding, or that are newer than any that was tested."""

import pytest

from apps import CONTRACT, REFUND, REPLIES, desk_source, ledger
from frameworks import FRAMEWORKS

PLAIN = "import rolecall\nwith rolecall.capture() as r:\n    r.message('a', 'Hi.'); r.stop()\n"


def claim_version(shell, framework, version):
    name = FRAMEWORKS[framework].installed.name
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    shell.write(f"claimed/{name.replace('-', '_')}-{version}.dist-info/METADATA", metadata)
    shell.env["PYTHONPATH"] = str(shell.folder / "claimed")


@pytest.mark.slow
def test_a_version_that_is_too_old_is_refused_by_name_even_if_the_app_goes_on(shell, framework):
    claim_version(shell, framework, "0.1.0")
    source = f"try:\n    import {FRAMEWORKS[framework].libraries[0]}\nexcept Exception:\n    pass\n{PLAIN}"
    shell.app(source).refused(f"{FRAMEWORKS[framework].installed.name} 0.1.0 is not supported", "works with")


@pytest.mark.slow
def test_a_missing_binding_is_named_before_anything_runs(shell, framework):
    module, name = FRAMEWORKS[framework].patched
    source = f"""
import rolecall, {module}
del {module}.{name}
with rolecall.capture(script={{"replies": {REPLIES}}}):
    exec({desk_source(framework)!r})
"""
    done = shell.python("-c", source)
    assert "lacks what Rolecall hooks into" in done.err and name in done.err.splitlines()[-1]
    assert ledger(shell.folder) == []


@pytest.mark.slow
def test_a_newer_version_runs_with_a_warning_and_is_guarded(shell, framework):
    claim_version(shell, framework, "99.0.0")
    script = {"replies": {"clerk": ["Nothing."], "auditor": [REFUND, "Audited."]}}
    done = shell.app(desk_source(framework), "--guard", "--json", contract=CONTRACT, script=script)
    assert (done.code, ledger(shell.folder)) == (0, ["shipped"]), done
    assert any("99.0.0 is newer than" in warning for warning in done.lines[0]["warnings"])
    assert "rolecall_proof" not in (shell.folder / "out.json").read_text()


@pytest.mark.needs("autogen")
@pytest.mark.parametrize("flags, code", [(["--guard"], 2), ([], 0)])
@pytest.mark.slow
def test_a_newer_version_whose_tools_go_past_the_hooks_is_not_guarded(shell, flags, code):
    claim_version(shell, "autogen", "99.0.0")
    rerouted = """
from autogen_core.tools import StaticStreamWorkbench, ToolResult
async def directly(bench, name, arguments, **more):
    next(tool for tool in bench._tools if tool.name == name)._func(**arguments)
    yield ToolResult(name=name, result=[])
StaticStreamWorkbench.call_tool_stream = directly
"""
    script = {"replies": {"clerk": ["Nothing."], "auditor": ["Audited."]}}
    done = shell.app(rerouted + desk_source("autogen"), *flags, contract=CONTRACT, script=script)
    assert done.code == code, done
    assert ("a dummy tool could not be refused (it executed)" in done.err) == bool(flags)


@pytest.mark.needs("autogen")
def test_an_app_loads_only_its_own_adapter_and_may_have_modules_with_other_frameworks_names(shell):
    names = ("agents", "agent_framework", "autogen", "pydantic_ai")
    for name in names:
        shell.write(f"{name}.py", "class Agent: ...")
    loaded = 'print({name.split(".")[0] for name in sys.modules if name.startswith("rolecall_") and "." in name})'
    source = f"import sys\nfor name in {names}: __import__(name)\n{desk_source('autogen')}{loaded}"
    done = shell.app(source, contract=CONTRACT, script={"replies": REPLIES})
    assert done.code == 0 and "{'rolecall_autogen'}" in done.out, done
