"""The examples in the README and the docs run, page by page, in a scratch folder.

A block whose first line is `# NAME` is saved as that file. In a `console` block, each line under a command must be in
its output, and `# exit N` after the command gives its status. `sh` blocks install things, and `.ci/run` runs the
README's.
"""

import re
import shlex
import shutil

import pytest

import rolecall
from support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def squeezed(text):
    return " ".join(text.split())


@pytest.mark.needs("autogen", "crewai", "agent_framework")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(console|python|yaml)", page.read_text())],
    ids=lambda page: page.name,
)
def test_examples_run(shell, page):
    shutil.copytree(EXAMPLES, shell.folder / "native_examples")
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S):
        if named := re.match(r"# (\S+\.\w+)\n", text):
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], target


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
