"""The error for an app that exits with a status quotes what it said last."""

import pytest

from rolecall._internal.runner.job import App, Job
from rolecall._internal.runner.launch import launch

SAYS = {
    "printed": 'print("Starting"); print("Give", "a topic"); print("=====")',
    "logged": 'import logging; logging.basicConfig(format="%(asctime)s %(message)s"); logging.error("Give a topic")',
}


@pytest.mark.parametrize("how", SAYS)
def test_the_last_line_is_quoted(tmp_path, how):
    (app := tmp_path / "app.py").write_text(f"{SAYS[how]}\nraise SystemExit(3)")
    assert launch(Job(App(str(app)))).error.endswith('exited with status 3 after it said "Give a topic"')
