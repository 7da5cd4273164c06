"""A conversation with a Streamlit page."""

import pytest

from conversations import ECHO, talk

pytestmark = pytest.mark.needs("langgraph")
pytest.importorskip("streamlit")

PAGE = f"""{ECHO}
import streamlit as st
state = st.session_state
@st.cache_resource
def chats():
    return {{}}
def reply(text, whose=None):
    chat = chats().setdefault(whose, []) if whose else state.setdefault("chat", [])
    chat.append(text)
    st.write(team(" ".join(chat)))
def chat_box(whose=None):
    if text := st.chat_input():
        reply(text, whose)
"""
PAGES = {
    "a chat box": """
st.sidebar.text_input("Tone")
if st.sidebar.text_input("OpenAI key", type="password"):
    chat_box()""",
    "a field with a default, and a button": """
text = st.text_area("Topic", "Cats")
st.button("Clear", on_click=lambda: 1 / 0)
st.button("About")
if st.button("Write"):
    reply(text)""",
    "a field alone": """
if text := st.text_input("Question"):
    reply(text)""",
    "a form that empties itself": """
with st.form("order", clear_on_submit=True):
    size = st.selectbox("Size", ["Select a size", "Short"])
    text = st.text_input("Wish")
    if st.form_submit_button() and size == "Short":
        reply(text)""",
    "a name, with no rerun": """
if "who" not in state:
    name = st.text_input("Your name")
    if st.button("Enter"):
        state.who = name
else:
    chat_box(state.who)""",
    "accounts in the code": """
ACCOUNTS = {"ann": {"password": "red"}, "bob": {"password": "blue"}}
if "who" not in state:
    with st.form("login"):
        name, password = st.text_input("Username"), st.text_input("Password", type="password")
        if st.form_submit_button("Log in") and ACCOUNTS.get(name, {}).get("password") == password:
            state.who = name
            st.rerun()
else:
    chat_box(state.who)""",
    "accounts on the page": """
if "who" not in state:
    st.info("Try `ann` / `nna` or `bob1` / `1bob`.")
    name, password = st.text_input("User"), st.text_input("Secret word", type="password")
    if st.button("Go") and password == name[::-1]:
        state.who = name
else:
    chat_box(state.who)""",
    "one password for all": """
import os
if st.text_input("Password", type="password") != os.getenv("DOOR", "open-1") and "in" not in state:
    st.stop()
state["in"] = True
chat_box()""",
    "an account to register": """
users = chats().setdefault("users", {})
if "who" in state:
    chat_box(state.who)
elif st.sidebar.radio("Menu", ["Login", "Sign up"]) == "Login":
    name, password = st.text_input("Username"), st.text_input("Password", type="password")
    if st.button("Login") and users.get(name) == password:
        state.who = name
else:
    name, password = st.text_input("New username"), st.text_input("New password", type="password")
    if st.text_input("Confirm password", type="password") == password and st.button("Create account"):
        users[name] = password""",
    "a radio that must be chosen, and a box to tick": """
if st.radio("Mode", ["Fast", "Deep"], index=None) and st.checkbox("I agree"):
    chat_box()""",
    "a menu": """
if st.sidebar.selectbox("View", ["Home", "Help", "Desk"]) == "Desk":
    chat_box()""",
    "a file that the chat needs": """
if (file := st.file_uploader("Notes", type=["pdf"])) and file.read().startswith(b"%PDF"):
    chat_box()""",
    "a file as the input": """
file = st.file_uploader("Letter", type=["txt", "pdf"])
if st.button("Review") and file:
    reply(file.getvalue().decode())""",
    "a button that sets the chat up": """
if st.sidebar.button("Initialize"):
    state.ready = True
if (text := st.chat_input()) and "ready" in state:
    reply(text)""",
    "navigation": """
def home(): st.write("Hello.")
def desk(): chat_box()
st.navigation([st.Page(home), st.Page(desk)]).run()""",
}


def assert_two_turns_and_a_second_session(done):
    assert [kind for kind, _ in done.heard] == ["turn", "shown", "turn", "shown", "second session", "shown"]
    for shown, expected in zip(done.of("shown"), ("<one>", "<one two>", "<three>"), strict=True):
        assert expected in shown


@pytest.mark.parametrize("source", PAGES.values(), ids=PAGES)
def test_later_turns_use_the_same_widget_and_the_second_session_is_anothers(tmp_path, source):
    assert_two_turns_and_a_second_session(talk(tmp_path, PAGE + source))


def test_the_team_may_be_on_a_page_in_the_pages_folder(tmp_path):
    files = {"app.py": "import streamlit as st\nst.title('Home')", "pages/1_Desk.py": PAGE + "chat_box()"}
    assert_two_turns_and_a_second_session(talk(tmp_path, files))


def test_sessions_share_a_cached_resource_but_starts_do_not(tmp_path):
    for _ in range(2):
        assert "<one two three>" in talk(tmp_path, PAGE + "chat_box('all')").of("shown")[-1]


def test_all_that_is_shown_counts_but_not_what_was_typed(tmp_path):
    source = """
text = st.text_input("Topic")
if st.button("Go") and team(text):
    _ = st.code("a-code"), st.json({"a-json": 1}), st.table([{"a": "a-table"}]), st.dataframe([{"a": "a-frame"}])
    _ = st.expander("an-expander").error("an-error"), st.download_button("Save", "a-download"), st.metric("m", "a-metric")
    st.text_area("Result", "a-result", disabled=True)"""
    (shown,) = talk(tmp_path, PAGE + source, inputs=("typed",), second_session=None).of("shown")
    expected = "a-code a-json a-table a-frame an-expander an-error a-download a-metric a-result"
    assert [each for each in expected.split() if each not in shown] == [] and "typed" not in shown


def test_a_turn_that_the_page_has_no_place_for_is_not_announced(tmp_path):
    source = """
if "done" not in state and (text := st.text_input("Topic")):
    state.done = team(text)
    st.rerun()"""
    done = talk(tmp_path, PAGE + source)
    assert done.of("turn") == ["one"] and done.of("second session") == ["three"]


@pytest.mark.slow
def test_with_only_one_account_there_is_no_second_session(tmp_path):
    done = talk(tmp_path, PAGE + PAGES["accounts in the code"].replace(', "bob": {"password": "blue"}', ""))
    assert done.of("turn") == ["one", "two"] and not done.of("second session")


def test_an_uncaught_error_is_raised_as_it_is_and_one_that_the_page_shows_is_text(tmp_path):
    source = """
if text := st.chat_input():
    st.exception(ValueError(team(text)))
    {"one": 1}[text]"""
    done = talk(tmp_path, PAGE + source, catches=True)
    assert "<one>" in done.of("shown")[0] and done.result.error == "KeyError: 'two'"


def test_a_team_in_a_thread_is_waited_for_and_its_result_is_shown(tmp_path):
    source = """
import threading
results = state.setdefault("results", [])
st.write(" ".join(results))
if text := st.chat_input():
    threading.Timer(0.1, lambda: results.append(team(text))).start()"""
    assert talk(tmp_path, PAGE + source).of("shown") == ["<one>", "<one> <two>", "<three>"]
