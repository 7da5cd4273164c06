"""A conversation with a Gradio app."""

import socket

import pytest

from conversations import ECHO, talk

pytestmark = [pytest.mark.needs("langgraph"), pytest.mark.slow]  # its import takes seconds

GRADIO = f"""{ECHO}
import gradio as gr
chats = {{}}
def reply(whose, text):
    chats.setdefault(whose, []).append(text)
    return team(" ".join(chats[whose]))
"""
APPS = {
    "a chat interface that streams": """
def answer(message, history, tone):
    yield "..."
    earlier = [each["content"][0]["text"] for each in history if each["role"] == "user"]
    yield team(" ".join([*earlier, message]))
gr.ChatInterface(answer, additional_inputs=[gr.Textbox(label="Tone")], analytics_enabled=True).launch(share=True)""",
    "an interface that nothing launches": """
def answer(topic, size, request: gr.Request):
    return reply(request.session_hash, topic) if size else None
demo = gr.Interface(answer, [gr.Textbox("Cats"), gr.Radio(["Short", "Long"])], "text")""",
    "state, and a chain": """
import uuid
with gr.Blocks() as demo:
    whose, said, box, out = gr.State(), gr.State([]), gr.Textbox(), gr.Markdown()
    gr.Button("Clear").click(lambda: 1 / 0)
    demo.load(lambda: uuid.uuid4().hex, None, whose)
    async def answer(whose, said): return reply(whose, said[-1])
    gr.Button("Send").click(lambda text, said: ("", [*said, text]), [box, said], [box, said]).then(answer, [whose, said], out)
demo.queue().launch()""",
    "a login, and a button that sets it up": """
USERS = {"ann": "red", "bob": "blue"}
def main():
    with gr.Blocks() as demo:
        who, ready = gr.State(), gr.State(False)
        name, password = gr.Textbox(label="Username"), gr.Textbox(type="password")
        with gr.Column(visible=False) as desk:
            box, out = gr.Textbox(label="Question"), gr.JSON()
            def answer(who, ready, text):
                if not ready:
                    raise gr.Error("Set it up first.")
                return {"reply": reply(who, text)}
            box.submit(answer, [who, ready, box], out)
            gr.Button("Set up").click(lambda: True, None, ready)
        gr.Button("Log in").click(lambda n, p: (n, gr.update(visible=USERS.get(n) == p)), [name, password], [who, desk])
    demo.launch()
raise SystemExit(main())""",
    "an upload, and a download": """
def answer(file, name):
    open("out.txt", "w").write(reply(name, open(file).read()))
    return "out.txt"
gr.Interface(answer, [gr.File(), gr.Textbox(label="Your name")], gr.File()).launch()""",
}


@pytest.fixture(autouse=True)
def no_port(monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    pytest.importorskip("gradio")
    monkeypatch.setattr(socket.socket, "listen", lambda *args: pytest.fail("a port was opened"))


@pytest.mark.parametrize("source", APPS.values(), ids=APPS)
def test_later_turns_are_the_same_sessions_and_the_second_session_is_anothers(tmp_path, source):
    done = talk(tmp_path, GRADIO + source, catches=True)
    assert done.result.error is None and done.result.warnings == []
    assert [kind for kind, _ in done.heard] == ["turn", "shown", "turn", "shown", "second session", "shown"]
    for shown, expected in zip(done.of("shown"), ("<one>", "<one two>", "<three>"), strict=True):
        assert expected in shown
    assert "one" not in done.of("shown")[-1]


def test_an_error_for_the_user_is_shown_and_any_other_is_a_crash(tmp_path):
    source = """
def answer(text):
    if team(text) == "<one>":
        raise gr.Error("Not today.")
    return 1 / 0
gr.Interface(answer, "text", "text").launch()"""
    done = talk(tmp_path, GRADIO + source, catches=True)
    assert done.of("shown") == ["Not today."] and "ZeroDivisionError" in done.result.error
