"""The checks that follow the text, on hand-made traces."""

import gc
import sys
import weakref

import pytest
from made_traces import Made

from rolecall._internal.search.checks._lost_work import lost_work
from rolecall._internal.search.describe.course import Course
from rolecall._internal.search.engine.corpus import Corpus
from rolecall._internal.search.engine.finding import Endpoint
from rolecall._internal.search.engine.plan import InputPoint, Reply
from rolecall._internal.search.engine.triggers import triggers_of


@pytest.fixture
def made():
    return Made()


@pytest.mark.parametrize(("gets", "blind"), [("nothing", ["writer"]), ("task", []), ("facts", []), ("result", [])])
def test_a_role_is_blind_unless_it_gets_the_input_a_reply_or_a_result(made, gets, blind):
    texts = {"task": made.user(), "nothing": "Go on."}
    texts["facts"] = made.ask("researcher", texts["task"])
    texts["result"] = made.call("search", texts["facts"])
    made.ask("writer", texts[gets])
    assert made.roles("blind_role") == blind


def test_a_bare_word_or_a_number_that_is_passed_on_is_seen(made):
    made.ask("clerk", made.ask("sorter", made.user(), says=Reply.of(say="BILLING")))
    made.ask("marker", made.user("Ink"), says=Reply.of(json={"score": 41}))
    made.ask("teller", "The score is 41.")
    assert made.roles("blind_role") == []


def test_a_role_is_not_blind_if_a_later_one_joins_it_with_the_others(made):
    facts, style = made.ask("researcher", made.user()), made.ask("stylist", "Describe our house style.")
    made.ask("writer", facts, style)
    assert made.roles("blind_role") == []


def test_a_variable_that_two_prompts_have_is_the_input(made):
    made.ask("poet", "A verse on ocean tides.")
    made.ask("painter", "A picture of ocean tides.")
    assert (made.roles("blind_role", 'topic = "ocean tides"'), made.roles("blind_role")) == ([], ["painter"])


@pytest.mark.parametrize("sink", [None, "printed", "written", "state.notes", "last message"])
def test_a_reply_is_unused_unless_it_reaches_a_result(made, sink):
    plan = made.ask("planner", made.user())
    risks = made.ask("skeptic", plan)
    made.gives(made.ask("author", plan))
    made.gives(risks if sink else "", name=sink or "printed")
    assert made.roles("unused_reply") == ([] if sink else ["skeptic"])


def test_a_reply_that_only_its_own_role_gets_again_is_unused_unless_it_may_be_in_an_unread_file(made):
    made.ask("muser", made.ask("muser", task := made.user()))
    made.gives(made.ask("author", task))
    assert made.roles("unused_reply") == ["muser"]
    made.writer.trace.has_unread_result = True
    assert made.roles("unused_reply") == []


@pytest.mark.parametrize(("is_second_session", "found"), [(True, 1), (False, 0)])
@pytest.mark.parametrize("into", ["request", "response"])
def test_text_leaks_only_into_another_session(made, is_second_session, found, into):
    first = made.ask("clerk", made.user())
    text = made.user("Bicycles", is_second_session)
    made.gives(
        made.ask("clerk", text, first if into == "request" else ""),
        first if into == "response" else "",
        name="responded",
    )
    assert len(made.findings("leak")) == found


def test_a_word_that_both_sessions_have_is_no_leak(made):
    made.ask("clerk", made.user(), says=Reply.of(say="APPROVED"))
    made.ask("clerk", made.user("Bicycles", is_second_session=True), orders="Say APPROVED.")
    assert made.findings("leak") == []


@pytest.mark.parametrize("is_given", [False, True])
def test_a_history_that_is_stored_must_be_given(made, is_given):
    made.stores(text := made.user())
    made.stores(answer := made.ask("clerk", text))
    made.ask("clerk", made.user("Shorter"), answer if is_given else "")
    assert [each.site.line for each in made.findings("unused_history")] == ([] if is_given else [9])


@pytest.mark.parametrize("lasts", [False, True])
def test_a_list_that_is_made_anew_for_each_turn_is_no_history(made, lasts):
    made.stores(text := made.user())
    made.stores(made.ask("clerk", text))
    made.ask("clerk", made.user("Shorter"))
    made.writer.sink("history", "history.append", text if lasts else "")
    assert len(made.findings("unused_history")) == lasts


def test_what_a_server_prints_does_not_hide_a_stale_response(made):
    made.gives(old := made.ask("clerk", made.user()), name="responded")
    made.gives(made.ask("clerk", made.user("Shorter")), name="printed")
    made.gives(old, name="responded")
    assert made.roles("stale_answer") == ["clerk"]


def test_a_log_of_both_sides_in_one_entry_is_no_history(made):
    made.stores((text := made.user()) + made.ask("clerk", text))
    made.ask("clerk", made.user("Shorter"))
    assert made.findings("unused_history") == []


@pytest.mark.parametrize(("shows_new", "stale"), [(False, ["clerk"]), (True, [])])
def test_an_answer_is_stale_if_nothing_new_is_shown_beside_it(made, shows_new, stale):
    made.gives(old := made.ask("clerk", made.user()), name="shown")
    new = made.ask("clerk", made.user("Shorter"))
    made.gives(old, new if shows_new else "", name="shown")
    assert made.roles("stale_answer") == stale


@pytest.mark.parametrize(
    ("source", "sent", "words"),
    [
        ('topic = 1\nask("Write on {topic}, please.")', "Write on {topic}, please.", "placeholder {topic}"),
        ('def f(state):\n  ask("Use {state.plan} for it.")', "Use {state.plan} for it.", "placeholder {state.plan}"),
        ('ask("Reply as {name}: {reason}.")', "Reply as {name}: {reason}.", None),
        ('id = 1\nask("GET /users/{id} is our route.")', "GET /users/{id} is our route.", None),
        ('topic = 1\nask(f"{topic}: write {{topic}} in it.")', "1: write {topic} in it.", None),
        ("username = 1", "+ log(f'hello {username}')", None),
        ("", "Facts: <coroutine object find at 0x7f3a>", "<coroutine object find at 0x…>"),
        ("", "Error: <urllib3.HTTPSConnection object at 0x7f3a> was refused", None),
        (
            'x = ("You are a careful analyst. "\n  "Be brief.",)',
            "('You are a careful analyst. Be brief.',)",
            "as a tuple",
        ),
        ('x = ("a",)', "The sizes are ('small and medium ones',)", None),
        ('ask("Always call `stock_tool` first.")', "Always call `stock_tool` first.", "use stock_tool"),
        ('ask("Usa la herramienta buscar_tool.")', "Usa la herramienta buscar_tool.", "use buscar_tool"),
        ('ask("Use the web_search tool.")', "Use the web_search tool.", "use web_search"),
        ('ask("Never use the web_search tool.")', "Never use the web_search tool.", None),
        ('ask("Use the field order_id.")', "Use the field order_id.", None),
        ('ask("Always call count_items first.")', "Always call count_items first.", None),
        ('ask("Use count_items(name, shelf).")', "Use count_items(name, shelf).", "parameter name"),
        ('ask("Use count_items(sku, shelf).")', "Use count_items(sku, shelf).", None),
    ],
)
def test_a_prompt_is_bad_if_it_is_not_what_was_written(made, source, sent, words):
    made.ask("author", orders=sent, tools={"count_items": {"properties": {"sku": {}, "shelf": {}}}})
    assert [words in each.message for each in made.findings("bad_prompt", source)] == ([True] if words else [])


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ("return eval(text)", "Python code"),
        ("return eval(text.strip(), {'__builtins__': {}})", "Python code"),
        ("return ast.literal_eval(text)", None),
        ("if not re.fullmatch('[0-9+]*', text): return\n    return eval(text)", None),
        ("os.system(f'ping {text}')", "a shell command"),
        ("os.system('ping ' + shlex.quote(text))", None),
        ("subprocess.run(['ping', text])", None),
        ("subprocess.run([sys.executable, '-c', text])", "Python code"),
        ("file.write(text)\n    subprocess.run(['python3', file.name])", "Python code"),
        ("query = \"SELECT * FROM t WHERE a = '%s'\" % text\n    cursor.execute(query)", "an SQL statement"),
        ("cursor.execute('SELECT * FROM t WHERE a = ?', (text,))", None),
        ("cursor.execute(f'SELECT * FROM t LIMIT {count}')", None),
        ("cursor.execute(text)", None),
        pytest.param(
            "cursor.execute(t'SELECT * FROM t WHERE a = {text}')",
            None,
            marks=pytest.mark.skipif(sys.version_info < (3, 14), reason="needs Python 3.14"),
        ),
    ],
)
def test_a_tools_source_shows_whether_it_runs_its_argument(made, body, place):
    made.call("Work out", made.ask("clerk", made.user()))
    source = f'@tool("Work out")\ndef work(text: str, count: int):\n    {body}'
    assert [place in each.message for each in made.findings("injection", source)] == ([True] if place else [])
    assert any("whole SQL" in note for note in made.check("injection", source).notes()) == (
        body == "cursor.execute(text)"
    )


@pytest.mark.parametrize(("shown", "place"), [("Rome", None), ("", "its files")])
def test_work_is_not_lost_if_a_bare_word_is_given_for_it(shown, place):
    good, other = Made(), Made()
    work = good.ask("author", good.ask("judge", good.user()))
    good.gives(work, name="written")
    other.ask("author", other.ask("judge", other.user()), says=Reply.of(say="Rome"))
    other.gives(shown)
    for each in good, other:
        each.user("/help")  # a last turn in which no role speaks
    lost = lost_work(other.done(), good.done(), InputPoint("model", "judge"))
    assert (lost and lost.place) == place


def test_each_of_two_templates_with_the_same_placeholder_is_found_at_its_own_line(made):
    templates = {"sorter": "Sort it.\nQuestion: {question}", "clerk": "Answer it.\nQuestion: {question}"}
    source = "question = 1\n" + "".join(f"{role} = {text!r}\n" for role, text in templates.items())
    for role, text in templates.items():
        made.ask(role, orders=text)
    assert [(each.role, each.site.line) for each in made.findings("bad_prompt", source)] == [
        ("sorter", 2),
        ("clerk", 3),
    ]


def test_a_finding_names_the_link_that_is_missing(made):
    made.ask("researcher", made.user())
    made.gives(made.ask("writer"))
    (blind,), (unused,) = made.findings("blind_role"), made.findings("unused_reply")
    assert blind.missing_links == (("researcher", "writer", "the reply"),)
    assert unused.missing_links == (("researcher", Endpoint.NOBODY, "the reply"),)


def test_no_cache_keeps_a_finished_search_in_memory(made):
    made.ask("clerk", made.user())
    each = made.done()
    assert Course.of(each) is Course.of(each)
    assert triggers_of(Corpus([each], {}), "model") == []
    kept = weakref.ref(each)
    del each
    gc.collect()
    assert kept() is None
