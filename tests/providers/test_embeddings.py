"""Each provider's embeddings, through its vendor's SDK."""

import json

import pytest
from sdks import NOWHERE, bedrock_client

import rolecall
from support import served

TEXTS = ["refund policy", "refund policy", "the refund window", "blue sky"]


def on_openai(url):
    import openai

    client = openai.OpenAI(base_url=f"{url}/v1", api_key="k")
    return [each.embedding for each in client.embeddings.create(model="e", input=TEXTS, dimensions=64).data]


def on_azure(url):
    from azure.ai.inference import EmbeddingsClient
    from azure.core.credentials import AzureKeyCredential

    reply = EmbeddingsClient(f"{url}/models", AzureKeyCredential("k")).embed(input=TEXTS, dimensions=64)
    return [each.embedding for each in reply.data]


def on_gemini(url, **options):
    from google import genai

    client = genai.Client(http_options={"base_url": url}, **(options or {"api_key": "k"}))
    reply = client.models.embed_content(
        model="text-embedding-005", contents=TEXTS, config={"output_dimensionality": 64}
    )
    return [each.values for each in reply.embeddings]


def on_vertex(url):
    from google.oauth2.credentials import Credentials

    return on_gemini(url, vertexai=True, project="p", location="us-central1", credentials=Credentials("k"))


def on_titan(url):
    client = bedrock_client(url)
    bodies = (json.dumps({"inputText": text, "dimensions": 64}) for text in TEXTS)
    replies = (client.invoke_model(modelId="amazon.titan-embed-text-v2:0", body=body) for body in bodies)
    return [json.load(reply["body"])["embedding"] for reply in replies]


def on_ollama(url):
    import ollama

    return ollama.Client(host=url).embed("nomic-embed-text", TEXTS, dimensions=64).embeddings


pytestmark = pytest.mark.parametrize("embed", [on_openai, on_azure, on_gemini, on_vertex, on_titan, on_ollama])


def test_they_are_deterministic_and_near_for_shared_words(embed):
    with rolecall.capture(script={}) as recorder:
        a, same, near, far = embed(NOWHERE)
    assert a == same and len(a) == 64 and sum(map(float.__mul__, a, near)) > sum(map(float.__mul__, a, far))
    assert all(call.input_tokens and call.role == "system" for call in recorder.run.events)


def test_they_are_recorded_and_replayed(embed, tmp_path):
    with served({}) as url, rolecall.capture(live=True, record=tmp_path / "r.yaml"):
        live = embed(url)
    with rolecall.capture(replay=tmp_path / "r.yaml"):
        assert embed(NOWHERE) == live
