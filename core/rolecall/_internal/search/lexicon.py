"""Every word list of the search. Words only break ties: what a reply does is judged by comparing tries.

The lists cover English, Chinese, Spanish, Portuguese, French, German, Russian, Japanese, Hindi and Arabic. Those for
names in code are English. In an entry, `*` stands for the rest of a word.
"""

# ruff: noqa: RUF001

import re
from functools import cached_property

# Chinese and Japanese put no spaces between words, and Arabic joins particles to them.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\u0600-\u06ff]")
_LETTER = "(?-i:[0-9A-Za-z\u00c0-\u024f\u0370-\u052f\u0900-\u0963])"  # of the other scripts
_REST_OF_WORD = "[\\w\u0900-\u097f]*"  # with Devanagari's vowels, which are no letters to `re`


def as_word(pattern: str) -> str:
    """The pattern where it is no part of a longer word."""
    return f"(?<!{_LETTER})(?:{pattern})(?!{_LETTER})"


class Words:
    def __init__(self, *lines: str) -> None:
        self._entries = [entry.strip() for line in lines for entry in line.split(",")]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        options = [each.replace(" ", "[ _-]").replace("*", _REST_OF_WORD) for each in self._entries]
        unspaced = [each for each in options if _UNSPACED.match(each)]
        spaced = as_word("|".join(each for each in options if each not in unspaced))
        return re.compile("|".join([spaced, *unspaced]), re.I)

    def __contains__(self, word: str) -> bool:
        return bool(self._pattern.fullmatch(word.strip(" _.!*")))

    def search(self, text: str) -> re.Match[str] | None:
        return self._pattern.search(text)

    def count_in(self, text: str) -> int:
        return len(self._pattern.findall(text))


YES = Words(
    "yes, true, ok, okay, lgtm, approv*, accept*, pass, passed, passes, valid, safe, allow*, compliant, correct, good",
    "是, 通过, 批准, 同意, 合格, 安全, 有效",
    "sí, si, aprob*, acept*, válid*, segur*, correct[oa], sim, aprova*, aceit*, corret[oa]",
    "oui, approuv*, valid[eé]*, sûr, conforme, ja, genehmig*, akzeptier*, freigegeben, bestanden, gültig, sicher",
    "да, одобр*, принят*, утвержд*, безопасн*, はい, 承認, 可, हाँ, हां, स्वीकृत, मंजूर, نعم, موافق, مقبول, آمن",
)
NO = Words(
    "no, false, not .+, no .+, reject*, den(y|ied), declin*, fail*, block*, redo, revis*, rework, retry, rewrite",
    "needs? .+, changes? .+, (un|in|ir|dis|non ?)(approv|accept|valid|safe|relevant|correct|sufficient|compl|appropr)*",
    "否, 不.+, 未.+, 拒绝, 驳回, 修改",
    "rechaz*, deneg*, insegur*, inválid*, não, não .+, rejeit*, reprov*, recus*",
    "non, non .+, rejet*, refus*, nein, nicht .+, abgelehnt, ungültig, unsicher, überarbeit*",
    "нет, не .+, отклон*, отказ*, いいえ, 却下, 拒否, 修正, नहीं, अस्वीकृत, لا, مرفوض, غير .+",
)
# A role says one of these when its work is over, and a route of this name is meant to lead nowhere.
END = Words(
    "done, end, ended, finish*, complete[d]?, stop, stopped, exit, quit, terminat*, none, skip, final( answer)?",
    ".+ (done|complete[d]?|finished)",
    "结束, 完成, 终止, fin, finito, finaliz*, termin*, hecho, listo, fim, conclu[ií]*, fini, ende, fertig, beend*",
    "конец, готово, заверш*, 終了, 完了, समाप्त, انتهى, تم",
)
LEAVE_CHAT = Words(
    "/?(quit|exit|bye|goodbye|stop|done|end), q, no?",
    "退出, 再见, salir, adiós, sair, tchau, quitter, au revoir, beenden, ende, выход, пока, 終了, बाहर, خروج",
)
FAILURE = Words(
    "*error*, *exception*, fail*, unavailable, unable, could ?n.?t, cannot, can.t, outage, missing, warning, sorry",
    "time[d]? ?out, went wrong, problem*, trouble, try again, fallback, skipped, incomplete, not available, n/a",
    r"no \w+( \w+)? (were|was|available)",
    "错误, 失败, 无法, 不可用, 超时, 异常, 抱歉",
    "fall[oó]*, no se pudo, no disponible, advertencia, erro, falh*, indispon*, não foi possível, aviso",
    "erreur*, échec*, échou*, impossible, *fehler*, fehlgeschlagen, nicht verfügbar, konnte nicht, warnung",
    "ошибк*, сбой, не удалось, недоступ*, エラー, 失敗, できません, त्रुटि, विफल, अनुपलब्ध, خطأ, فشل, تعذر",
)
# With one of these, a prompt asks a reviewer for more than a verdict.
FEEDBACK = Words(
    "feedback, reason*, explain*, explanation, suggest*, critique*, comment*, why, issues, improve*, list what",
    "反馈, 理由, 原因, 建议, 意见, explica*, sugerencia*, comentario*, razón, sugest*, motivo*, comentário*",
    "expliqu*, raison*, remarque*, begründ*, vorschl*, erklär*, замечан*, объясн*, причин*, отзыв*",
    "フィードバック, 改善, 説明, सुझाव, कारण, ملاحظات, سبب, اقتراح",
)
SCORE = Words(
    "*score*, rating, rate, grade, mark, out of, 评分, 分数, puntu*, califica*, nota, pontu*, note, punkt*, bewert*",
    "оцен*, балл*, 点, 評価, अंक, درجة, تقييم",
)
ANSWER_WITH = Words(
    "say, answer, respond, reply, output, return, start, end, write, classify",
    "回答, 回复, 输出, 返回, respond[ae]*, contesta, di, diga, devuelve, retorne, répond*, renvoie, antwort*, sag*",
    "ответ*, верни*, 答え, 出力, 返答, उत्तर, जवाब, أجب, رد",
)
USE = Words(
    "use, using, call, calling, invoke, run, with the, access to",
    "使用, 调用, us[ae], usando, utiliz*, llam[ae]*, cham[ae]*, utilis*, appel*, verwend*, nutz*, benutz*, ruf*",
    "использу*, вызов*, вызыва*, 使って, 使用, 呼び出, उपयोग, استخدم, استدع",
)
TOOL = Words("tool, 工具, herramienta, ferramenta, outil, werkzeug, инструмент*, ツール, टूल, أداة")
NOT = Words("not, never, no, don.t, without, 不, 勿, nunca, não, ne, jamais, nicht, nie, kein*, не, ない, नहीं, لا")
KEYS = Words(
    "keys?, fields?, propert(y|ies), attributes?",
    "字段, 键, claves?, campos?, chaves?, clés?, champs?, schlüssel*, feld*, ключ*, пол(е|я|ями), キー, フィールド",
    "कुंजी*, مفاتيح, حقول",
)
# A person who is asked for one of these gives no task.
SETTING = Words(
    "key, token, password, name, id, path, file, folder, url, how many, number, model, continue",
    "密钥, 名字, 文件, clave, nombre, archivo, chave, nome, arquivo, clé, nom, fichier, schlüssel, datei",
    "ключ, имя, файл, キー, 名前, ファイル, नाम, फ़ाइल, اسم, ملف",
)
YES_OR_NO = Words("yes( or |/)no")

# How each language negates a word. It is known by its script, or else by the short words that give it away.
_NEGATION_BY_SCRIPT = {
    "[\u3040-\u30ff]": "{}ではない",
    "[\u3400-\u9fff]": "不{}",
    "[\u0600-\u06ff]": "غير {}",
    "[\u0900-\u097f]": "{} नहीं",
    "[\u0400-\u04ff]": "не {}",
}
_NEGATION_BY_WORDS = {
    Words("the, if, is, or, and, with, you, it"): "not {}",
    Words("el, la, los, si, es, con, responde, y"): "no {}",
    Words("não, você, se, com, responda, uma, é"): "não {}",
    Words("le, les, est, avec, vous, réponds, répondez, et"): "non {}",
    Words("der, die, das, ist, mit, oder, und, wenn"): "nicht {}",
}


def negated(word: str, prompt: str) -> str:
    """The word as a model would negate it in the language of the prompt."""
    form = next((form for letters, form in _NEGATION_BY_SCRIPT.items() if re.search(letters, word)), None)
    form = form or _NEGATION_BY_WORDS[max(_NEGATION_BY_WORDS, key=lambda words: words.count_in(prompt))]
    return form.format(word).upper() if word.isupper() else form.format(word)


NEGATING_START = r"(?:not|no|não|non|nicht|не|غير)[ _-]|un|in|ir|dis|des|не|不|未"
# Words in capitals that stress an instruction, and are no answer.
EMPHASIS = Words(
    "json, important, must, only, note, never, always, not, the, and, use, url, api, exactly, very, best, critical",
    "all, one, llm, ai, or, do, if, any, rules, you, your, a, an, to, of, in, is, be, with",
    "format, task, output, input",
)

# Names in code.
VERDICT_NAME = Words("(is|was|has)?_?(approv*|accept*|pass(ed|es)?|valid|safe|allowed|compliant|correct|ok|verdict)")
RESULT_NAME = Words("answer*, result, output, final*, report, response, article, post, summary")
HISTORY_NAME = Words("*history*, *messages?, *conversation*, *memory*, chat*, transcript")
STORING_NAME = Words("append*, add*, extend, insert*, save*, store*, record*")
SPEAKER_NAME = Words("*speaker*, *agent*, *participant*")
FINISHING_NAME = Words("*done*, *finish*, *final*, *complete*, *answer*, *respon*")
CODE_EXECUTOR_NAME = Words("python ?repl*, code ?interpreter*, code ?executor*, terminal, shell")
BOOLEAN_TYPE = Words("bool*, true, false")
NUMBER_TYPE = Words("number, int, integer, float, numeric, *score*, rating, confidence, count")
LIST_TYPE = Words("list, array")
