"""The names that a piece of code uses, read from its bytecode."""

import dis
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Literal, NamedTuple

from rolecall._internal.intercept.functions import inner_code, without_hook

_WITHIN_A_REFERENCE = ("EXTENDED_ARG", "COPY", "NOP")


class Reference(NamedTuple):
    """As in `name.first.second`. With no known origin, as in `call().first`, it has no name."""

    origin: Literal["global", "local", "unknown"]
    name: str
    attributes: tuple[str, ...] = ()


class Import(NamedTuple):
    module: str  # with leading dots if it is relative
    attributes: tuple[str, ...] = ()


@dataclass
class CodeNames:
    references: list[Reference] = field(default_factory=list)
    imports: dict[str, Import] = field(default_factory=dict)  # by the names that they bind


@lru_cache(maxsize=1024)
def names_in(code: CodeType) -> CodeNames:
    """With those of the functions and classes that it defines."""
    found, written = CodeNames(), without_hook(code)
    for each in (written, *map(without_hook, inner_code(written))):
        steps = [step for step in dis.get_instructions(each) if step.opname not in _WITHIN_A_REFERENCE]
        found.references += _references(each, steps)
        found.imports |= _imports(steps)
    found.references = list(dict.fromkeys(found.references))
    return found


def _references(code: CodeType, steps: list[dis.Instruction]) -> list[Reference]:
    found: list[Reference] = []
    is_open = False  # the latest reference may go on
    for step in steps:
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            so_far = found.pop() if is_open else Reference("unknown", "")
            found.append(so_far._replace(attributes=(*so_far.attributes, step.argval)))
            is_open = True
            continue
        if step.opname == "STORE_ATTR" and is_open:  # to set an attribute is no use of the object
            found.pop()
        loaded = _loaded(code, step)
        found += loaded
        is_open = bool(loaded)
    return found


def _loaded(code: CodeType, step: dis.Instruction) -> list[Reference]:
    if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
        return [Reference("global", step.argval)]
    if step.opname.startswith("LOAD_") and step.opname.endswith("DEREF"):
        return [Reference("local", step.argval)]
    if "LOAD_FAST" not in step.opname:
        return []
    names = step.argval if isinstance(step.argval, tuple) else (step.argval,)  # Python 3.13 joins two steps
    cells = (*code.co_cellvars, *code.co_freevars)  # which are loaded like this only to make a closure
    return [Reference("local", name) for name in names[-step.opname.count("LOAD_FAST") :] if name not in cells]


def _imports(steps: list[dis.Instruction]) -> dict[str, Import]:
    found: dict[str, Import] = {}
    module, pending, takes_names = "", None, False
    for n, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            module, takes_names = "." * steps[n - 2].argval + step.argval, bool(steps[n - 1].argval)
            pending = None if takes_names else Import(module.partition(".")[0])
        elif step.opname == "IMPORT_FROM":  # also in `import a.b as c`
            pending = Import(module, (step.argval,)) if takes_names else Import(module)
        elif pending and step.opname.startswith("STORE_"):
            found[step.argval[0] if isinstance(step.argval, tuple) else step.argval] = pending
            pending = None
    return found
