"""A conversation with a FastAPI app."""

import json

import pytest

from conversations import ECHO, talk
from rolecall._internal.runner.entries import background

pytestmark = pytest.mark.needs("langgraph")
pytest.importorskip("fastapi")

WEB = f"""{ECHO}
import asyncio, json, threading, uuid
from fastapi import *
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
app, chats = FastAPI(), {{}}
def reply(whose, text):
    chats.setdefault(whose, []).append(text)
    return team(" ".join(chats[whose]))
"""
# Each keeps one chat for each user, in a way of its own.
KEEPS_CHATS_APART = {
    "a field in the body": """
class Ask(BaseModel):
    user_id: int
    user_input: str
    model: str = "small"
@app.post("/chat")
def chat(ask: Ask):
    assert ask.model == "small"
    return reply(ask.user_id, ask.user_input)""",
    "an optional field, nested": """
class Config(BaseModel):
    threadId: str = "default"
class Ask(BaseModel):
    question: str = ""
    config: Config = Config()
@app.post("/chat")
def chat(ask: Ask): return reply(ask.config.threadId, ask.question)""",
    "a header with a pattern": """
@app.get("/chat")
def chat(q: str, x_session_id: str = Header(pattern="^s-[a-z]{3}$")): return reply(x_session_id, q)""",
    "a part of the path, in a router": """
router = APIRouter(prefix="/api")
@router.post("/conversations/{conversation_id}/messages")
def chat(conversation_id: uuid.UUID, text: str = Form()): return reply(conversation_id, text)
app.include_router(router)""",
    "a cookie": """
@app.post("/chat")
async def chat(request: Request, response: Response):
    data = await request.json()
    whose = request.cookies.get("who") or uuid.uuid4().hex
    response.set_cookie("who", whose, secure=True)
    return reply(whose, data["wish"])""",
    "an id that the response hands out": """
class Ask(BaseModel):
    message: str
    session_id: str | None = None
@app.post("/chat")
def chat(ask: Ask):
    if ask.session_id and ask.session_id not in chats:
        raise HTTPException(404)
    whose = ask.session_id or uuid.uuid4().hex
    return {"session_id": whose, "reply": reply(whose, ask.message)}""",
    "a route that opens the session": """
@app.post("/sessions/{session_id}/ask")
def chat(session_id: str, text: str):
    return reply(session_id, text) if session_id in chats else Response(status_code=404)
@app.post("/sessions")
def new(title: str):
    chats[whose := uuid.uuid4().hex] = []
    return {"id": whose}""",
    "an account to register": """
from fastapi.security import OAuth2PasswordBearer, OAuth2PasswordRequestForm
users = {}
@app.post("/chat")
def chat(text: str, token=Depends(OAuth2PasswordBearer("token"))):
    return reply(token, text) if token[2:] in users else Response(status_code=401)
@app.post("/token")
def login(form: OAuth2PasswordRequestForm = Depends()):
    return {"access_token": "t-" + form.username} if users.get(form.username) == form.password else Response(status_code=401)
@app.post("/register")
def register(email: str = Body(), password: str = Body()): users[email] = password""",
    "accounts in the code": """
USERS = {"ann": "red", "bob": "blue"}
@app.post("/chat")
def chat(text: str, authorization: str = Header()):
    return reply(authorization, text) if authorization[7:] in USERS else Response(status_code=401)
@app.post("/login")
def login(username: str = Body(), password: str = Body()):
    return {"token": username} if USERS.get(username) == password else Response(status_code=401)""",
    "a stream": """
@app.post("/api/chat")
def chat(session: str, text: str):
    def events():
        yield "data: working\\n\\n"
        yield f"data: {reply(session, text)}\\n\\n"
    return StreamingResponse(events(), media_type="text/event-stream")""",
    "a WebSocket with text": """
router = APIRouter(prefix="/api")
@router.websocket("/ws")
async def chat(socket: WebSocket):
    await socket.accept()
    whose = uuid.uuid4()
    while True:
        await socket.send_text(await asyncio.to_thread(reply, whose, await socket.receive_text()))
app.include_router(router)""",
    "a WebSocket with JSON and a task": """
@app.websocket("/ws/{client_id}")
async def chat(socket: WebSocket, client_id: int):
    await socket.accept()
    async def work(text):
        await asyncio.sleep(0.01)
        await socket.send_json({"reply": reply(client_id, text)})
    while True:
        data = await socket.receive_json()
        if data["type"] == "ping":
            continue
        if data["type"] == "say":
            asyncio.create_task(work(data.get("words")))""",
    "an upload": """
@app.post("/review")
async def review(file: UploadFile, user_id: str = Form()): return reply(user_id, (await file.read()).decode())""",
}
JOBS = """
jobs, queue = {}, asyncio.Queue()
def work(job, text):
    threading.Event().wait(0.02)
    jobs[job] = team(text)
@app.get("/jobs/{job_id}")
def result(job_id: str): return jobs[job_id]
@app.on_event("startup")
async def begin():
    async def worker():
        while True:
            work(*await queue.get())
    app.state.worker = asyncio.create_task(worker())
@app.post("/jobs")
async def submit(text: str, tasks: BackgroundTasks):
    job = uuid.uuid4().hex
    %s
    return {"id": job, "status": "%s"}
"""


@pytest.mark.parametrize("source", KEEPS_CHATS_APART.values(), ids=KEEPS_CHATS_APART)
def test_later_turns_are_the_same_users_and_the_second_session_is_anothers(tmp_path, source):
    done = talk(tmp_path, WEB + source)
    assert [kind for kind, _ in done.heard] == ["turn", "responded", "turn", "responded", "second session", "responded"]
    assert done.of("turn", "second session") == ["one", "two", "three"] and done.result.turns == 3
    for response, expected in zip(done.of("responded"), ("<one>", "<one two>", "<three>"), strict=True):
        assert expected in response


@pytest.mark.parametrize(
    ("start", "status"),
    [
        ("tasks.add_task(work, job, text)", "ok"),
        ("asyncio.create_task(asyncio.to_thread(work, job, text))", "ok"),
        ("threading.Thread(target=work, args=(job, text)).start()", "ok"),
        ("asyncio.get_running_loop().run_in_executor(None, work, job, text)", "ok"),
        ("asyncio.get_running_loop().call_later(0.02, queue.put_nowait, (job, text))", "queued"),
    ],
)
def test_work_in_the_background_is_followed_up(tmp_path, start, status):
    done = talk(tmp_path, WEB + JOBS % (start, status))
    assert done.of("responded")[1::2] == ['"<one>"', '"<two>"', '"<three>"']


def test_a_team_that_only_the_follow_up_starts_gets_each_turn(tmp_path):
    source = """
@app.get("/stream/{run_id}")
def stream(run_id: str): return team(chats[run_id])
@app.post("/runs")
def submit(topic: str):
    chats[run := uuid.uuid4().hex] = topic
    return {"run_id": run}"""
    assert talk(tmp_path, WEB + source).of("responded")[1::2] == ['"<one>"', '"<two>"', '"<three>"']


def test_a_stream_that_never_ends_is_read_until_it_has_nothing_new(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "_AFTER_A_TEAM", 0.05)
    source = """
@app.post("/chat")
def chat(text: str):
    async def events():
        yield team(text)
        for count in range(10**9):
            yield f"beat {count}"
            await asyncio.sleep(0.01)
    return StreamingResponse(events())"""
    assert [each[:5] for each in talk(tmp_path, WEB + source, second_session=None).of("responded")] == [
        "<one>",
        "<two>",
    ]


def test_the_lifespan_runs_once_and_a_team_for_everybody_shows_its_leak(tmp_path):
    source = """
from contextlib import asynccontextmanager
import uvicorn
@asynccontextmanager
async def lifespan(app):
    print("up", file=open("log", "a"), flush=True)
    yield {"chat": "shared"}
    print("down", file=open("log", "a"), flush=True)
def main():
    api = FastAPI(lifespan=lifespan)
    api.post("/clear")(lambda: 1 / 0)
    api.post("/feedback")(lambda text: "thanks")
    @api.post("/z")
    def ask(request: Request, user_id: str, text: str): return reply(request.state.chat, text)
    uvicorn.Server(uvicorn.Config(api, port=9)).run()
main()"""
    done = talk(tmp_path, WEB + source)
    assert done.of("turn") == ["one", "two"] and done.of("responded")[-1] == '"<one two three>"'
    assert (tmp_path / "log").read_text() == "up\ndown\n" and done.result.taken == "the route POST /z"


def test_a_route_with_no_place_for_text_takes_no_turns(tmp_path):
    done = talk(tmp_path, WEB + 'app.post("/run")(lambda: team("fixed"))')
    assert done.heard == [("responded", '"<fixed>"')] and done.result.turns == 0


def test_with_only_one_account_there_is_no_second_session(tmp_path):
    done = talk(tmp_path, WEB + KEEPS_CHATS_APART["accounts in the code"].replace(', "bob": "blue"', ""))
    assert done.of("turn") == ["one", "two"] and not done.of("second session")


def test_json_names_the_values_and_its_ids_are_kept(tmp_path):
    inputs = json.dumps({"user_id": 7, "user_input": "one"}), "two"
    done = talk(tmp_path, WEB + KEEPS_CHATS_APART["a field in the body"], inputs=inputs)
    assert done.of("responded") == ['"<one>"', '"<one two>"', '"<three>"']


def test_an_error_on_a_later_turn_is_the_apps_crash(tmp_path):
    source = 'app.post("/chat")(lambda text: {"<one>": 1}[team(text)])'
    with pytest.raises(KeyError, match="<two>"):
        talk(tmp_path, WEB + source)


@pytest.mark.slow
def test_a_result_is_read_from_routes_that_take_no_id(tmp_path):
    source = """
latest = {}
@app.post("/jobs")
def begin(text: str, tasks: BackgroundTasks):
    tasks.add_task(lambda: latest.update(result=team(text)))
    return {"status": "started"}
@app.get("/status")
def status(): return latest["result"]
@app.get("/stream")
def stream():
    async def events():
        yield "data: " + latest["result"]
        await asyncio.Event().wait()
    return StreamingResponse(events())
@app.get("/report")
def report(): return run_again()
def run_again(): return team("again")
@app.get("/status/reset")
def reset(): latest.clear()"""
    done = talk(tmp_path, WEB + source, inputs=("one",))
    started = '{"status":"started"}'
    assert done.of("responded") == [started, '"<one>"', "data: <one>", started, '"<three>"', "data: <three>"]
    assert done.tasks == ["one", "three"]


PAUSES = """
from typing import Literal, TypedDict
from fastapi.responses import HTMLResponse
from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import StateGraph
from langgraph.types import Command, interrupt
class Order(TypedDict):
    items: dict
    said: list
builder = StateGraph(Order).add_node("check", lambda state: {"said": interrupt("Right?")})
paused = builder.set_entry_point("check").compile(MemorySaver())
def on(thread): return {"configurable": {"thread_id": thread}}
@app.post("/run")
def begin(text: str = Form()):
    paused.invoke({"items": {text: 1}}, on(thread := uuid.uuid4().hex))
    return HTMLResponse(f'<form><input type="hidden" name="thread_id" value="{thread}"></form>')
@app.post("/resume")
def resume(thread_id: str = Form(), choice: Literal["reject", "approve"] = Form(), edited: str = Form()):
    items = json.loads(edited)
    return paused.invoke(Command(resume=[choice, items]), on(thread_id))["said"]
"""


def test_a_paused_graph_is_resumed_in_the_same_turn(tmp_path):
    done = talk(tmp_path, WEB + PAUSES)
    assert done.of("responded")[1::2] == [f'["approve",{{"{text}":1}}]' for text in ("one", "two", "three")]
    assert done.of("turn") == ["one", "two"]


def test_a_graph_is_not_resumed_with_json_of_an_unknown_shape(tmp_path):
    done = talk(tmp_path, WEB + PAUSES.replace("items = json", "rows = json"))
    assert [text[:6] for text in done.of("responded")] == ["<form>"] * 3


@pytest.mark.parametrize(("flags", "stop"), [((), "needs_human"), (("--isolate",), "completed")])
@pytest.mark.slow
def test_nothing_is_approved_in_a_persons_name_outside_isolation(shell, flags, stop):
    done = shell.app(WEB + PAUSES, "--input", "one", *flags)
    assert [run.stop.reason for run in shell.saved()] == [stop], done


def test_a_server_that_has_no_input_says_how_to_give_one(shell):
    pytest.importorskip("uvicorn")
    done = shell.app(WEB + "import uvicorn\nuvicorn.run(app, host='127.0.0.1', port=0, limit_max_requests=0)")
    assert "waits for requests; to have Rolecall send it one, give --input TEXT" in done.err, done
