"""A port's tools.py is made from source alone. Each test runs the result, with the old app out of reach."""

import asyncio
import inspect
import textwrap
from typing import Annotated, Any, Literal

import pytest

from rolecall._internal.scaffold.tool_source import OfferedTool, copy_tools, without_secrets
from rolecall._internal.secrets import variables

KEY = "sk-proj-" + "a1B2c3D4" * 4


def offered(name, description="Does it.", /, **parameters):
    properties = {key: {"type": value} if isinstance(value, str) else value for key, value in parameters.items()}
    return OfferedTool(name, description, {"type": "object", "properties": properties, "required": list(properties)})


def run(copied):
    namespace = {"__name__": "tools", "__file__": "/port/tools.py"}
    exec(compile(copied.source, "tools.py", "exec", dont_inherit=True), namespace)
    return namespace


@pytest.fixture(autouse=True)
def _forget_secrets(monkeypatch):
    monkeypatch.setattr(variables, "_values", dict(variables._values))
    yield
    variables._literals.cache_clear()


@pytest.fixture
def copy(tmp_path):
    def copy(app, *tools, **others):
        files = {}
        for name, text in {"app": app, **others}.items():
            path = tmp_path / f"{name}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text))
            files[str(path)] = None
        copied = copy_tools(tools, files)
        assert str(tmp_path) not in copied.source + "".join(copied.todos)
        return copied

    return copy


def test_a_tool_is_copied_with_its_comments_and_only_what_it_needs(copy):
    app = '''
        import json, math
        from functools import lru_cache
        from crewai import Agent
        from crewai.tools import tool

        RATE = 2  # per day
        UNUSED = Agent()

        def _fee(days):
            return math.ceil(days * RATE)

        # Late fees.
        @tool
        @lru_cache
        def fee(days: float) -> int:
            """Does it.

            In whole euros.
            """
            return _fee(days)  # rounded up
    '''
    copied = copy(app, offered("fee", days="number"))
    assert copied.source == textwrap.dedent('''\
        """The team's tools, as plain functions."""

        import math
        from functools import lru_cache

        RATE = 2  # per day


        def _fee(days):
            return math.ceil(days * RATE)


        # Late fees.
        @lru_cache
        def fee(days: float) -> int:
            """Does it.

            In whole euros.
            """
            return _fee(days)  # rounded up
    ''')
    assert (run(copied)["fee"](1.2), copied.functions, copied.todos) == (3, {"fee": "fee"}, [])


@pytest.mark.parametrize(
    ("head", "call"),
    [
        ("from shop.db import find", "find(order)"),
        ("from shop.db import find as get", "get(order)"),
        ("from shop.db import *", "find(order)"),
        ("from shop import db", "db.find(order)"),
        ("from shop import find", "find(order)"),
        ("import shop.db", "shop.db.find(order)"),
        ("import shop.db as store", "f'{store.find(order)}'"),
        ("", "0\n    from shop.db import find\n    answer = find(order)"),
    ],
)
def test_the_apps_other_modules_are_copied_in_a_working_order(copy, head, call):
    others = {
        "shop/__init__": "from .db import find",
        "shop/db": "from . import rows\nORDERS = {'A1': rows.Row('paid')}\ndef find(order) -> 'str': return ORDERS[order].state",
        "shop/rows": "from dataclasses import dataclass\n@dataclass\nclass Row:\n    state: str",
    }
    app = f"{head}\ndef lookup(order):\n    answer = {call}\n    return answer"
    copied = copy(app, offered("lookup", order="string"), **others)
    assert (run(copied)["lookup"]("A1"), copied.todos) == ("paid", [])


@pytest.mark.parametrize(
    "app",
    [
        "from langchain_core.tools import tool as t\n@t('Search the web')\ndef f(q): return q * 2",
        "from agents import function_tool\n@function_tool(\n    name_override='search_the_web',\n)\ndef f(q): return q * 2",
        "from pydantic_ai import Agent\nagent = Agent()\n@agent.tool_plain\ndef search_the_web(q): return q * 2",
        "from pydantic_ai import RunContext\n@agent.tool\ndef search_the_web(ctx: RunContext, q): return q * 2",
        "@user.register_for_execution()\n@bot.register_for_llm(name='search_the_web')\ndef f(q): return q * 2",
        "def f(q):\n    'Old.'\n    return q * 2\nt = FunctionTool(f, name='search_the_web', description='Finds.')",
        "def f(q): return q * 2\nt = StructuredTool.from_function(func=f, name='search_the_web')",
        "def main():\n    model = 1\n    def search_the_web(q):\n        # twice\n        return q * 2",
        "class S(BaseTool):\n    name: str = 'Search the web'\n    def _run(self, q, **kwargs):\n        return q * 2",
    ],
)
def test_a_tool_has_the_offered_name_description_and_types(copy, app):
    copied = copy(app, offered("search_the_web", "Finds.", q={"type": "string", "description": "Words."}))
    function = run(copied)["search_the_web"]
    assert (function("a"), function.__doc__, copied.todos) == ("aa", "Finds.", [])
    assert function.__annotations__ == {"q": Annotated[str, "Words."]}


def test_a_nested_coroutine_keeps_the_text_of_its_strings(copy):
    app = "def main():\n    import string\n    async def f():\n        return '''a\n    b''' + string.digits[0]"
    copied = copy(app, offered("f"))
    assert (asyncio.run(run(copied)["f"]()), copied.coroutines) == ("a\n    b0", {"f"})


@pytest.mark.parametrize(
    ("app", "reason"),
    [
        ("from crewai_tools import SerperDevTool", "a library's or an MCP server's"),
        ("def broken(:", "no function for it"),
        ("def main():\n    n = 1\n    def f(q): return n", "it uses n, a local of the code around it. The original is at app.py:3"),
        ("def main():\n    n = 1\n    def f(q):\n        nonlocal n\n        n += 1", "the code around it"),
        ("def f(q, tool_context): return tool_context.state", "the parameter tool_context"),
        ("from crewai import Crew\ncrew = Crew()\ndef f(q): return crew.kickoff()", "Crew of crewai"),
        ("def f(q):\n    from agents import Runner\n    return Runner.run(q)", "Runner of agents"),
        ("from crewai.tools import tool\n@tool\ndef g(q): ...\ndef f(q): return g.run(q)", "g.run"),
        ("class F(BaseTool):\n    name = 'f'\n    def _run(self, q): return self.db", "the parameter self"),
        ("t = Tool(name='f', func=lambda q: q)", "not made from a plain function"),
        ("import db\ndef f(q): return db.f(q)", "another definition has that name"),
        ("import db\ndef f(q): return vars(db)", "it uses db"),
        ("from .gone import g\ndef f(q): return g(q)", "from the old app"),
        ("if x:\n    def f(q): return 1\nelse:\n    def f(q): return 2", "app.py:2 or app.py:4"),
        ("def f(other): return 1", "no parameter q"),
    ],
)  # fmt: skip
def test_what_cannot_be_carried_over_is_a_stub(copy, app, reason):
    copied = copy(app, offered("f", q="string"), db="def f(x, y): return 1" if "db" in app else "")
    [todo] = copied.todos
    assert reason in todo
    assert "# TODO: Write the tool f" in copied.source
    assert "import" not in copied.source.replace("it imports", "")
    with pytest.raises(NotImplementedError):
        run(copied)["f"](q="a")


def test_of_two_helpers_with_one_name_only_the_first_is_copied(copy):
    others = {name: f"N = {n}\ndef {name}(): return N" for n, name in enumerate("ab")}
    copied = copy("", offered("a"), offered("b"), **others)
    assert run(copied)["a"]() == 0
    assert copied.todos == [
        "Write the tool b: it needs N, and another definition has that name. The original is at b.py:2."
    ]


@pytest.mark.parametrize(
    "text", ['"""\nraise SystemExit\n"""', 'ends in "', "back\\slash\\", "nul\0 \r \ud800", "a\n\nb"]
)
def test_names_and_descriptions_stay_text(copy, text):
    properties = {"class": {"enum": [text]}, "n": {"type": ["integer", "null"]}, "tags": {"type": "array"}}
    tools = [
        OfferedTool(text, text, {"properties": properties, "required": ["tags"]}),
        offered("f", text),
        offered("list"),
    ]
    copied = copy("def f(): return 1", *tools)
    module = run(copied)
    stub = module[copied.functions[text]]
    assert inspect.getdoc(stub).strip() == inspect.getdoc(module["f"]).strip() == text
    assert stub.__annotations__ == {"tags": list[Any], "class_": Literal[text] | None, "n": int | None, "return": str}
    assert copied.functions["list"] == "list_"
    assert len(copied.todos) == 2 and all(todo.isprintable() for todo in copied.todos)


def test_what_fills_a_variable_is_copied_and_the_app_itself_is_not(copy):
    app = """
        ROWS = {}
        ROWS["a"] = 1
        for key in "bc":
            ROWS.update({key: 2})
        def fill():
            ROWS["d"] = 3
        fill()
        def total():
            return sum(ROWS.values())
        def main():
            ROWS["e"] = total()
            raise SystemExit
        main()
    """
    copied = copy(app, offered("total"))
    assert run(copied)["total"]() == 8
    assert copied.todos == ["ROWS is also changed by the code at app.py:12, which is not copied."]


@pytest.mark.parametrize(
    ("app", "todo"),
    [
        ("def f(): return bool(__file__)", "__file__ was app.py"),
        ("@function_tool(needs_approval=True)\ndef f(): return True", "without its option needs_approval"),
        ("def f(): return True\ndef guard(g):\n    def inner(): ...\n    return inner\ntools = [guard(f)]", "the wrapper guard"),
    ],
)  # fmt: skip
def test_a_copy_that_may_act_differently_has_a_todo(copy, app, todo):
    copied = copy(app, offered("f"))
    assert run(copied)["f"]() is True
    assert len(copied.todos) == copied.source.count("# TODO") == 1
    assert todo in copied.todos[0]


def test_dotenv_is_loaded_first_and_only_if_the_environment_is_read(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_CITY", "")
    (tmp_path / "settings").write_text("SHOP_CITY=Oslo")
    monkeypatch.chdir(tmp_path)
    app = "from dotenv import load_dotenv\nFILE = 'settings'\nload_dotenv(FILE, override=True)\nimport db\ndef f(): return db.CITY\ndef g(): ..."
    db = "import os\nCITY = os.getenv('SHOP_CITY')"
    assert run(copy(app, offered("f"), db=db))["f"]() == "Oslo"
    assert "dotenv" not in copy(app, offered("g"), db=db).source


@pytest.mark.parametrize(
    ("line", "secret", "variable", "expected"),
    [
        (f"value = '{KEY}'", KEY, "VALUE", "new"),
        ("value = dict(password='hunter2')", "hunter2", "PASSWORD", {"password": "new"}),
        ("value = {'X-Api-Key': 'abcdefghij'}", "abcdefghij", "X_API_KEY", {"X-Api-Key": "new"}),
        ("value = 'postgres://me:s3cretpw@db/shop'", "s3cretpw", "VALUE", "new"),
        ("value = os.getenv('SHOP_TOKEN', 'abcdefghij')", "abcdefghij", "SHOP_TOKEN", "new"),
        ("value = f'/find?apikey=ab12cd34ef56&n={1}'", "ab12cd34ef56", "VALUE_SECRET", "/find?apikey=new&n=1"),
        ("value = dict(login=('me', 'hunter2'))", "hunter2", "PASSWORD", {"login": ("me", "new")}),
        ("value = dict(auth=('me', 'hunter2'))", "hunter2", "PASSWORD", {"auth": ("me", "new")}),
        (f"value = b'{KEY}'", KEY, "VALUE", b"new"),
    ],
)
def test_a_secret_is_read_from_the_environment(copy, monkeypatch, line, secret, variable, expected):
    monkeypatch.setenv(variable, "new")
    app = f'import os\ndef f():\n    """Does it. Use {KEY}."""\n    {line}  # was {KEY}\n    return value'
    copied = copy(app, offered("f"))
    assert run(copied)["f"]() == expected
    assert secret not in str(copied) and KEY not in str(copied)
    assert copied.todos == [f"Set {variable} in the environment: the secret in app.py:2 is not copied."]


def test_ordinary_strings_are_not_taken_for_secrets(copy):
    value = {"key": "customer_name", "token": "ETH", "sort_key": "created2024", "to": "ann@example.com", "password": ""}
    copied = copy(f"def f(): return {value}", offered("f"))
    assert (run(copied)["f"](), copied.todos) == (value, [])


def test_a_comment_loses_a_short_password_and_a_whole_private_key(copy):
    key = "# -----BEGIN PRIVATE KEY-----\n# MIIEvQIBADAN\n# -----END PRIVATE KEY-----"
    copied = copy(f"{key}\n# PASSWORD = 'letmein'\n# Kept.\ndef f(): return 1", offered("f"))
    assert "MIIE" not in copied.source and "letmein" not in copied.source
    assert "# Kept." in copied.source


def test_a_quoted_line_loses_its_secrets_and_nothing_else():
    line = 'connect(password="letmein", token="ETH", to="ann@example.com")  # '
    assert without_secrets(line + KEY) == line.replace("letmein", "[redacted-secret]") + "[redacted-key]"


def test_a_parameter_that_was_not_offered_stays_out_of_the_models_reach(copy):
    app = "def pay(n, approved=False): return approved\ndef quote(n): return pay(n, True)"
    copied = copy(app, offered("quote", n="integer"), offered("pay", n="integer"))
    module = run(copied)
    assert module["quote"](1) is True
    assert list(inspect.signature(module[copied.functions["pay"]]).parameters) == ["n"]


def test_an_app_that_reaches_its_tools_through_a_table_is_not_started(copy):
    app = "N = 1\ndef f(): return N\nTOOLS = [f]\ndef main(): raise SystemExit((N, TOOLS))\nmain()"
    assert run(copy(app, offered("f")))["f"]() == 1


def test_a_fields_description_comes_first_as_text(copy):
    app = """
        from typing import Annotated
        from pydantic import Field
        def f(a: Annotated[str, Field(description="A.")], b: Annotated[int, Field(description="B.", ge=1)]): ...
    """
    a, b = run(copy(app, offered("f", a="string", b="integer")))["f"].__annotations__.values()
    assert a == Annotated[str, "A."]
    assert (b.__metadata__[0], b.__metadata__[1].metadata[0].ge) == ("B.", 1)


def test_a_notebooks_cells_share_their_names():
    cells = {"<cell 1>": "%pip install x\nN = 2\ndef f(): return 0", "<cell 2>": "def f(): return N\nawait main()"}
    assert run(copy_tools([offered("f")], cells))["f"]() == 2
