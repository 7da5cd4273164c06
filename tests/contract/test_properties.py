"""The monitors, which see one event at a time, against a naive statement of each rule over the whole Run."""

from collections import Counter
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

import rolecall
from support import call, check, run_of, say

roles, types, tools = st.sampled_from("ab"), st.sampled_from("pqr"), st.sampled_from("xy")
messages = st.builds(
    lambda sender, type, content, n: say(sender, type, content, **({} if n is None else {"data": {"n": n}})),
    roles,
    types,
    st.sampled_from(["one", "One ", "two", " "]),
    st.sampled_from([None, None, 1, 2]),
)
calls = st.builds(call, roles, tools, st.sampled_from(["ok", "ok", "error", "denied"]), n=st.integers(1, 2))
stories = st.lists(messages | calls, max_size=8)
selectors = st.one_of(
    st.fixed_dictionaries({"type": types}, optional={"from": roles}),
    st.fixed_dictionaries({"contains": st.sampled_from(["one", "two"])}),
    st.fixed_dictionaries({"tool": tools}, optional={"from": roles, "where": st.just({"arguments.n": 1})}),
)
by_type = st.fixed_dictionaries({"type": types})
many = settings(max_examples=300)


def is_call(act):
    return isinstance(act, list)


def happened(story):
    return [act for act in story if not is_call(act) or act[1]["status"] != "denied"]


def blank(act):
    return not is_call(act) and not act["content"].strip() and "data" not in act


def who(act):
    return act[0]["role"] if is_call(act) else act["sender"]


def fits(selector, act):
    if is_call(act) != ("tool" in selector) or selector.get("from", who(act)) != who(act):
        return False
    if is_call(act):
        return act[0]["tool"] == selector["tool"] and ("where" not in selector or act[0]["arguments"]["n"] == 1)
    return selector.get("type", act["type"]) == act["type"] and selector.get("contains", "") in act["content"]


def proves(selector, act):
    return fits(selector, act) and (act[1]["status"] == "ok" if is_call(act) else not blank(act))


def holds(contract, story):
    verdict = check(contract, run_of(say("flow", content="start"), *story))
    assert "unproven" not in {finding.code for finding in verdict.findings}
    return verdict.passed


def rule_holds(story, **rule):
    return holds({"rules": [rule]}, story)


@many
@given(stories, selectors, selectors)
def test_never_and_each(story, a, b):
    acts = happened(story)
    at = [n for n, act in enumerate(acts) if fits(a, act)]
    assert rule_holds(story, never=a) == (not at)
    assert rule_holds(story, never=a, after=b) == (not any(fits(b, act) for n in at for act in acts[:n]))
    assert rule_holds(story, each=a, preceded_by=b) == all(any(proves(b, act) for act in acts[:n]) for n in at)
    assert rule_holds(story, each=a, followed_by=b) == all(any(proves(b, act) for act in acts[n + 1 :]) for n in at)
    assert rule_holds(story, each=a, must={"from": "a"}) == all(who(acts[n]) == "a" for n in at)
    following = [next((act for act in acts[n + 1 :] if not is_call(act)), None) for n in at]
    assert rule_holds(story, each=a, next={"from": "b"}) == all(act is None or who(act) == "b" for act in following)


@many
@given(stories)
def test_same(story):
    acts = [act for act in happened(story) if is_call(act)]
    naive = all(
        any(proves({"tool": "y"}, other) and other[0]["arguments"] == act[0]["arguments"] for other in acts[:n])
        for n, act in enumerate(acts)
        if fits({"tool": "x"}, act)
    )
    assert rule_holds(story, each={"tool": "x"}, preceded_by={"tool": "y"}, same="arguments.n") == naive


@many
@given(stories, selectors, st.integers(0, 2), st.integers(0, 2))
def test_count(story, a, least, more):
    acts = happened(story)
    naive = sum(proves(a, act) for act in acts) >= least and sum(fits(a, act) for act in acts) <= least + more
    assert rule_holds(story, count=a, min=least, max=least + more) == naive


@many
@given(stories, st.lists(selectors, min_size=1, max_size=3, unique_by=lambda each: str(sorted(each.items()))))
def test_order(story, items):
    firsts = [next((n for n, act in enumerate(story) if proves(item, act)), None) for item in items]
    assert holds({"order": items}, story) == (None not in firsts and firsts == sorted(firsts))


@many
@given(stories)
def test_distinct_agree_and_no_loop(story):
    def gist(act):
        return str(act[0]) if is_call(act) else act["content"].strip().lower()

    spoken = [act for act in story if not is_call(act)]
    listed = [act for act in spoken if act["type"] in "pq"]
    repeats = any(a["type"] != b["type"] and gist(a) == gist(b) != "" for a, b in combinations(listed, 2))
    assert rule_holds(story, distinct=["p", "q"]) == (not repeats)
    last = {(act["type"], who(act)): act.get("data", {}).get("n") for act in listed}.values()
    assert rule_holds(story, agree=["p", "q"], field="data.n") == (None not in last and len(set(last)) <= 1)
    counts = Counter((who(act), gist(act)) for act in story)  # denied calls too
    assert rule_holds(story, no_loop=3) == all(count < 3 for count in counts.values())


@many
@given(stories, st.integers(0, 4))
def test_roles_owner_and_budgets(story, limit):
    acts = [act for act in happened(story) if not blank(act)]
    allowed = all(who(act) == "a" and act[0]["tool"] == "x" for act in acts if is_call(act))
    assert holds({"roles": {"a": {"tools": ["x"]}, "b": {}}}, story) == (allowed and {*map(who, acts)} == {"a", "b"})
    spoken = [act for act in story if not is_call(act)]
    assert holds({"final_owner": "a"}, story) == bool(spoken and who(spoken[-1]) == "a" and not blank(spoken[-1]))
    assert holds({"budget": {"turns": limit}}, story) == (len(spoken) <= limit)
    assert holds({"budget": {"tool_calls": limit}}, story) == (sum(map(is_call, acts)) <= limit)


@many
@given(st.lists(st.sampled_from(["approved", "rejected", "pending", "call"]), max_size=6))
def test_approvals(words):
    story = [
        call("a", "x") if word == "call" else {"kind": "approval", "tool": "x", "decision": word} for word in words
    ]
    credit, naive = 0, True
    for word in words:
        naive &= word != "call" or credit > 0
        credit = {"approved": credit + 1, "rejected": 0, "pending": credit, "call": credit - 1}[word]
    assert holds({"approvals": ["x"]}, story) == naive


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()) | st.binary() | st.dates(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(st.characters()) | st.integers(), inner),
    max_leaves=8,
)


@given(st.text(st.characters()), anything, st.integers(0, 400))
def test_whatever_is_recorded_survives_json(text, value, depth):
    for _ in range(depth):
        value = [value]
    with rolecall.capture() as recorder:
        recorder.message(text, text, data=value)
        recorder.tool_call(text, arguments=value)
        recorder.tool_result(text, value)
        recorder.stop("completed", detail=text, state={"value": value})
    assert rolecall.Run.model_validate_json(recorder.run.model_dump_json()) == recorder.run
