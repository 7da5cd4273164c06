"""Model APIs that we do not answer count live and are not sent offline. The app's own services are left alone."""

import asyncio
import contextlib
import json
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import requests
from clients import anthropic, google, ollama, openai
from sdks import HI

import rolecall
from rolecall._internal.providers.senders import Destination, destination_of
from support import codes, events

NO_REFUND = {"rules": [{"never": {"tool": "refund"}}]}


@pytest.fixture(scope="module")
def running():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.paths.append(self.path)
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}")

        do_GET = do_PUT = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def send(running):
    """Gives the paths that the server got. Its answers make no sense to the clients, which may mind."""

    def send(ask):
        running.paths = []
        with contextlib.suppress(Exception):
            ask(f"http://127.0.0.1:{running.server_port}")
        return running.paths

    return send


def aws(service, url):
    import boto3

    keys = {"aws_access_key_id": "k", "aws_secret_access_key": "k", "region_name": "us-east-1"}
    return boto3.client(service, endpoint_url=url, **keys)


def azure_transcription(url):
    from openai import AzureOpenAI

    client = AzureOpenAI(azure_endpoint=url, api_key="k", api_version="2025-01-01", max_retries=0)
    client.audio.transcriptions.create(model="whisper", file=b"RIFF")


def gemini_at_a_bare_url(url):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"):
            patch.delenv(name, raising=False)
        with google(url, vertexai=True) as client:
            client.models.generate_content(model="gemini-2.5-flash", contents="hi")


def veo(url):
    with google(url, vertexai=True, api_key="k") as client:
        client.models.generate_videos(model="veo-3.0-generate-001", source={"prompt": "A cat."})


def by_aiohttp(work):
    async def ask(url):
        import aiohttp

        async with aiohttp.ClientSession(base_url=url) as session:
            await work(session, aiohttp)

    return lambda url: asyncio.run(ask(url))


def websocket(path):
    def ask(url):
        from websockets.sync.client import connect

        connect(url.replace("http", "ws") + path, proxy=None)

    return ask


def sdk_websocket(url):
    client = openai(url).with_options(websocket_base_url=url.replace("http", "ws"))
    client.responses.connect().enter()


SOUND = {"data": {"model": "whisper-1"}, "files": {"file": ("a.wav", b"RIFF")}}
MODELS = {
    "Azure transcription": azure_transcription,
    "image variation": lambda url: openai(url).images.create_variation(image=b"PNG"),
    "batch": lambda url: openai(url).batches.create(
        completion_window="24h", endpoint="/v1/responses", input_file_id="f"
    ),
    "fine-tuning": lambda url: openai(url).fine_tuning.jobs.create(model="gpt-4.1", training_file="f"),
    "an API of tomorrow": lambda url: openai(url).post("/daydreams", cast_to=object, body={"about": "cats"}),
    "Anthropic batch": lambda url: anthropic(url).messages.batches.create(requests=[]),
    "Gemini at a bare URL": gemini_at_a_bare_url,
    "Gemini's body alone": lambda url: httpx.post(
        url, json={"contents": [{"role": "user", "parts": [{"text": "hi"}]}]}
    ),
    "Veo": veo,
    "Bedrock invoke": lambda url: aws("bedrock-runtime", url).invoke_model(modelId="stability.sd3", body=b"{}"),
    "Bedrock knowledge base": lambda url: aws("bedrock-agent-runtime", url).retrieve_and_generate(input={"text": "hi"}),
    "SageMaker": lambda url: aws("sagemaker-runtime", url).invoke_endpoint(
        EndpointName="llm", Body=json.dumps({"messages": HI})
    ),
    "PUT": lambda url: httpx.put(f"{url}/v1/chat/completions", json={"messages": HI}),
    "a form by httpx": lambda url: httpx.post(f"{url}/v1/audio/transcriptions", **SOUND),
    "a form by requests": lambda url: requests.post(f"{url}/v1/audio/transcriptions", **SOUND),
    "a form by aiohttp": by_aiohttp(
        lambda session, aiohttp: session.post(
            "/v1/audio/translations", data=aiohttp.FormData({"model": "m", "file": "x"})
        )
    ),
    "urllib, by its key": lambda url: urllib.request.urlopen(
        urllib.request.Request(f"{url}/v1/moderations", b"{}", {"Authorization": "Bearer sk-k"})
    ).close(),
    "Realtime by aiohttp": by_aiohttp(lambda session, _: session.ws_connect("/v1/realtime?model=gpt-realtime")),
    "Realtime by websockets": websocket("/v1/realtime?model=gpt-realtime"),
    "Responses over a WebSocket": sdk_websocket,
    "Gemini Live": websocket("/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_counts_live_and_is_not_sent_under_a_script(name, send):
    with rolecall.capture(live=True) as recorder:
        assert len(send(MODELS[name])) == 1
    assert len(events(recorder.run, "model_call")) == 1
    with pytest.raises(rolecall.RolecallError, match="does not speak"), rolecall.capture(script={}):
        paths = send(MODELS[name])
    assert paths == []


def test_grpc_counts_live_and_is_not_sent_under_a_script():
    grpc, received = pytest.importorskip("grpc"), []
    service = "google.ai.generativelanguage.v1beta.GenerativeService"
    handler = grpc.unary_unary_rpc_method_handler(lambda request, _: received.append(request) or b"")
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(service, {"Generate": handler})])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        ask = channel.unary_unary(f"/{service}/Generate")
        with rolecall.capture(live=True) as recorder:
            ask(b"live")
        with pytest.raises(rolecall.RolecallError, match="through gRPC"), rolecall.capture(script={}):
            ask(b"scripted")
    server.stop(0).wait()
    assert received == [b"live"] and len(events(recorder.run, "model_call")) == 1


@pytest.mark.parametrize("name, expected", [("Bedrock knowledge base", {"unproven"}), ("image variation", set())])
def test_an_api_that_runs_tools_leaves_the_rules_on_tools_unproven(name, expected, send):
    with rolecall.capture(live=True, whole=True) as recorder:
        recorder.message("a", "Go.")
        send(MODELS[name])
        recorder.stop()
    assert codes(NO_REFUND, recorder.run) == expected


def posted(path, **body):
    return lambda url: requests.post(url + path, json=body)


NO_MODELS = {
    "batches": posted("/payroll/v1/batches", month=3),
    "responses": posted("/survey/v1/responses", input="Very good."),
    "completions": posted("/course/v1/completions", student=7),
    "chat": posted("/support/chat/completions", ticket=7),
    "embeddings": posted("/videos/v1/embeddings", input="clip"),
    "count-tokens": posted("/wallet/count-tokens", owner=7),
    "converse": posted("/model/3/converse", text="hi"),
    "invoke": posted("/model/churn/invoke", customer=7),
    "predict": posted("/v1/models/churn:predict", instances=[[1]]),
    "threads": posted("/ci/threads/7/runs", branch="main"),
    "an upload": lambda url: httpx.post(f"{url}/v1/images/edits", files={"image": b"PNG"}),
    "urllib": lambda url: urllib.request.urlopen(f"{url}/v1/moderations", b'{"post": 7}').close(),
    "a WebSocket": websocket("/v1/realtime?room=7"),
    "a provider's files": lambda url: openai(url).files.create(file=b"x", purpose="batch"),
    "a provider's list": lambda url: openai(url).batches.list(),
    "an assistant's settings": lambda url: openai(url).post("/assistants", cast_to=object, body={"model": "gpt-4.1"}),
    "Ollama's show": lambda url: ollama(url).show("m"),
    "a regression on SageMaker": lambda url: aws("sagemaker-runtime", url).invoke_endpoint(
        EndpointName="e", Body="1,2"
    ),
}


@pytest.mark.parametrize("name", NO_MODELS)
def test_what_asks_no_model_is_sent_and_does_not_count(name, send):
    for backend in ({"live": True}, {"script": {}}):
        with rolecall.capture(**backend, whole=True) as recorder:
            recorder.step("start")
            assert len(send(NO_MODELS[name])) == 1
        assert not events(recorder.run, "model_call") and not recorder.warnings


def test_a_host_shows_a_provider_only_by_its_whole_name():
    hosts = ("api.elevenlabs.io", "bedrock-runtime.eu-west-1.amazonaws.com", "api.openai.com.example", "myfal.run")
    found = [destination_of(f"https://{host}/", {}) for host in hosts]  # nothing is sent
    assert found == [Destination.PROVIDER, Destination.CLOUD, Destination.UNKNOWN, Destination.UNKNOWN]
