"""The monitors, which see one event at a time, against a naive statement of each rule over the whole Run."""

import json
from collections import Counter
from datetime import UTC, datetime
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rolecall
from support import call, check, codes, run_of, say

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
mode = {}


@pytest.fixture(scope="module", autouse=True, params=["one Run", pytest.param("a thread", marks=pytest.mark.slow)])
def _with_and_without_threads(request):
    mode["splits"] = request.param == "a thread"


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


def holds_in_thread(contract, parts):
    """For each part as one Run of a thread. A part may be too short to be a complete Run, which is no matter here."""
    runs = [run_of(*part, thread="t") for part in parts]
    for hour, run in enumerate(runs):  # without times, a Run that begins with all of the last is that one's history
        for event in run.events:
            event.at = datetime(2030, 1, 1, hour, tzinfo=UTC)
    verdicts = rolecall.Contract.load(contract).check_all(runs)
    found = [{finding.code for finding in verdict.findings} for verdict in verdicts]
    assert not any("unproven" in each for each in found)
    return [each.isdisjoint({"rule", "budget"}) for each in found]


def holds_however_split(story, make, is_per_thread_by_default=False):
    """`per: thread` is the rule over all the events of the thread, and `per: run` the rule over each Run's."""
    whole, half = holds(make(), story), len(story) // 2
    if not mode["splits"]:
        return whole
    for parts in ([[act] for act in story] or [[]], [story[:half], story[half:]]):
        in_thread = holds_in_thread(make(per="thread"), parts)
        alone = [holds_in_thread(make(), [part])[0] for part in parts]
        assert len(in_thread) == len(parts) and all(in_thread) == whole
        assert holds_in_thread(make(per="run"), parts) == alone
        assert holds_in_thread(make(), parts) == (in_thread if is_per_thread_by_default else alone)
    return whole


def rule_holds(story, **rule):
    by_default = not rule.keys().isdisjoint({"preceded_by", "after", "grounded", "sum"})
    return holds_however_split(story, lambda **per: {"rules": [rule | per]}, by_default)


def budget_holds(story, **budget):
    return holds_however_split(story, lambda **per: {"budget": budget | per})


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


ids = st.sampled_from(["a", "ab", "a.b", "b", 1, 12])
id_lists = st.lists(ids, max_size=2)
valued_calls = st.builds(
    lambda tool, status, found, to, amount: call("a", tool, status, json.dumps({"ids": found}), to=to, n=amount),
    tools,
    st.sampled_from(["ok", "ok", "error", "denied"]),
    id_lists,
    id_lists,
    st.integers(-2, 3),
)
sentences = st.builds(
    lambda sender, words: say(sender, None, " ".join(map(str, words)) + "."), st.sampled_from(["user", "b"]), id_lists
)
valued_stories = st.lists(valued_calls | sentences, max_size=7)


def values_in(act):
    return json.loads(act[1]["content"])["ids"] if is_call(act) else act["content"].removesuffix(".").split()


def calls_of(tool, acts):
    return [(n, act[0]["arguments"]) for n, act in enumerate(acts) if is_call(act) and act[0]["tool"] == tool]


@many
@given(valued_stories)
def test_grounded(story):
    def known(acts, is_source):
        return {str(value) for act in acts if is_source(act) for value in values_in(act)}

    def naive(is_source):
        return all({*map(str, given["to"])} <= known(acts[:n], is_source) for n, given in calls_of("x", acts))

    acts, rule = happened(story), {"each": {"tool": "x"}, "grounded": "arguments.to.*"}
    assert rule_holds(story, **rule) == naive(
        lambda act: act[1]["status"] == "ok" if is_call(act) else who(act) == "user"
    )
    assert rule_holds(story, **rule, **{"in": [{"from": "b"}, {"tool": "y"}]}) == naive(
        lambda act: proves({"tool": "y"}, act) if is_call(act) else who(act) == "b"
    )
    figures = [
        (n, value) for n, act in enumerate(acts) if who(act) == "b" for value in values_in(act) if value.isdigit()
    ]
    assert rule_holds(story, each={"from": "b"}, grounded={"matches": r"\d+"}, **{"in": {"from": "user"}}) == all(
        value in known(acts[:n], lambda act: who(act) == "user") for n, value in figures
    )


@many
@given(valued_stories)
def test_same_across_paths(story):
    def shares(given, others):
        return any(proves({"tool": "y"}, act) and set(given["to"]) & set(values_in(act)) for act in others)

    acts, x, y, same = happened(story), {"tool": "x"}, {"tool": "y"}, {"arguments.to.*": "data.ids.*"}
    before = [shares(given, acts[:n]) for n, given in calls_of("x", acts)]
    later = [shares(given, acts[n + 1 :]) for n, given in calls_of("x", acts)]
    assert rule_holds(story, never=x, after=y, same=same) == (not any(before))
    assert rule_holds(story, each=x, preceded_by=y, same=same) == all(before)
    assert rule_holds(story, each=x, followed_by=y, same=same) == all(later)


@many
@given(valued_stories, st.integers(0, 5))
def test_sum(story, most):
    acts = happened(story)
    naive = sum(max(given["n"], 0) for _, given in calls_of("x", acts)) <= most
    assert rule_holds(story, sum={"tool": "x"}, field="arguments.n", max=most) == naive


@many
@given(valued_stories)
def test_a_star_is_all_items_under_must_and_any_elsewhere(story):
    lists = [given["to"] for _, given in calls_of("x", happened(story))]
    x, listed = {"tool": "x"}, {"where": {"arguments.to.*": ["a", 1]}}
    all_are, none_is = (all((item in ("a", 1)) == wanted for to in lists for item in to) for wanted in (True, False))
    assert rule_holds(story, each=x, must=listed) == rule_holds(story, never=x | {"not": listed}) == all_are
    assert rule_holds(story, never=x | listed) == rule_holds(story, each=x, must={"not": listed}) == none_is


@many
@given(st.lists(st.tuples(roles, st.sampled_from(["one", "one two", "", None])), max_size=4))
def test_prompt(asked):
    story = [
        event for role, text in asked for event in ({"kind": "model_call", "role": role, "prompt": text}, say(role))
    ]
    own = [text for role, text in asked if role == "a"]
    for rule, is_good in [
        ({"each": {"prompt": "a"}, "must": {"contains": "one"}}, lambda text: "one" in text),
        ({"never": {"prompt": "a", "contains": "two"}}, lambda text: "two" not in text),
    ]:
        expected = {"unproven" if text is None else "rule" for text in own if text is None or not is_good(text)}
        assert codes({"rules": [rule]}, run_of(say("flow", content="start"), *story)) == expected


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
    assert budget_holds(story, turns=limit) == (len(spoken) <= limit)
    assert budget_holds(story, tool_calls=limit) == (sum(map(is_call, acts)) <= limit)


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
