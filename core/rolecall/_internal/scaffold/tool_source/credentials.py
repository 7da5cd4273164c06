"""Takes the secrets out of copied source. A literal gives way to an environment variable."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator

from rolecall._internal.scaffold.code import identifier, literal
from rolecall._internal.scaffold.tool_source.signatures import docstring
from rolecall._internal.scaffold.tool_source.syntax import Edit, callee, dotted, edited, text_of
from rolecall._internal.secrets import forms, variables
from rolecall._internal.secrets.printing import hide

_HIDDEN = re.compile(r"\[redacted-[a-z]+\]")
_NAMED_STRING = re.compile(r"""(?<![\w-])([\w-]++)["']?]?(?:: str)? *(?:==?|:) *b?(["'])(?P<value>[^"'\n]+)\2""")
_PASSWORD = re.compile(r"(?i)(password|passwd|passphrase|pwd)$")
_TAKES_A_PASSWORD = ("login", "HTTPBasicAuth", "HTTPDigestAuth", "BasicAuth")  # as its second argument


def without_secrets(text: str) -> str:
    """As `hide`, and also without a quoted value that only its name shows to be a secret: `password="letmein"`."""

    def hidden(found: re.Match[str]) -> str:
        value = found["value"]
        if value.startswith(("[redacted-", "{", "<", "$")) or not _is_named_secret(found[1], value):
            return found[0]
        return f"{found.string[found.start() : found.start('value')]}[redacted-secret]{found[2]}"

    return _NAMED_STRING.sub(hidden, hide(text))


def learn_secrets(statement: ast.stmt) -> None:
    """What a name shows to be a secret is then hidden wherever else it stands."""
    for node, name in _literals(statement, ""):
        if (text := text_of(node)) and forms.is_random(text.encode()) and _is_named_secret(name, text):
            variables.learn(variables.secrets_in(name, text))


class Credentials:
    """Equal secrets get one variable, and different ones never share it."""

    def __init__(self) -> None:
        self._variables: dict[str, str] = {}

    def remove(self, source: str) -> tuple[str, list[str]]:
        """Also the variables that the source now reads."""
        tree = ast.parse(source)
        edits: list[Edit] = []
        read: list[str] = []

        def variable(name: str, secret: str, is_exact: bool = False) -> str:
            if not is_exact and secret not in self._variables:
                taken = {each.lower() for each in self._variables.values()}
                self._variables[secret] = identifier(name if name and hide(name) == name else "secret", taken).upper()
            read.append(name if is_exact else self._variables[secret])
            return f"os.environ[{literal(read[-1])}]"

        def spliced(part: ast.expr, name: str) -> Iterator[ast.expr]:
            if (text := text_of(part)) is None or hide(text) == text:
                yield part
                return
            for number, between in enumerate(_HIDDEN.split(hide(text))):
                if number:
                    value = ast.parse(variable(f"{name}_secret", f"{number} {text}"), mode="eval").body
                    yield ast.FormattedValue(value, -1, None)
                yield ast.Constant(between)

        prose = {each.value for each in ast.walk(tree) if isinstance(each, ast.Expr)}
        defaults = {call.args[1]: call for call in ast.walk(tree) if isinstance(call, ast.Call) and _has_default(call)}
        for node, name in _literals(tree, ""):
            if isinstance(node, ast.JoinedStr):
                parts = [each for part in node.values for each in spliced(part, name)]
                if parts != node.values or any(hide(text) != text for text in map(text_of, ast.walk(node)) if text):
                    edits.append((node, hide(ast.unparse(ast.JoinedStr(parts)))))
                continue
            assert isinstance(node, ast.Constant)
            text = node.value.decode("latin-1") if isinstance(node.value, bytes) else str(node.value)
            if node in prose and without_secrets(text) != text:
                edits.append((node, docstring(without_secrets(text), "")))
            elif hide(text) == text and not _is_named_secret(name, text):
                continue
            elif node in defaults:
                edits.append((defaults[node], variable(name, text, is_exact=True)))
            elif isinstance(node.value, bytes):
                edits.append((node, f"{variable(name, text)}.encode()"))
            elif len(hide(text).split()) > 3:  # a sentence, of which only the secret goes
                edits.append((node, ast.unparse(ast.JoinedStr([*spliced(node, name)]))))
            else:
                edits.append((node, variable(name, text)))
        return _without_secret_comments(edited(source, edits)), read


def _without_secret_comments(source: str) -> str:
    lines = source.split("\n")
    in_private_key = False
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            comment = "# [redacted-key]" if in_private_key else without_secrets(token.string)
            lines[row - 1] = lines[row - 1][:column] + comment
            if marks := re.findall(r"-----(BEGIN|END) [A-Z ]*PRIVATE KEY", token.string):
                in_private_key = marks[-1] == "BEGIN"
    return "\n".join(lines)


def _is_named_secret(name: str, text: str) -> bool:
    if _PASSWORD.search(name):
        return bool(text) and (" " not in text or name.isupper()) and text.lower() != name.lower()
    is_likely = forms.is_sensitive(name) or forms.is_random(text.encode(errors="replace"))
    return is_likely and len(text.split()) <= 2 and bool(variables.secrets_in(name, text))


def _has_default(call: ast.Call) -> bool:
    reads_variable = callee(call)[-1:] == ["getenv"] or callee(call)[-2:] == ["environ", "get"]
    return reads_variable and len(call.args) == 2 and bool(text_of(call.args[0]))


def _literals(node: ast.AST, name: str) -> Iterator[tuple[ast.expr, str]]:
    """Each string, with the name that it is assigned to, passed as or compared with."""
    if isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)):
        yield node, name
    else:
        names = _names_of_children(node, name)
        for child in ast.iter_child_nodes(node):
            yield from _literals(child, names.get(child, ""))


def _names_of_children(node: ast.AST, name: str) -> dict[ast.AST | None, str]:
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=value):
            return {value: ",".join(map(_name_of, targets))}
        case ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target=target, value=value):
            return {value: _name_of(target)}
        case ast.keyword(arg=str(keyword), value=value):
            return {value: keyword}
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[value]):
            return {value: _name_of(left)}
        case ast.Dict(keys=keys, values=values):
            return {value: text_of(key) or "" for key, value in zip(keys, values, strict=True)}
        case ast.arguments():
            parameters = [*node.posonlyargs, *node.args][::-1]
            pairs = [
                *zip(parameters, node.defaults[::-1], strict=False),
                *zip(node.kwonlyargs, node.kw_defaults, strict=True),
            ]
            return {default: parameter.arg for parameter, default in pairs}
        case ast.Tuple(elts=[_, second]) if name.lower().endswith(("auth", "login", "credentials", "creds", "account")):
            return {second: "password"}
        case ast.Tuple(elts=items) if "," in name:
            return dict(zip(items, name.split(","), strict=False))
        case ast.Call(args=[_, second]) if "".join(callee(node)[-1:]) in _TAKES_A_PASSWORD:
            return {second: "password"}
        case ast.Call(args=[first, second]) if _has_default(node) or callee(node)[-1:] == ["setdefault"]:
            return {second: text_of(first) or ""}
        case ast.Call(args=[only]) if callee(node)[-1:] == ["SecretStr"]:
            return {only: name or "secret"}
        case ast.BoolOp() | ast.IfExp() | ast.List() | ast.Tuple() | ast.Set():
            return dict.fromkeys(ast.iter_child_nodes(node), name)
    return {}


def _name_of(target: ast.expr) -> str:
    return (text_of(target.slice) or "") if isinstance(target, ast.Subscript) else "".join(dotted(target)[-1:])
