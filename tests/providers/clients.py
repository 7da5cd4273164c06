"""One request through each vendor's SDK, with any of its options. They never retry, and talk only to loopback."""

from sdks import CLAUDE, HI, NOWHERE, bedrock_client


def openai(url=NOWHERE):
    from openai import OpenAI

    return OpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0)


def chat(url=NOWHERE, **options):
    return openai(url).chat.completions.create(**{"model": "gpt-4.1", "messages": HI} | options)


def responses(url=NOWHERE, **options):
    return openai(url).responses.create(**{"model": "gpt-4.1", "input": "hi"} | options)


def anthropic(url=NOWHERE):
    from anthropic import Anthropic

    return Anthropic(base_url=url, api_key="k", max_retries=0)


def messages(url=NOWHERE, **options):
    return anthropic(url).messages.create(**{"model": "claude-haiku-4-5", "max_tokens": 99, "messages": HI} | options)


def google(url=NOWHERE, **options):
    from google import genai

    return genai.Client(http_options={"base_url": url, "retry_options": {"attempts": 1}}, **options or {"api_key": "k"})


def gemini(url=NOWHERE, contents="hi", **config):
    with google(url) as client:
        return client.models.generate_content(model="gemini-2.5-flash", contents=contents, config=config)


def converse(url=NOWHERE, **options):
    asked = {"modelId": CLAUDE, "messages": [{"role": "user", "content": [{"text": "hi"}]}]}
    return bedrock_client(url).converse(**asked | options)


def ollama(url=NOWHERE):
    from ollama import Client

    return Client(host=url)
