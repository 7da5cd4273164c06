"""Gives an app on argparse, click or typer the arguments that it requires, when the user has given none."""

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rolecall._internal.runner.entries.callers import is_called_by_app
from rolecall._internal.runner.entries.entry import Entry
from rolecall._internal.runner.entries.fields import UNDOES, Purpose, Visitor, purpose_of, words_of
from rolecall._internal.runner.entries.uploads import upload
from rolecall._internal.samples import resolved, schema_of

# Another command is taken only if it asks for a task.
_USUAL_COMMANDS = ("run", "chat", "ask", "start", "kickoff", "main", "research", "analyze", "generate", "interactive")
_TAKEN = "it with made-up arguments"
_FILE = re.compile(r"\b(file|path|filename|filepath|pdf|csv|document)$")
_FOLDER = re.compile(r"\b(dir|directory|folder|repo|workspace)( path)?$")
_OUTPUT = re.compile(r"\b(out|output|save|dest|target|log)\b")
_HELP_FOR_FILE = re.compile(r"(the |an? )?(\w+ ){0,2}(path|file|filename)\b", re.I)
_SUFFIX = re.compile(r"\b(txt|md|csv|json|pdf|docx)\b", re.I)


class _Parameter(NamedTuple):
    name: str
    flag: str | None  # None if it goes by position
    is_required: bool
    has_default: bool
    kind: str  # the name of its type, or "flag"
    choices: Sequence[Any]
    word_count: int
    help: str

    @property
    def purpose(self) -> Purpose | None:
        """None unless it takes free text."""
        is_named_as_place = _FILE.search(words_of(self.name)) or _FOLDER.search(words_of(self.name))
        is_place = is_named_as_place or (_HELP_FOR_FILE.match(self.help) and not re.search(r"\bor\b", self.help))
        is_bound = self.choices or re.search("int|float|bool|flag|path|file|date|uuid", self.kind)
        return None if is_place or is_bound else purpose_of(self.name)


class _Command(NamedTuple):
    parameters: list[_Parameter]
    commands: dict[str, "_Command"]
    needs_command: bool


class CommandLine:
    def __init__(self, entry: Entry) -> None:
        self._entry = entry

    def watch(self) -> None:
        patches = self._entry.patches
        patches.wrap(argparse.ArgumentParser, "parse_known_args", self._parse)
        patches.on_import("click.core", lambda module: patches.wrap(module.Command, "main", self._main))
        patches.on_import("typer.core", lambda module: patches.wrap(module.TyperCommand, "main", self._main))
        patches.on_import("typer.core", lambda module: patches.wrap(module.TyperGroup, "main", self._main))

    def _parse(self, original: Callable[..., Any], parser: argparse.ArgumentParser, args: Any, kwargs: Any) -> Any:
        self._supply(lambda: _of_argparse(parser), args, kwargs)
        return original(*args, **kwargs)

    def _main(self, original: Callable[..., Any], command: Any, args: Any, kwargs: Any) -> Any:
        self._supply(lambda: _of_click(command), args, kwargs)
        return original(*args, **kwargs)

    def _supply(self, read: Callable[[], _Command], args: Any, kwargs: Any) -> None:
        given = args[0] if args else kwargs.get("args")
        if given or sys.argv[1:] or self._entry.has_run_team() or not is_called_by_app("argparse", "click", "typer"):
            return
        if words := self._words(read()):
            sys.argv += words
            if isinstance(given, list):  # it has copied `sys.argv[1:]`
                given += words

    def _words(self, command: _Command) -> list[str]:
        """What is optional is given only if the app has failed without it, even with its settings filled in."""
        entry = self._entry
        needed = [each for each in command.parameters if each.is_required]
        optional = [each for each in command.parameters if not (each.is_required or each.has_default)]
        for_task = [each for each in optional if purpose_of(each.name) == "task" and _is_open(each)]
        for_task.sort(key=lambda each: each.purpose is None)  # text before a file
        if any(each.purpose in ("task", "other") for each in needed):
            for_task = []
        # Each time that one has not helped, the next is tried.
        failures = entry.failures
        refused = sum(each in failures[:at] or "the app exited" in each for at, each in enumerate(failures[2:], 2))
        wished = for_task[refused:][:1] or for_task[:1]
        entry.has_more_to_give |= refused + 1 < len(for_task)
        wished = wished or [each for each in optional if each.purpose == "other" and not (each.flag or needed)][:1]
        name = _likeliest(command.commands)
        is_last_resort = len(entry.failures) > 1
        entry.has_more_to_give |= bool(wished or name) and not (is_last_resort or command.needs_command)
        if is_last_resort and not name:
            needed += wished
        takers = [each for each in needed if each.purpose in ("task", "other")]
        takers = takers or [each for each in needed if each.purpose in ("url", "id")][:1]
        words: list[str] = []
        for each in sorted(needed, key=lambda each: each.flag is not None):
            values = [] if each.kind == "flag" else [self._value(each, each in takers, not takers)] * each.word_count
            is_joined = each.flag and each.flag.startswith("--") and len(values) == 1  # it may start with a dash
            if is_joined:
                words.append(f"{each.flag}={values[0]}")
            else:
                words += [each.flag, *values] if each.flag else values
        if name and (command.needs_command or is_last_resort):
            words += [name, *self._words(command.commands[name])]
        if words:
            entry.taken = _TAKEN
        return words

    def _value(self, parameter: _Parameter, takes_text: bool, files_take_text: bool) -> str:
        name, entry = words_of(parameter.name), self._entry
        task = entry.first_turn(_TAKEN).task
        if parameter.name in task.fields:
            entry.takes_input = True
            return str(task.fields[parameter.name])
        if takes_text:
            entry.takes_input = True
            return task.text
        if parameter.choices:
            return str(next(iter(parameter.choices)))
        if parameter.purpose or "date" in parameter.kind or "uuid" in parameter.kind:
            purpose = parameter.purpose or ("date" if "date" in parameter.kind else "id")
            return Visitor().text_for(purpose, parameter.name) or "text"
        if re.search("int|float|bool", parameter.kind):
            return "1"
        file = Path(entry.scratch, upload("", _SUFFIX.findall(f"{name} {parameter.help}")).name)
        if _FOLDER.search(name):
            return entry.scratch
        if _OUTPUT.search(name):
            return str(file.with_stem("output"))
        entry.takes_input |= files_take_text
        file.write_bytes(upload(task.text if files_take_text else "Some notes.", [file.suffix]).content)
        return str(file)


def _is_open(parameter: _Parameter) -> bool:
    """Whether it takes any text, or a file to read that from."""
    name = words_of(parameter.name)
    is_bound = parameter.choices or re.search("int|float|bool|flag|date|uuid", parameter.kind)
    return not (is_bound or _FOLDER.search(name) or _OUTPUT.search(name))


def _likeliest(commands: dict[str, _Command]) -> str | None:
    usual = (name for name in _USUAL_COMMANDS if name in commands)
    with_task = (
        name
        for name, command in commands.items()
        if not UNDOES.search(name) and any(each.purpose == "task" for each in command.parameters)
    )
    return next(usual, None) or next(with_task, None)


def _of_argparse(parser: argparse.ArgumentParser) -> _Command:
    one_of_each = [group._group_actions[0] for group in parser._mutually_exclusive_groups if group.required]
    parameters, commands, needs_command = [], {}, False
    for each in parser._actions:
        if isinstance(each, argparse._SubParsersAction):
            commands, needs_command = {name: _of_argparse(inner) for name, inner in each.choices.items()}, each.required
            continue
        kind = "flag" if each.nargs == 0 else getattr(each.type, "__name__", type(each.type).__name__).lower()
        is_required = (each.required and each.nargs != "*") or each in one_of_each
        flag, count = max(each.option_strings, key=len, default=None), each.nargs if type(each.nargs) is int else 1
        choices = list(each.choices or ())
        parameters.append(
            _Parameter(each.dest, flag, is_required, bool(each.default), kind, choices, count, each.help or "")
        )
    return _Command(parameters, commands, needs_command)


def _of_click(command: Any) -> _Command:
    parameters = []
    for each in command.params:
        if getattr(each, "prompt", None) or not each.expose_value:  # it will ask, or it is for help
            continue
        flag = max(each.opts, key=len) if each.param_type_name == "option" else None
        kind, choices = ("flag", []) if getattr(each, "is_flag", False) else _type_of(each)
        has_default = isinstance(each.default, str | int | float | Path) and bool(each.default)
        count, about = max(each.nargs, 1), getattr(each, "help", None) or ""
        parameters.append(_Parameter(each.name, flag, each.required, has_default, kind, choices, count, about))
    commands = {name: _of_click(inner) for name, inner in getattr(command, "commands", {}).items()}
    return _Command(parameters, commands, bool(commands) and not command.invoke_without_command)


def _type_of(parameter: Any) -> tuple[str, list[Any]]:
    """Its name, and its choices."""
    if kind := getattr(parameter, "type", None):
        return kind.name.lower(), [getattr(each, "name", each) for each in getattr(kind, "choices", ())]
    # A newer typer keeps only the annotation.
    annotation = getattr(getattr(parameter, "type_descriptor", None), "annotation", str)
    whole = schema_of(annotation)
    return getattr(annotation, "__name__", "").lower(), resolved(whole, whole).get("enum", [])
