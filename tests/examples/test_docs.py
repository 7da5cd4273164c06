"""The examples in the README and the docs run, page by page, in a scratch folder.

A block whose first line is `# NAME` is saved as that file or, if it is a `diff`, changes it. In a `console` block, each line under a command must be in
its output, and `# exit N` after the command gives its status. `sh` blocks install things, and `.ci/run` runs the
README's.
"""

import re
import shlex
import shutil
import tomllib

import pytest

import rolecall
from rolecall._internal.cli.main import main
from support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def squeezed(text):
    return " ".join(text.split())


@pytest.mark.needs("autogen", "crewai", "agent_framework")
@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(console|python|yaml)", page.read_text())],
    ids=lambda page: page.name,
)
def test_examples_run(shell, page):
    shutil.copytree(EXAMPLES, shell.folder / "native_examples")
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S):
        named = re.match(r"# (\S+\.\w+)\n", text)
        if language == "diff":
            source = (shell.folder / named[1]).read_text()
            for before, after in re.findall(r"^-(.*)\n\+(.*)", text, re.M):
                assert source.count(before) == 1
                source = source.replace(before, after)
            shell.write(named[1], source)
        elif named:
            path = shell.write(named[1], text)
            if path.name == "contract.yaml":
                rolecall.Contract.load(path)
            elif path.name == "script.yaml":
                rolecall.capture(script=path)
        elif language == "python":
            done = shell.python("-c", text)
            assert done.code == 0, done.err
        elif language == "console":
            for command, status, shown in re.findall(r"^\$ (.*?)(?:\s+# exit (\d))?\n((?:[^$].*\n)*)", text, re.M):
                words = shlex.split(command)
                target = words[words.index(">") + 1] if ">" in words else None
                done = shell.python("-m", *words[: words.index(">") if target else None], timeout=600)
                assert done.code == int(status or 0), done
                if target:
                    shell.write(target, done.out)
                for line in shown.splitlines():
                    assert all(squeezed(part) in squeezed(done.out + done.err) for part in line.split("...")), done.out


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], target


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_the_reference_has_every_public_name_command_and_variable():
    source = "".join(path.read_text() for path in (ROOT / "core").rglob("*.py"))
    names = [*rolecall.__all__, *main.list_commands(None), *re.findall(r"ROLECALL_[A-Z_]+", source)]
    reference = (ROOT / "docs/reference.md").read_text()
    assert [name for name in names if not re.search(rf"`{name}[`(]", reference)] == []


def test_the_version_is_the_projects():
    assert rolecall.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
