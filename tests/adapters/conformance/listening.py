"""A capture that listens as a search does."""

import contextlib
from dataclasses import dataclass, field

import rolecall


@dataclass
class Heard:
    started: list = field(default_factory=list)
    readers: list = field(default_factory=list)

    @property
    def built(self):
        maps = []
        for read in self.readers:
            with contextlib.suppress(KeyError):
                maps.append(read())
        return maps


@contextlib.contextmanager
def listening(replies=None, tools=None, runs_team_tools=True, default="LEGAL AUDIT"):
    heard = Heard()
    script = {"replies": replies or {}, "tools": tools or {}, "default": default}
    with rolecall.capture(script=script) as recorder:
        session = recorder._session
        session.map_listener, session.built_listener = heard.started.append, heard.readers.append
        session.runs_team_tools = runs_team_tools
        yield heard
