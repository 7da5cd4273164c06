"""The model APIs that we do not answer. A path names one only if the body or the destination agrees."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit

from rolecall._internal.providers.api import path_of
from rolecall._internal.providers.senders import Destination

WEBSOCKET, GRPC = "WEBSOCKET", "GRPC"  # in place of an HTTP method


@dataclass(frozen=True)
class ForeignApi:
    name: str
    path: str = ""  # a pattern for the end of the path
    bodies: tuple[str, ...] = ()  # each lists keys that together show it, from any client to any host
    runs_tools: bool = False  # also ones that the request does not list

    def fits(self, body: Any) -> bool:
        return isinstance(body, dict) and any(body.keys() >= set(keys.split()) for keys in self.bodies)


_GEMINI = ForeignApi("Google Gemini", r":(generateContent|streamGenerateContent)", ("contents",))
_GEMINI_ELSEWHERE = ForeignApi("Google Gemini at a URL that names no model")
_CHAT = ForeignApi("OpenAI chat completions", r"/chat/completions", ("messages",))
_UNKNOWN = ForeignApi("an unknown model API", "", ("model messages", "model prompt", "model contents"))
_OVER_HTTP = (
    _CHAT,
    _GEMINI,
    ForeignApi("Mistral's agents", r"/agents/completions", ("agent_id messages",), True),
    ForeignApi("OpenAI completions", r"/completions", ("model prompt", "prompt max_tokens")),
    ForeignApi("OpenAI Responses, compacted", r"/responses/compact", ("model input", "model previous_response_id")),
    ForeignApi("OpenAI Responses, in the background or by another client", r"/responses", ("model input",), True),
    ForeignApi("OpenAI Realtime", r"/(realtime(/calls)?|live/sessions)(/[^/]+/(accept|fork))?", ("sdp session",), True),
    ForeignApi(
        "OpenAI Assistants",
        r"/threads(/[^/]+)?/runs(/[^/]+/submit_tool_outputs)?",
        ("assistant_id thread", "assistant_id model", "tool_outputs"),
        runs_tools=True,
    ),
    ForeignApi("OpenAI's agents", r"/agents/(sessions(/[^/]+/events)?|automations/[^/]+/invocations)", (), True),
    ForeignApi("embeddings", r"/embeddings|:(embedContent|batchEmbedContents)", ("model input", "model content")),
    ForeignApi(
        "OpenAI images, audio or video",
        r"/images/(generations|edits|variations)|/audio/\w+|/videos(/edits|/extensions|/[^/]+/remix)?",
        ("model prompt", "model file", "model image", "input voice", "prompt size", "prompt n"),
    ),
    ForeignApi("OpenAI moderation", r"/moderations", ("model input",)),
    ForeignApi(
        "a batch of model requests",
        r"/batches|:(batchGenerateContent|asyncBatchEmbedContent)|/batchPredictionJobs|/model-invocation-job|/batch/jobs",
        ("input_file_id endpoint",),
    ),
    ForeignApi(
        "a job that tunes or evaluates a model",
        r"/fine_tuning/(jobs|alpha/graders/run)|/evals/[^/]+/runs|/tunedModels|/tuningJobs"
        r"|/(evaluation|model-customization|advanced-prompt-optimization)-jobs",
        ("model training_file",),
    ),
    ForeignApi("Anthropic Messages", r"/v1/messages", ("model messages",)),
    ForeignApi("Anthropic's text completions", r"/v1/complete", ("model prompt",)),
    ForeignApi("Anthropic's agents", r"/v1/(sessions(/[^/]+/events)?|deployments/[^/]+/run|dreams)", (), True),
    ForeignApi("Google Gemini Interactions", r"/interactions", ("model input", "agent input"), True),
    ForeignApi("Google's agents", r"/reasoningEngines/[^/]+:(query|streamQuery)", (), True),
    ForeignApi(
        "Google Vertex AI",
        r"/(publishers|models/|endpoints/).*:(predict|predictLongRunning|serverStreamingPredict|(stream)?[rR]awPredict)",
        ("anthropic_version",),
    ),
    ForeignApi(
        "Amazon Bedrock",
        r"/model/.+/(converse|converse-stream|invoke|invoke-with-(response|bidirectional)-stream)|/async-invoke"
        r"|/guardrail/.+/apply|/guardrail-checks/invoke|/optimize-prompt|/generateQuery",
        ("messages", "prompt", "inputText"),
    ),
    ForeignApi(
        "Amazon Bedrock's agents",
        r"^/agents/[^/]+(/agentAliases/.+/text)?|^/flows/[^/]+/aliases/[^/]+(/executions)?|/harnesses/invoke"
        r"|/retrieveAndGenerate(Stream)?|/agenticRetrieveStream|/runtimes/.+/invocations",
        runs_tools=True,
    ),
    ForeignApi("Ollama", r"/api/(chat|generate|embed)", ("model messages", "model prompt", "model input")),
    ForeignApi("Cohere", r"/v[12]/(chat|embed)", ("model message", "model messages", "model texts", "model inputs")),
    ForeignApi("reranking", r"/rerank", ("model query documents",)),
    ForeignApi("Mistral OCR", r"/ocr", ("model document",)),
)
# The destination is not enough here: an endpoint may serve a regression, and OpenAI's conversations ask no model.
_NEED_DESTINATION_AND_BODY = (
    ForeignApi("Amazon SageMaker", r"/invocations(-response-stream)?", ("messages", "prompt", "inputs parameters")),
    ForeignApi("Mistral's agents", r"/v1/conversations(/[^/]+(/restart)?)?", ("inputs",), True),
)
_REALTIME = ForeignApi("OpenAI Realtime", r"/realtime", ("model", "deployment", "intent", "call_id"), True)
_GEMINI_LIVE = ForeignApi("Google Gemini Live", r"/google\.(ai|cloud)\..*BidiGenerate\w+", runs_tools=True)
_OTHER_WEBSOCKET = ForeignApi("a model API", runs_tools=True)
_OVER_GRPC = ForeignApi(
    "a model API",
    r"^/(google\.ai\.generativelanguage\.\w+\.(Generative|Prediction)Service"
    r"|google\.cloud\.aiplatform\.\w+\.PredictionService|xai_api\.(Chat|Sample|Image|Video|Embedder))"
    r"/(?!CountTokens|GetDeferred|GetStored|Delete)\w+",
    runs_tools=True,
)
# What a provider has that asks no model. Whatever else is posted to one counts, so that a new API is not missed.
_ASKS_NO_MODEL = re.compile(
    r"/(files|uploads?|vector_stores|fileSearchStores|ragCorpora|reasoningEngines|conversations|assistants|threads"
    r"|containers|skills|evals|fine_tuning|traces|webhook_endpoints|chatkit|organizations?|oauth|auth_tokens|(de)?tokenize)([/:]|$)"
    r"|/v1/(agents|deployments|environments|memory_stores|sessions|tunnels|user_profiles|vaults)(/|$)"
    r"|/realtime/|/chat/completions/|[/:](cancel|archive|hangup|fetchPredictOperation|retrieveContexts)$"
    r"|/api/(show|pull|push|create|copy|blobs|web_search|web_fetch)(/|$)"
)


def _matches_path(api: ForeignApi, path: str) -> bool:
    return re.search(f"(?:{api.path})$", path) is not None


def foreign_api(method: str, url: str, body: Any, destination: Destination) -> ForeignApi | None:
    path = path_of(url)
    if method == GRPC:
        return _OVER_GRPC if _matches_path(_OVER_GRPC, path) else None
    if method == WEBSOCKET:
        return _over_a_websocket(url, destination)
    is_posted = method in ("POST", "PUT")
    if not is_posted and body is None:
        return None
    for api in (each for each in _OVER_HTTP if _matches_path(each, path)):
        # A body that is streamed or compressed cannot be read, so for these two APIs the path is enough.
        if api.fits(body) or (is_posted and destination) or (body is None and api in (_CHAT, _GEMINI)):
            return api
    for api in _NEED_DESTINATION_AND_BODY:
        if destination and _matches_path(api, path) and api.fits(body):
            return api
    if destination is Destination.PROVIDER and (not is_posted or _ASKS_NO_MODEL.search(path)):
        return None
    if _has_gemini_contents(body):
        return _GEMINI_ELSEWHERE
    return _UNKNOWN if destination is Destination.PROVIDER or _UNKNOWN.fits(body) else None


def _over_a_websocket(url: str, destination: Destination) -> ForeignApi | None:
    path = path_of(url)
    if _matches_path(_GEMINI_LIVE, path):
        return _GEMINI_LIVE
    if _matches_path(_REALTIME, path) and (destination or _REALTIME.fits(parse_qs(urlsplit(url).query))):
        return _REALTIME
    return _OTHER_WEBSOCKET if destination else None


def _has_gemini_contents(body: Any) -> bool:
    """With a base URL of the app's and no project, Google's SDK posts to that URL as it is."""
    match body:
        case {"contents": [{"role": "user" | "model", "parts": [{}, *_]}, *_]}:
            return True
        case {"contents": [{"parts": [{"text": _}, *_]}, *_]}:
            return True
    return False


def model_of(url: str, body: Any) -> str | None:
    """The model that a request names, in its body, its query or its path."""
    if isinstance(body, dict) and (named := body.get("model") or body.get("modelId")):
        return str(named)
    query = parse_qs(urlsplit(url).query)
    if named := query.get("model") or query.get("deployment"):
        return str(named[0])
    found = re.search(r"/model/(.+)/[a-z-]+$|/models/([^/]+):\w+$|/deployments/([^/]+)/", path_of(url))
    return next(filter(None, found.groups())) if found else None
