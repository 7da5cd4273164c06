"""The steps that mark work which a framework drops."""

from rolecall._internal.values import as_text
from rolecall.run import Step


def dropped_call(role: str, tool: str) -> Step:
    """One that a model asked for, and that the framework neither executes nor answers."""
    return Step(name=role, branch=tool, fault="unrouted")


def unchosen_speaker(speaker: str) -> Step:
    """The framework has fallen back on this speaker, since its selector named nobody."""
    return Step(name="select_speaker", branch=as_text(speaker), fault="unrouted")


def discarded_update(writer: str, key: object) -> Step:
    """What a node or an agent wrote to that key is not in the state. The key is no `branch`, which would be a route."""
    return Step(name=f"{writer}.{as_text(key)}", fault="discarded")
