"""Starts an app in this process, with an observer that writes down each turn."""

import os
import re
import sys
from dataclasses import dataclass, field
from importlib import invalidate_caches

import rolecall
from rolecall._internal.errors import describe
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runner.app_start import AppStart
from rolecall._internal.runner.job import App, Job
from rolecall._internal.runner.restarts import next_start
from rolecall._internal.runner.result import Result
from rolecall._internal.runtime.scope import everywhere

# A team that needs no model, and says back what it was given.
ECHO = """
from typing import TypedDict
from langgraph.graph import START, StateGraph
class State(TypedDict):
    text: str
def build():
    return StateGraph(State).add_node("echo", lambda state: {"text": f"<{state['text']}>"}).add_edge(START, "echo").compile()
def team(text):
    return build().invoke({"text": text})["text"]
"""


@dataclass
class Talk:
    heard: list = field(default_factory=list)  # all that the observer was told, in order
    result: Result = field(default_factory=Result)

    def turn_begins(self, text, is_second_session):
        self.heard.append(("second session" if is_second_session else "turn", text))

    def turn_gave(self, kind, value):
        self.heard.append((kind, value))

    @property
    def tasks(self):
        """What each Run of `ECHO` was given."""
        return [re.search("<(.*?)>", run.model_dump_json())[1] for run in self.result.runs]

    def of(self, *kinds):
        return [value for kind, value in self.heard if kind in kinds]


def started(folder, files, target="app.py", **options):
    """`talk`, again and again as `rolecall run` would, until the app has all that it lacks."""
    job = Job(App(target))
    while job:
        done = talk(folder, files, target, failures=job.app.failures, catches=True, **options)
        job = next_start(job, done.result)
    return done


def talk(
    folder, files, target="app.py", inputs=("one", "two"), second_session="three", script=None, catches=False, **app
):
    """`files` may be just the source of app.py. The process is left as it was."""
    for name, text in ({"app.py": files} if isinstance(files, str) else files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    done = Talk()
    job = Job(App(target, ":" in target, inputs=inputs, second_session=second_session, **app), observer=done)
    saved = os.getcwd(), sys.path[:], sys.argv, sys.modules["__main__"], dict(os.environ)
    modules = set(sys.modules)
    invalidate_caches()
    os.chdir(folder)
    try:
        with rolecall.capture(script=script or {}) as recorder, Patches() as patches:
            everywhere.append(recorder._scope)
            patches.callback(everywhere.remove, recorder._scope)
            start = AppStart(job, recorder._session, patches)
            try:
                start.run()
            except (Exception, SystemExit) as error:
                if not catches:
                    raise
                if getattr(error, "code", 1) not in (0, None):
                    done.result.error, done.result.failure = describe(error), "crash"
            done.result.runs = [live.run for live in recorder._session.runs]
            done.result.warnings = recorder._session.warnings
            if not (done.result.runs or done.result.error):
                done.result.error, done.result.failure = "ran no team", "no_team"
            start.report(done.result)
    finally:
        own = {path.stem for path in folder.rglob("*")}
        for name in sys.modules.keys() - modules:
            if name.partition(".")[0] in own:
                del sys.modules[name]
        os.chdir(saved[0])
        sys.path[:], sys.argv, sys.modules["__main__"] = saved[1:4]
        os.environ.clear()
        os.environ.update(saved[4])
    return done
