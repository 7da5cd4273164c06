"""A refund desk as a chat service. A refund waits for a person, and any worker can then finish the request.

The contract holds across the turns of a chat: an order that was looked up earlier may be refunded, and all the chat's
refunds share one limit.

In this folder: uvicorn service:app. A real service also checks who is calling, above all on the approval routes.
"""

import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import ModelClientStreamingChunkEvent
from autogen_core.model_context import UnboundedChatCompletionContext
from autogen_core.models import AssistantMessage, LLMMessage, UserMessage
from autogen_ext.models.openai import OpenAIChatCompletionClient
from fastapi import FastAPI, Header, HTTPException
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel

import rolecall

STORE = os.environ.get("ROLECALL_STORE", "runs.db")
CONTRACT = rolecall.Contract.load(Path(__file__).with_name("contract.yaml"))

rolecall.protect()
app, store = FastAPI(), rolecall.Store(STORE)
model = OpenAIChatCompletionClient(model="gpt-4.1-mini")
Tenant = Annotated[str, Header(alias="x-tenant")]


def lookup_order(order: str) -> str:
    """Look an order up."""
    return f"{order}: paid 40"


def issue_refund(order: str, amount: float) -> str:
    """Pay money back."""
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{order} {amount:g}\n")
    return "Refunded."


class Question(BaseModel):
    text: str
    chat: str | None = None  # the conversation's id
    history: list[tuple[str, str]] = []  # its questions and answers, for the model; the guard keeps its own record


async def answer(question: Question) -> AsyncIterator[str]:
    """The work of every route. It builds its team anew, since a resume starts it again."""
    earlier: list[LLMMessage] = []
    for asked, answered in question.history:
        earlier += [UserMessage(content=asked, source="user"), AssistantMessage(content=answered, source="clerk")]
    clerk = AssistantAgent(
        "clerk",
        model,
        tools=[lookup_order, issue_refund],
        model_context=UnboundedChatCompletionContext(earlier),
        max_tool_iterations=8,
        model_client_stream=True,
    )
    async for event in clerk.run_stream(task=question.text):
        if isinstance(event, ModelClientStreamingChunkEvent):
            yield event.content


async def whole_answer(question: Question) -> list[str]:
    return [chunk async for chunk in answer(question)]


def hand_over() -> list[str]:
    return ["A colleague will write to you."]


def gate(tenant: str, question: Question) -> rolecall.Gate:
    return rolecall.Gate(CONTRACT, fallback=hand_over, store=STORE, wait=True, tenant=tenant, thread=question.chat)


def respond(outcome: Any) -> JSONResponse:
    if outcome.waiting:
        return JSONResponse({"waiting": outcome.run.id}, 202)
    return JSONResponse({"answer": "".join(outcome.value), "fell_back": outcome.fell_back})


class Decision(BaseModel):
    """It names its call, so a copy that arrives late cannot decide the next one."""

    by: str
    approve: bool
    call: str | None = None  # from /approvals; only a request's first decision may leave it out
    result: str | None = None  # for a call that was cut off: what came of it,
    again: bool = False  # or that it is to run again


@app.post("/requests")
async def ask(question: Question, tenant: Tenant) -> JSONResponse:
    return respond(await gate(tenant, question).arun(whole_answer, question))


@app.post("/requests/stream")
async def ask_for_a_stream(question: Question, tenant: Tenant) -> StreamingResponse:
    async def chunks() -> AsyncIterator[str]:
        stream = gate(tenant, question).astream(answer, question)
        async for chunk in stream:
            yield chunk
        if stream.outcome.waiting:
            yield f"\nWaiting for approval: {stream.outcome.run.id}"
        elif stream.outcome.fell_back:  # the chunks came before the verdict, so take them back
            yield f"\nPlease disregard that. {''.join(stream.outcome.value)}"

    return StreamingResponse(chunks(), media_type="text/plain")


@app.get("/approvals")
def approvals(tenant: Tenant) -> list[Any]:
    return store.waiting(tenant=tenant)


@app.post("/approvals/{run_id}")
def decide(run_id: str, decision: Decision, tenant: Tenant) -> None:
    if run_id not in {call.run_id for call in store.waiting(tenant=tenant)}:
        raise HTTPException(404, "No call waits in that request.")
    if decision.approve:
        store.approve(run_id, by=decision.by, call=decision.call, result=decision.result, again=decision.again)
    else:
        store.reject(run_id, by=decision.by, call=decision.call)


@app.post("/requests/{run_id}/resume")
async def resume(run_id: str, question: Question, tenant: Tenant) -> JSONResponse:
    return respond(await gate(tenant, question).aresume(run_id, whole_answer, question))


@app.exception_handler(rolecall.RolecallError)
def refused(request: object, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 409)
