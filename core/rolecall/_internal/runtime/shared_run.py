"""Ends the Run that the agents outside any team share."""

from rolecall._internal.runtime.app_tools.wire import settle
from rolecall._internal.runtime.session import Session
from rolecall.run import Stop


def end_shared_run(session: Session, cut: Stop | None = None) -> None:
    """Between two turns of a conversation, each of which is a Run, or with `cut` when its work will begin again."""
    with session.lock:
        live = session.shared
        if live is None or session.whole or live.has_team:
            return
        if cut or live.phase == "running":
            session.count_left_replies(live)
            if not cut:
                settle(session, live)
            session.shared = None
            live.stop_sharing(cut)
            session.changed(live, None)
