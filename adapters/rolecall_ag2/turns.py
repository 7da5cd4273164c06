"""An agent's turn: it asks its model, executes what another agent has asked for, or lets a person answer."""

from functools import partial
from typing import Any

from autogen import GroupChatManager

from rolecall._internal import kit
from rolecall._internal.kit import Call, Original, Scope
from rolecall.run import Approval, Message, Stop
from rolecall_ag2 import team_map
from rolecall_ag2.chats import Chat, as_message, hold, text_of
from rolecall_ag2.team_map import role_of


def _calls_in(message: dict[str, Any]) -> list[Call]:
    calls: list[Any] = [*(message.get("tool_calls") or ()), {"function": message.get("function_call")}]
    asked = ((each["function"], each.get("id") or "") for each in calls if each.get("function"))
    return [Call(function.get("name", ""), function.get("arguments"), call_id) for function, call_id in asked]


class Turn(kit.TurnSpan):
    def __init__(self, outer: Scope, agent: Any, messages: list[Any], sender: Any, chat: Chat | None) -> None:
        handoffs = team_map.handoff_tools(agent, chat.agents if chat else ())
        caller = kit.Caller(role_of(agent), handoff_tools={role: tool for tool, role in handoffs.items() if role})
        super().__init__(outer, "ag2", agent, caller, prompt="\n".join(map(text_of, messages)), shares_run=True)
        self.agent, self.chat = agent, chat or self.scope.memory(Chat)
        self.received = as_message(messages[-1]) if messages else {}
        self.waiting, self.chat.calls = self.chat.calls, []
        self.typed: str | None = None  # by a person, who was asked in the agent's place
        self.handoffs: list[Message] = []
        self.has_run_code = False
        self._recipient = role_of(sender) if sender and not hasattr(sender, "groupchat") else self.asker or "team"
        self._replies_left = agent.max_consecutive_auto_reply(sender) - agent._consecutive_auto_reply_counter[sender]
        if chat is None:
            self._begin_alone()
        self.scope = self.scope.child(self, kit.TeamCalls(lambda: self.waiting))

    @staticmethod
    def of(scope: Scope) -> "Turn | None":
        """None inside a tool, and between the turns of a nested chat."""
        return scope.context(Turn) if scope.speaker else None

    def _begin_alone(self) -> None:
        task = text_of(self.received)
        if team_map.is_role(self.agent):
            self.declare(lambda: team_map.of_agent(self.agent), task)
        is_passed_on = any(task == text for _, text in self.chat.said[-1:])
        if task and not is_passed_on and self.received.get("role", "user") == "user":
            self.record_if_outermost(Message(sender="user", recipient="team", content=task))

    def note_decision(self, role: str, tool: str, call_id: str | None) -> None:
        """A person who is shown a call lets it run by pressing Enter. Any text turns it down."""
        if self.typed is not None:
            decision: Any = "rejected" if self.typed else "approved"
            self.scope.record(Approval(decision=decision, role=role, tool=tool, call_id=call_id, by="user"))

    def respond(self, reply: Any) -> None:
        chat, message = self.chat, as_message(reply)
        is_result = message.get("role") in ("tool", "function")
        if not self.scope.halted:
            self._settle_calls(text_of(message), is_answered=is_result or bool(self.typed))
        if reply is None:
            chat.declined = self._why_declined()
            self.finish(chat.declined)
            return
        chat.replies, chat.declined = chat.replies + 1, None
        chat.latest = {"role": "user", "name": self.agent.name} | message
        functions, schemas = team_map.functions_of(chat.agents), team_map.offered_tools(self.agent)
        for call in (each for each in _calls_in(message) if chat.carries_out(self.agent, each.tool)):
            behind, schema = [functions.get(call.tool)], partial(schemas.get, call.tool)
            chat.calls.append(kit.team_call(self.scope, call, behind, schema))
        text, author, said = text_of(message), "user" if self.typed else self.scope.role, None
        if self.handoffs:
            *passed_over, said = self.handoffs  # the framework takes the last
            for other in dict.fromkeys(each.recipient for each in passed_over if each.recipient != said.recipient):
                self.scope.record(kit.dropped_handoff(said.sender, other or ""))
        if is_result or self.has_run_code:  # that is part of the work of whoever asked for it
            author = chat.said[-1][0] if chat.said else author
        elif not _calls_in(message) and (text or team_map.is_role(self.agent)):  # an idle proxy sends empty messages
            said = Message(sender=author, recipient=self._recipient, content=text)
        chat.said.append((author, text))
        self.finish(Stop(reason="completed", by=author), last=said)

    def _settle_calls(self, told: str, is_answered: bool) -> None:
        for call in (each for each in self.waiting if each.executed_in is None):
            if is_answered:
                self.note_decision(call.scope.role, call.tool, call.id)
                kit.ToolSpan(self.scope, call.tool, call.arguments, asked=call).deny(told)
            else:
                self.scope.record(kit.dropped_call(call.scope.role, call.tool))

    def _why_declined(self) -> Stop:
        if self._replies_left <= 0 and self.agent.human_input_mode != "ALWAYS":
            return Stop(reason="max_turns", detail="max_consecutive_auto_reply")
        return Stop(reason="completed", by="user" if self.typed else None)


async def generate_reply(
    outer: Scope, original: Original, agent: Any, messages: Any = None, sender: Any = None, *args: Any, **kwargs: Any
) -> Any:
    if outer.framework_internal or (outer.speaker is agent and outer.is_in_team):
        return await original()
    messages = agent.chat_messages.get(sender, []) if messages is None else messages
    chat, latest = outer.context(Chat), messages[-1] if messages else None
    if chat and not (outer.speaker is None and outer.in_tool is None and agent in chat.agents):
        chat = None  # the app's own code asks it, from inside another agent's turn
    if chat:
        chat.open(latest)
    if isinstance(agent, GroupChatManager):
        is_held = chat and chat.manager is agent
        return await (original() if is_held else hold(outer, original, sender, agent, latest, None))
    async with Turn(outer, agent, messages, sender, chat) as turn:
        reply = await original(turn.scope)
        turn.respond(reply)
        return reply


async def ask_model(scope: Scope, original: Original, agent: Any, *args: Any, **kwargs: Any) -> Any:
    """Only the calls in this reply go on to the chat. Those in a loop of the app's own do not."""
    if (turn := Turn.of(scope)) and turn.agent is agent:
        scope = scope.child(team_runs=lambda tool, offer: turn.chat.carries_out(agent, tool))
    reply = await original(scope)
    kit.count_model_call(scope)
    return reply


async def ask_person(scope: Scope, original: Original, agent: Any, *args: Any, **kwargs: Any) -> Any:
    """The turn records what is typed, since an app may get it from elsewhere than `input()`."""
    turn, inside = Turn.of(scope), scope.child(caller=kit.Caller("user"))
    if turn and (turn.waiting or team_map.nested_agents(agent)):  # these run only if the person presses Enter
        inside = inside.child(kit.Review(is_approval=False))
    typed = await original(inside)
    if turn:
        turn.typed = kit.as_text(typed or "")
    return typed
