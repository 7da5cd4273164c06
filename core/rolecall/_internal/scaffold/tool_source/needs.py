"""Gathers what a piece of the app's code needs, to stand in one module with the rest of what is copied."""

import ast
import builtins
from collections.abc import Iterator
from dataclasses import dataclass, field

from rolecall._internal.runtime.adapters import is_of_model_library
from rolecall._internal.scaffold.tool_source import syntax
from rolecall._internal.scaffold.tool_source.credentials import Credentials
from rolecall._internal.scaffold.tool_source.finding import is_framework_decorator
from rolecall._internal.scaffold.tool_source.modules import (
    App,
    Module,
    Origin,
    Statement,
    imported_name,
    single_imports,
)
from rolecall._internal.scaffold.tool_source.syntax import CannotCopy, Edit, Function, Import, callee, dotted

_MUTATORS = ("append", "extend", "insert", "add", "update", "setdefault")
_LIBRARY_SETUP = ("seed", "configure", "use", "init")


@dataclass
class Copy:
    """What has been gathered. Each attempt works on a fork, which is kept only if the attempt succeeds."""

    owners: dict[str, object]  # what each global name means: a statement, a library's name, or a tool that has none
    pieces: dict[Statement, str] = field(default_factory=dict)
    notes: dict[Statement, tuple[str, ...]] = field(default_factory=dict)
    imports: dict[str, Import] = field(default_factory=dict)
    values: dict[tuple[Module, str], None] = field(default_factory=dict)  # the variables among those names
    uses: dict[tuple[Module, Module], None] = field(default_factory=dict)

    def fork(self) -> "Copy":
        return Copy(**{name: dict(value) for name, value in vars(self).items()})

    def note(self, statement: Statement, text: str) -> None:
        self.notes[statement] = (*self.notes.get(statement, ()), text)


class Gatherer:
    def __init__(self, app: App, owners: dict[str, object]) -> None:
        self.copy = Copy(owners)
        self._app = app
        self._credentials = Credentials()
        self._changes: dict[tuple[Module, str], list[Statement]] = {}
        self._setups: dict[tuple[Module, str], list[Statement]] = {}
        tops = {each.node: each for each in app.statements if not each.parents}
        for each in app.statements:
            top = tops[each.parents[0]] if each.parents else each
            for origin in self._changed_by(each):
                self._changes.setdefault(origin[:2], []).append(each)
            if not (top.is_main_block or isinstance(top.node, Function | ast.ClassDef)):
                for origin in (*self._changed_by(each), *self._set_up_by(each)):
                    self._setups.setdefault(origin[:2], []).append(top)

    def source_of(self, statement: Statement) -> str:
        """Without the old framework's decorators."""
        source = syntax.segment(statement.lines, statement.node)
        decorators = getattr(ast.parse(source).body[0], "decorator_list", ())
        unwanted = [
            each
            for each in decorators
            if is_framework_decorator(self._app, statement, each) or dotted(each) in (["staticmethod"], ["classmethod"])
        ]
        if unwanted and isinstance(statement.node, ast.ClassDef):
            raise CannotCopy(f"its class {statement.node.name} needs the old framework")
        return syntax.edited(source, [(each, "") for each in unwanted])

    def add(self, statement: Statement) -> None:
        if statement not in self.copy.pieces:
            self.copy.pieces[statement] = ""
            self.copy.pieces[statement] = self.linked(statement, self.source_of(statement))

    def try_to_add(self, statement: Statement, tools: set[Statement]) -> bool:
        """For a statement that runs on import. One that uses a tool or a model is the app itself, and is left."""
        before, self.copy = self.copy, self.copy.fork()
        try:
            self.add(statement)
            libraries = (imported_name(node) for line, node in self.copy.imports.items() if line not in before.imports)
            with_tools = {node for each in tools for node in (each.node, *each.parents)}
            uses_tool = any(each.node in with_tools for each in self._reached(statement))
            if not (uses_tool or any(map(is_of_model_library, libraries))):
                return True
        except (CannotCopy, SyntaxError):
            pass
        self.copy = before
        return False

    def add_setups(self, tools: set[Statement]) -> None:
        """The statements that fill or configure the copied variables. Other code that changes one gets a note."""
        done: set[tuple[Module, str]] = set()
        while values := [each for each in self.copy.values if each not in done]:
            done.update(values)
            for statement in (each for value in values for each in self._setups.get(value, ())):
                self.try_to_add(statement, tools)
        copied = {each.node for each in (*self.copy.pieces, *tools)}
        for module, name in self.copy.values:
            changes = self._changes.get((module, name), ())
            left = [each for each in changes if copied.isdisjoint((each.node, *each.parents))]
            definition = next((each for each in module.bindings.get(name, ()) if each in self.copy.pieces), None)
            if left and definition:
                self.copy.note(
                    definition, f"{name} is also changed by the code at {left[0].place}, which is not copied"
                )

    def linked(self, statement: Statement, source: str, own_name: str = "") -> str:
        """The source as it reads in the new module. All that it needs is added."""
        source, variables = self._credentials.remove(self._without_own_imports(statement, source))
        for name in dict.fromkeys(variables):
            self.copy.note(statement, f"Set {name} in the environment: the secret in {statement.place} is not copied")
        compile(source, "<tool>", "exec", dont_inherit=True)
        tree, (used, local) = ast.parse(source), syntax.globals_and_locals(source)
        enclosing = _locals_around(statement)
        edits: list[Edit] = []
        quoted = syntax.quoted_types(tree) - local
        for node in (*_dotted_names(tree), *map(ast.Name, sorted(quoted))):
            parts = dotted(node)
            if parts[0] not in used | quoted or parts[0] == own_name or (parts[0] == "os" and variables):
                continue
            if parts[0] in enclosing:
                raise CannotCopy(f"it uses {parts[0]}, a local of the code around it")
            origin = self._app.origin(statement, parts)
            self._add_name(statement, origin, parts[0] in local)
            if (new := [origin.name, *origin.attributes]) != parts:
                # Before Python 3.12, the place of a name in an f-string may be wrong.
                is_placed = hasattr(node, "lineno") and ast.get_source_segment(source, node) == ".".join(parts)
                if {origin.name, parts[0]} & local or not is_placed:
                    raise CannotCopy(f"{'.'.join(parts)} cannot be renamed to {'.'.join(new)} in {statement.place}")
                edits.append((node, ".".join(new)))
        return syntax.edited(source, edits)

    def _without_own_imports(self, statement: Statement, source: str) -> str:
        """A function's imports from the app go, since what they name is copied."""
        tree = ast.parse(source).body[0]
        edits: list[Edit] = []
        for node in ast.walk(tree):
            if isinstance(node, Import):
                singles = [each.node for _, each in single_imports(statement, node) if isinstance(each.node, Import)]
                is_own = all(self._app.is_own(statement.module, each) for each in singles)
                if is_own and isinstance(tree, Function) and node in tree.body[:-1]:
                    edits.append((node, ""))
                    continue
                for each in singles:
                    self._app.check_import(statement.module, each)
        return syntax.edited(source, edits)

    def _add_name(self, user: Statement, origin: Origin, may_be_local: bool) -> None:
        name = origin.name
        if not origin.statements:
            if name == "__file__":
                if not any("__file__" in each for each in self.copy.notes.get(user, ())):
                    self.copy.note(user, f"Check the path: __file__ was {user.file}, and is now tools.py")
            elif hasattr(builtins, name) and name not in ("globals", "__import__"):
                self._claim(name, "builtins")
            elif not (may_be_local or name in ("Annotated", "Any", "Literal")):
                raise CannotCopy(f"it uses {name}, of which no definition can be copied")
            return
        first = origin.statements[0]
        self._claim(name, _library_meaning(origin) or first)
        self.copy.uses[user.module, origin.module] = None
        if not isinstance(first.node, Function | ast.ClassDef):
            self.copy.values[origin.module, name] = None
        if isinstance(first.node, Function):
            is_tool = any(is_framework_decorator(self._app, first, each) for each in first.node.decorator_list)
            if is_tool and origin.attributes:
                raise CannotCopy(f"it uses {name}.{origin.attributes[0]}, which the old framework provides")
        for each in origin.statements:
            if isinstance(each.node, Import):
                self._app.check_import(origin.module, each.node)
                self.copy.imports[ast.unparse(each.node)] = each.node
            else:
                for other in syntax.bound_by(each.node) - {name, "_"}:
                    self._claim(other, origin.module.bindings[other][0])
                self.add(each)

    def _claim(self, name: str, meaning: object) -> None:
        if self.copy.owners.setdefault(name, meaning) != meaning:
            raise CannotCopy(f"it needs {name}, and another definition has that name")

    def _reached(self, start: Statement) -> Iterator[Statement]:
        """The statement, and each definition that it may use."""
        pending = [start]
        for statement in pending:
            yield statement
            for origin in self._origins_in(statement):
                pending += [each for each in origin.statements if each not in pending]

    def _origins_in(self, statement: Statement) -> Iterator[Origin]:
        return (self._app.origin(statement, dotted(node)) for node in _dotted_names(statement.node))

    def _changed_by(self, statement: Statement) -> Iterator[Origin]:
        node = statement.node
        targets = [getattr(node, "target", None), *getattr(node, "targets", ())]
        changed = [each.value for each in targets if isinstance(each, ast.Attribute | ast.Subscript)]
        if isinstance(node, ast.Expr) and "".join(callee(node.value)[1:][-1:]) in _MUTATORS:
            changed.append(ast.parse(".".join(callee(node.value)[:-1]), mode="eval").body)
        names = [dotted(each) for target in changed for each in list(_dotted_names(target))[:1]]
        names = [each for each in names if each[0] not in _locals_around(statement)]
        if isinstance(node, ast.Global):
            names += [[each] for each in node.names]
        if statement.parents and not any(isinstance(each, Function | ast.ClassDef) for each in statement.parents):
            names += [[each.id] for each in targets if isinstance(each, ast.Name)]
        origins = (self._app.origin(statement, each) for each in names)
        return (each for each in origins if each.library.partition(".")[0] not in ("os", "sys"))

    def _set_up_by(self, statement: Statement) -> Iterator[Origin]:
        """What a call that stands alone is there to change: `db.execute(...)`, `random.seed(1)` or `fill_tables()`."""
        if not (isinstance(node := statement.node, ast.Expr) and isinstance(node.value, ast.Call)):
            return
        if not (parts := callee(node.value)):
            return
        origin = self._app.origin(statement, parts)
        if origin.attributes and (not origin.library or parts[-1] in _LIBRARY_SETUP):
            yield origin
        elif origin.statements and isinstance(origin.statements[0].node, Function):
            yield from (one for each in self._reached(statement) for one in self._origins_in(each) if not one.library)


def _library_meaning(origin: Origin) -> str:
    """`import a.b` and `import a.c` give `a` one meaning."""
    node = origin.statements[-1].node
    if isinstance(node, ast.Import) and not node.names[0].asname:
        return origin.name
    return origin.library.replace("typing_extensions.", "typing.")


def _dotted_names(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.expr) and dotted(node):
        yield node
    else:
        for child in ast.iter_child_nodes(node):
            yield from _dotted_names(child)


def _locals_around(statement: Statement) -> set[str]:
    """Of the functions that it is in, apart from their imports."""
    names: set[str] = set()
    for scope in statement.parents:
        if isinstance(scope, Function):
            nodes = [node for line in scope.body for node in syntax.in_scope(line)]
            names |= {each.arg for each in ast.walk(scope.args) if isinstance(each, ast.arg)}
            names |= {name for line in scope.body for name in syntax.bound_by(line)}
            names -= {name for node in nodes if isinstance(node, Import) for name in syntax.bound_by(node)}
            names -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return names
