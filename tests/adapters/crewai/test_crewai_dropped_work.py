"""Flow methods that CrewAI cancels, or never starts."""

import asyncio
import threading

import pytest
from crewai.flow import Flow, and_, listen, or_, router, start
from crewai_support import play

from support import codes, events, only_with


def dropped(flow):
    run = play(flow.kickoff, {})
    found = [(each.name, each.fault) for each in events(run, "step") if each.fault]
    if events(run, "message"):  # or else nobody has acted
        assert codes({}, run) == ({"incomplete"} if found else set())
    return found


@only_with("crewai>=1.9")
@pytest.mark.parametrize("join", [or_, and_])
def test_a_method_that_loses_the_race_for_an_or_is_cancelled(join):
    filed = []

    class Intake(Flow):
        @start()
        def receive(self):
            self.state["begun"] = 0

        @listen(receive)
        async def acknowledge(self):
            while not self.state["begun"]:
                await asyncio.sleep(0.001)

        @listen(receive)
        async def screen(self):
            self.state["begun"] = 1
            await asyncio.sleep(30 if join is or_ else 0.01)
            filed.append("claim")

        @listen(join(acknowledge, screen))
        def close(self):
            return "closed"

    assert (dropped(Intake()), filed) == (([("screen", "cancelled")], []) if join is or_ else ([], ["claim"]))


@only_with("crewai>=1.9")
def test_a_method_in_a_thread_that_the_flow_does_not_wait_for_is_cancelled():
    begun, closed = threading.Event(), threading.Event()

    class Intake(Flow):
        @start()
        def receive(self):
            pass

        @listen(receive)
        def acknowledge(self):
            begun.wait(5)

        @listen(receive)
        def screen(self):
            begun.set()
            closed.wait(5)

        @listen(or_(acknowledge, screen))
        def close(self):
            return "closed"

    async def kick_off():
        await Intake().kickoff_async()
        closed.set()

    run = play(lambda: asyncio.run(kick_off()), {})
    assert [(each.name, each.fault) for each in run.events if each.fault] == [("screen", "cancelled")]


@pytest.mark.parametrize("kind", [router, listen])
def test_a_router_behind_the_first_of_two_sibling_routers_is_skipped(kind):
    """CrewAI looks for further routers only behind the last sibling's label. Plain listeners hear both."""
    ran = []

    class Checks(Flow):
        @start()
        def receive(self):
            return "claim"

        @router(receive)
        def by_amount(self):
            return "large"

        @router(receive)
        def by_country(self):
            return "abroad"

        @kind("large")
        def check_fraud(self):
            ran.append("fraud")

        @kind("abroad")
        def check_sanctions(self):
            ran.append("sanctions")

    found = dropped(Checks())
    assert len(ran) == (1 if kind is router else 2)
    assert found == [(f"check_{each}", "skipped") for each in ("fraud", "sanctions") if each not in ran]


def test_an_or_that_fires_only_for_its_first_method_drops_nothing():
    class Logged(Flow):
        @start()
        def draft(self):
            pass

        @listen(draft)
        async def review(self):
            await asyncio.sleep(0.02)

        @listen(or_(draft, review))
        def log(self):
            pass

    assert dropped(Logged()) == []


def test_a_loop_drops_nothing():
    rounds = []

    class Revise(Flow):
        @start()
        def begin(self):
            pass

        @listen(or_(begin, "again"))
        def draft(self):
            rounds.append(1)

        @router(draft)
        def review(self):
            return "again" if len(rounds) < 3 else "good"

        @listen("good")
        def publish(self):
            rounds.append("published")

    # Some versions do not fire the `or_` again.
    assert dropped(Revise()) == ([] if "published" in rounds else [("draft", "skipped")])
