"""A prompt has an unfilled placeholder, a `repr`, or a tool that is not there."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from rolecall._internal.names import fold
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search import lexicon
from rolecall._internal.search.checks import Check
from rolecall._internal.search.engine.app_code import Text
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.engine.plan import InputPoint
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.trace import Question
from rolecall._internal.values import excerpt

# Not in a URL's path, a shell's variable, a code span or doubled braces.
_PLACEHOLDER = re.compile(r"""(?<![{/$`\\])\{([^\W\d]\w*)(?:\.\w+|\[['"]?\w+['"]?\])*\}(?![}`])""")
_DEFAULT_REPR = re.compile(r"<[\w.<> ]+ at 0x[0-9a-fA-F]+>")
_NAME = re.compile(
    r"(?<![\w./-])([A-Za-z][a-z0-9]*(?:_[A-Za-z0-9]+)+|[A-Z][a-z0-9]+(?:[A-Z]+[a-z0-9]+)+)(?![\w/-]|\.\w)"
)
_SIGNATURE = re.compile(r"(\w+)\(((?:\w+, )*\w+)\)")
_CREW_TEMPLATES = ("role", "goal", "backstory", "description", "expected_output")  # filled in from `inputs`
_CONTEXT = 12  # characters beside a placeholder, by which its template is known in the prompt


class _Flaw(NamedTuple):
    message: str
    site: Site | None
    fix: str


class BadPrompt(Check):
    """A prompt is not what its author wrote it to be.

    - It has an unfilled `{placeholder}` of the app's own template. One in the data does not count.
    - It has an object's default `repr`, `<… at 0x…>`, or a part of its instructions as the `repr` of a tuple.
    - It tells the role to use a tool under a name that it is not offered, or with a parameter that the tool lacks.
    """

    code, rank = "bad_prompt", 24
    shows_in_prompts = True
    example = """
        topic = "ocean tides"
        ask("author", "Write as an expert on {topic}.", task)
    """
    fix = "Fill the template in, and name each tool as the model is offered it."
    forbidden_by = r"rules: [{never: {prompt: author, matches: '\{\w+\}'}}]"

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        for point in each.trace.questions:
            for flaw in self._flaws.get(point, ()):
                yield self.finding(each, point, f"{point.name}'s prompt {flaw.message}", flaw.site, fix=flaw.fix)

    @cached_property
    def _flaws(self) -> dict[InputPoint, list[_Flaw]]:
        """The first of each kind, since one template's placeholders are filled in one place."""
        kinds = self._placeholders, self._reprs, self._tuples, self._tool_names, self._parameters
        return {
            point: [flaw for kind in kinds if (flaw := next(kind(point, self.corpus.questions[point]), None))]
            for point in self.corpus.points("model")
        }

    def _placeholders(self, point: InputPoint, question: Question) -> Iterator[_Flaw]:
        sent = (
            each
            for each in self._templates
            if any(name[0] in question.prompt for name in _PLACEHOLDER.finditer(each.value))
        )
        for text in sorted(sent, key=lambda each: -_length_in(question.prompt, each)):
            for found in _PLACEHOLDER.finditer(text.value):
                before = re.split(r"[\n}]", text.value[: found.start()])[-1][-_CONTEXT:].lstrip()
                after = re.split(r"[\n{]", text.value[found.end() :])[0][:_CONTEXT].rstrip()
                is_sent = before + found[0] + after in question.prompt
                if is_sent and (text.node is None or self._has_value(found[1], text.node)):
                    fix = f"Fill in {found[0]}: make this an f-string, format it, or give the team that input."
                    others = {each[0] for each in _PLACEHOLDER.finditer(text.value) if each[0] in question.prompt}
                    more = f" and {len(others) - 1} more" if len(others) > 1 else ""
                    yield _Flaw(f"has the unfilled placeholder {found[0]}{more}", text.site_of(found[0]), fix)

    @cached_property
    def _templates(self) -> list[Text]:
        """Braces that are left in an f-string were doubled on purpose."""
        code = self.corpus.code
        return [
            text
            for text in code.texts
            if "{" in text.value and not (text.node and isinstance(code.parent(text.node), ast.JoinedStr))
        ]

    def _has_value(self, name: str, template: ast.AST) -> bool:
        """Whether the app has a variable, key or argument of that name. If not, the braces show the model a format."""
        code = self.corpus.code
        in_scope = (getattr(node, "id", None) or getattr(node, "arg", None) for node in ast.walk(code.scope(template)))
        arguments = (each.arg for call, _ in code.calls for each in call.keywords)
        is_of_crew = getattr(code.parent(template), "arg", None) in _CREW_TEMPLATES
        return is_of_crew or name in code.literals or name in code.variables or name in in_scope or name in arguments

    def _reprs(self, point: InputPoint, question: Question) -> Iterator[_Flaw]:
        for line in question.prompt.splitlines():
            if (found := _DEFAULT_REPR.search(line)) and not lexicon.FAILURE.search(line):
                shown = re.sub("0x[0-9a-fA-F]+", "0x…", found[0])
                fix = "Await it first." if "coroutine" in shown else "Put in the object's text, and not the object."
                yield _Flaw(f"has {shown} in the place of a text", None, fix)

    def _tuples(self, point: InputPoint, question: Question) -> Iterator[_Flaw]:
        for start, site in self._texts_in_tuples:
            if re.search(rf"""\(['"](\\n|\s)*{re.escape(start)}""", question.prompt):
                message = f"has a part of its instructions as a tuple: ('{excerpt(start, 30)}',)"
                yield _Flaw(message, site, "Remove the comma after the text.")

    @cached_property
    def _texts_in_tuples(self) -> list[tuple[str, Site]]:
        """How each text starts that is alone in a tuple, and the line of its comma."""
        found = []
        for node, site in self.corpus.code.nodes(ast.Tuple):
            texts = [each for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)]
            if len(node.elts) == 1 and texts:
                first = min(texts, key=lambda each: (each.lineno, each.col_offset))
                start = re.split(r"""[\n\\'"]""", str(first.value).strip())[0][:40]
                found.append((start, Site.at(site.file, node.elts[0].end_lineno or site.line)))
        return [(start, site) for start, site in found if len(start) > _CONTEXT]

    def _tool_names(self, point: InputPoint, question: Question) -> Iterator[_Flaw]:
        if self._may_lack_a_server:
            return
        own = (asked for each, asked in self.corpus.questions.items() if each.name == point.name)
        offered = {fold(tool) for asked in own for tool in asked.tools}
        others = [role for role in self.corpus.roles if role != point.name]
        for name, sentence in _told_to_use(question.prompt, others):
            is_missing = fold(name) not in offered and self._is_tool(name, sentence.partition(name)[2])
            if is_missing and (site := self._site_of(name, sentence)):
                has = f"its tools are {', '.join(question.tools)}" if question.tools else "it has no tools"
                fix = "Use the name that the model is offered, or give the role that tool."
                yield _Flaw(f"tells it to use {name}, which it is not offered; {has}", site, fix)

    @cached_property
    def _may_lack_a_server(self) -> bool:
        """The tools of a remote MCP server are missing in a try."""
        return any(each.result.lacks_remote_tools for each in self.corpus.tries)

    def _is_tool(self, name: str, following: str) -> bool:
        code = self.corpus.code
        is_offered = any(name in question.tools for question in self.corpus.questions.values())
        made = code.variables.get(name)
        is_made_as_one = isinstance(made, ast.Call) and "tool" in ast.unparse(made.func).lower()
        decorators = code.functions[name][0].decorator_list if name in code.functions else []
        is_declared = any("tool" in ast.unparse(each) for each in decorators)
        is_called_one = name.lower().endswith("tool") or bool(lexicon.TOOL.search(following[:12]))
        return is_offered or is_made_as_one or is_declared or is_called_one

    def _parameters(self, point: InputPoint, question: Question) -> Iterator[_Flaw]:
        for found in _SIGNATURE.finditer(question.prompt):
            tool, named = found[1], found[2].split(", ")
            known = list((question.tools.get(tool) or {}).get("properties", ()))
            function = self.corpus.code.functions.get(tool)  # a framework fills in some of its parameters itself
            filled_in = [each.arg for each in function[0].args.args] if function else []
            lacking = [name for name in named if name not in (*known, *filled_in)]
            if lacking and len(lacking) < len(named) and (site := self._site_of(found[0], found[0])):
                message = f"gives {tool} the parameter {lacking[0]}, which it lacks; it takes {', '.join(known)}"
                yield _Flaw(message, site, "Name the parameters that the tool has.")

    def _site_of(self, part: str, sentence: str) -> Site | None:
        """None unless the app's own code or prompts have it."""
        at = sentence.index(part)
        around = sentence[max(at - _CONTEXT, 0) : at + len(part)].lstrip()
        return next((text.site_of(part) for text in self.corpus.code.texts if around in text.value), None)


def _length_in(prompt: str, template: Text) -> int:
    """How much of it the prompt has. Several templates often have the same line with a placeholder."""
    return sum(len(line) for line in map(str.strip, template.value.splitlines()) if line in prompt)


def _told_to_use(prompt: str, other_roles: list[str]) -> Iterator[tuple[str, str]]:
    """Each name from code that follows a word such as "use", with its sentence, unless that is about another role."""
    for sentence in re.split(r"(?<=[.!?。])\s+|\n", prompt):
        for found in _NAME.finditer(sentence):
            before = sentence[: found.start()]
            is_of_another = any(fold(role) in fold(before) for role in other_roles)
            is_argument = re.search(r"\w\([^()]*$", before)
            if lexicon.USE.search(before[-40:]) and not (lexicon.NOT.search(before) or is_of_another or is_argument):
                yield found[1], sentence
