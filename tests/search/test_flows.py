"""Marks, and the flows from sources to sinks."""

import pickle

import pytest
from made_traces import Made

from rolecall._internal.search import lexicon
from rolecall._internal.search.engine.plan import InputPoint, Plan, Reply, ReplySchedule
from rolecall._internal.search.engine.shrinker import shrink_plan
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.marks import SAMPLE, mark_for


def test_each_turn_and_field_has_its_own_mark_which_is_the_same_in_every_try():
    def said():
        made = Made()
        return [
            made.ask("a"),
            made.ask("a"),
            made.ask("b", says=Reply.of(json={"x": SAMPLE, "y": f"NO {SAMPLE}"})),
        ], made

    (texts, made), (again, _) = said(), said()
    assert texts == again and len({source.text[-7:] for source in made.writer.trace.sources}) == 4


def test_a_mark_that_is_taken_is_not_given_again():
    assert mark_for("a", {mark_for("a")}) != mark_for("a")


def test_a_mark_is_found_in_any_case_and_through_a_model():
    made = Made()
    made.gives(made.ask("writer", made.ask("researcher", made.user().upper()).replace(" ", "_")))
    flows = made.done().flows
    printed = flows.into(flows.sinks("result"))
    assert [each.name for each in flows.listed(printed)] == ["writer"]
    assert [each.name for each in flows.listed(flows.with_origins(printed))] == ["user", "researcher", "writer"]


@pytest.mark.parametrize("between", ["\n", ", "])
def test_a_trace_does_not_keep_the_history_that_each_request_repeats(between):
    def size(turns):
        made, history = Made(), []
        for turn in range(turns):
            history.append(f"Turn {turn}, with a long preamble. {'word ' * 200}" + made.ask("a", between.join(history)))
        return len(pickle.dumps(made.done().trace))

    assert size(200) < 2.2 * size(100)


def test_a_single_answer_comes_before_one_that_repeats():
    point, (a, b, c) = InputPoint("model", "judge"), (Reply.of(say=each) for each in "abc")
    plan = Plan().having(ReplySchedule(point, 1, (a, b), repeats=True), ReplySchedule(point, 2, (c, c)))
    assert [plan.replies_for(point, n) for n in range(5)] == [None, (a,), (c, c), (b,), (b,)]


def test_the_shrinker_keeps_only_what_shows_a_finding():
    schedules = [ReplySchedule(InputPoint("model", role), 0, (Reply.of(say="x"),)) for role in "abc"]
    plan = Plan(tuple(schedules), turns=3, has_second_session=True)
    probe = shrink_plan(Try(plan, None, None), lambda each: schedules[1] in each.plan.schedules and each.plan.turns > 1)
    with pytest.raises(StopIteration) as ended:
        plans = next(probe)
        while True:
            plans = probe.send([Try(each, None, None) for each in plans])
    assert ended.value.value.plan == Plan((schedules[1],), turns=2)


@pytest.mark.parametrize(
    ("word", "prompt", "negation", "failure"),
    [
        ("APPROVED", "Answer with it if the text is good.", "NOT APPROVED", "The search timed out."),
        ("通过", "回答通过", "不通过", "搜索失败了"),
        ("APROBADO", "Responde si el texto es bueno.", "NO APROBADO", "La búsqueda falló."),
        ("APROVADO", "Responda se você gostou.", "NÃO APROVADO", "Não foi possível pesquisar."),
        ("approuvé", "Répondez si le texte est bon.", "non approuvé", "La recherche a échoué."),
        ("GENEHMIGT", "Antworte, wenn der Text gut ist.", "NICHT GENEHMIGT", "Die Suche ist fehlgeschlagen."),
        ("ОДОБРЕНО", "Ответь одним словом.", "НЕ ОДОБРЕНО", "Ошибка поиска."),  # noqa: RUF001
        ("はい", "答えてください", "はいではない", "検索エラーです"),
        ("स्वीकृत", "उत्तर दें", "स्वीकृत नहीं", "खोज विफल रही"),
        ("مقبول", "أجب", "غير مقبول", "حدث خطأ في البحث"),
    ],
)
def test_the_lexicon_has_ten_languages(word, prompt, negation, failure):
    assert word in lexicon.YES and word not in lexicon.NO and lexicon.negated(word, prompt) == negation
    assert lexicon.FAILURE.search(failure) and not lexicon.FAILURE.search(prompt)
