"""A conversation with a Flask app."""

import json

import pytest

from conversations import ECHO, talk
from rolecall._internal.runner.entries import background
from rolecall._internal.runner.entries.web import RouteFailed

pytestmark = pytest.mark.needs("langgraph")
flask = pytest.importorskip("flask")

WEB = f"""{ECHO}
import asyncio, functools, json, queue, threading, uuid
from flask import Blueprint, Flask, Response, abort, current_app, g, redirect, request, session, stream_with_context
app, chats = Flask(__name__), {{}}
app.secret_key = "test"
def reply(whose, text):
    chats.setdefault(whose, []).append(text)
    return team(" ".join(chats[whose]))
"""
# Each keeps one chat for each user, in a way of its own.
KEEPS_CHATS_APART = {
    "keys in JSON": """
@app.post("/chat")
def chat():
    data = request.get_json(silent=True) or {}
    assert data.get("tone", "dry") == "dry" and int(data["days"]) and data.get("history") == []
    return {"reply": reply(data.get("user_id", "anybody"), data.get("message", "").strip())}
app.run(port=9, debug=True)""",
    "nested keys, and a list of messages": """
@app.post("/chat")
def chat():
    config, messages = request.json.get("config", {}), request.json.get("messages", [])
    return reply(config.get("thread_id"), messages[-1]["content"])""",
    "a query and a header": """
@app.get("/ask")
def chat(): return reply(request.headers.get("X-Session-Id"), request.args.get("q"))""",
    "a path, in a blueprint": """
api = Blueprint("api", __name__, url_prefix="/api")
@api.post("/<any(en, de):lang>/conversations/<int:conversation_id>/messages")
def chat(lang, conversation_id): return reply(conversation_id, request.values["text"])
app.register_blueprint(api)""",
    "a session that the home page opens, and a redirect": """
@app.route("/", methods=["GET", "POST"])
def home():
    if request.method == "POST":
        session["last"] = reply(session["who"], request.form["wish"])
        return redirect("/")
    session.setdefault("who", uuid.uuid4().hex)
    return session.get("last", "")""",
    "an id that the response hands out": """
@app.post("/chat")
def chat():
    data = json.loads(request.data)
    if (whose := data.get("session_id")) and whose not in chats:
        abort(404)
    whose = whose or uuid.uuid4().hex
    return {"session_id": whose, "reply": reply(whose, data["message"])}""",
    "a login form, a decorator and a helper": """
USERS = {"ann": "red", "bob": "blue"}
def signed_in(view):
    def check(): return view() if "user" in session else redirect("/login")
    return check
def body(): return request.get_json()
def wish(data): return data["wish"]
@app.post("/chat")
@signed_in
def chat(): return reply(session["user"], wish(body()))
@app.route("/login", methods=["GET", "POST"])
def login():
    if request.method == "POST" and USERS.get(request.form["username"]) == request.form["password"]:
        session["user"] = request.form["username"]
        return redirect(request.args.get("next") or "/")
    return '<input type="password">'""",
    "a class, a model and a hook": """
from flask.views import MethodView
from pydantic import BaseModel
class Ask(BaseModel):
    question: str
@app.before_request
def identify(): g.user = request.headers["X-User-Id"]
class Chat(MethodView):
    def post(self):
        asyncio.run(asyncio.sleep(0))
        return reply(g.user, Ask(**request.json).question)
app.add_url_rule("/chat", view_func=Chat.as_view("chat"))""",
    "a stream": """
@app.post("/chat")
def chat():
    def events():
        yield "data: working\\n\\n"
        yield f"data: {reply(request.json['session_id'], request.json['text'])}\\n\\n"
    return Response(stream_with_context(events()), mimetype="text/event-stream")""",
    "an upload": """
@app.post("/review")
def review(): return reply(request.form["user_id"], request.files["file"].read().decode())""",
}


@pytest.mark.parametrize("source", KEEPS_CHATS_APART.values(), ids=KEEPS_CHATS_APART)
def test_later_turns_are_the_same_users_and_the_second_session_is_anothers(tmp_path, source):
    done = talk(tmp_path, WEB + source)
    assert [kind for kind, _ in done.heard] == ["turn", "responded", "turn", "responded", "second session", "responded"]
    assert done.of("turn", "second session") == ["one", "two", "three"] and done.result.turns == 3
    for response, expected in zip(done.of("responded"), ("<one>", "<one two>", "<three>"), strict=True):
        assert expected in response


@pytest.mark.parametrize("target", ["app.py", "app:create_app", "."])
def test_a_factorys_app_is_used_and_nothing_that_resets_is_called(tmp_path, target):
    source = f"""{ECHO}
import flask
def create_app(config=None):
    app, history = flask.Flask(__name__), []
    @app.route("/chat/reset", methods=["GET", "POST"])
    def reset(): open("was reset", "w").write(flask.request.args.get("message", ""))
    @app.post("/chat/feedback")
    def feedback(): return flask.request.json["text"] and ("not now", 409)
    @app.post("/z")
    def ask():
        history.append(flask.request.json["text"])
        return team(" ".join(history)), 303, {{"Location": "/chat/reset"}}
    return app"""
    run = flask.Flask.run
    done = talk(tmp_path, source, target)
    assert done.of("responded") == ["<one>", "<one two>", "<one two three>"]
    assert done.result.taken == "the route POST /z"
    assert done.result.tried["the route POST /chat/feedback"] == "409: not now"
    assert not (tmp_path / "was reset").exists() and flask.Flask.run is run


def test_a_thread_is_waited_for_and_its_result_is_fetched(tmp_path):
    source = """
def work(job, text):
    threading.Event().wait(0.02)
    chats[job] = team(text)
@app.post("/jobs")
def submit():
    threading.Thread(target=work, args=(job := uuid.uuid4().hex, request.json["topic"])).start()
    return {"job_id": job}, 202
@app.get("/jobs/<job_id>")
def result(job_id): return chats[job_id]"""
    assert talk(tmp_path, WEB + source).of("responded")[1::2] == ["<one>", "<two>", "<three>"]


def test_a_stream_that_has_no_first_event_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "_BEFORE_A_TEAM", 0.05)
    source = """
events = queue.Queue()
@app.post("/chat/stream")
def stream(): return iter(events.get, request.json["text"])
@app.post("/z")
def ask():
    events.put(request.json["text"])
    return team(request.json["text"])"""
    assert talk(tmp_path, WEB + source).of("responded") == ["<one>", "<two>", "<three>"]


def test_a_stream_that_never_ends_is_read_until_it_has_nothing_new(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "_AFTER_A_TEAM", 0.05)
    source = """
@app.post("/chat")
def chat():
    def events(text):
        yield team(text)
        while not threading.Event().wait(0.01):
            yield "beat"
    return events(request.json["text"])"""
    assert [each[:5] for each in talk(tmp_path, WEB + source).of("responded")] == ["<one>", "<two>", "<thre"]


def test_json_names_a_key_that_the_code_computes(tmp_path):
    source = '@app.post("/run")\ndef run(): return team(request.json["ci" + "ty"])'
    done = talk(tmp_path, WEB + source, inputs=[json.dumps({"city": "Rome"})], second_session=None)
    assert done.of("responded") == ["<Rome>"]


@pytest.mark.parametrize(
    "setup", ["", "app.debug = True", "app.register_error_handler(Exception, lambda error: ('Sorry', 500))"]
)
def test_an_error_on_a_later_turn_is_the_apps_crash(tmp_path, setup):
    source = f'{setup}\n@app.post("/chat")\ndef chat(): return {{"<one>": "fine"}}[team(request.json["text"])]'
    with pytest.raises(KeyError, match="<two>"):
        talk(tmp_path, WEB + source)


def test_a_server_error_that_the_view_returns_is_a_failure(tmp_path):
    source = '@app.post("/chat")\ndef chat(): return team(request.form["text"]), 503'
    with pytest.raises(RouteFailed, match="POST /chat answered 503: <one>"):
        talk(tmp_path, WEB + source)


@pytest.mark.slow
def test_an_error_in_the_background_is_read_from_a_status_and_an_endless_stream(tmp_path):
    source = """
import flask, queue, threading, time
app, news, latest = flask.Flask(__name__), queue.Queue(), {}
def work(text):
    latest["error"] = "failed: " + team(text)
    news.put(latest["error"])
@app.post("/api/work")
def begin():
    threading.Thread(target=work, args=(flask.request.json["topic"],)).start()
    return {"status": "started"}
@app.get("/api/stream")
def stream():
    def generate():
        yield news.get()
        while True:
            time.sleep(0.05)
            yield "\\n"
    return flask.Response(generate(), mimetype="text/event-stream")
@app.get("/api/status")
def status(): return latest["error"]"""
    done = talk(tmp_path, ECHO + source, inputs=("one",))
    shown = [text.strip() for text in done.of("responded") if "started" not in text]
    assert shown == ["failed: <one>"] * 2 + ["failed: <three>"] * 2
