"""An agent's turn, as its events show it: its answer, its handoff, and the calls that reached no tool."""

from asyncio import CancelledError
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from google.adk.agents import LlmAgent

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope
from rolecall.run import Message
from rolecall_adk import team_map
from rolecall_adk.runs import Branches, Events, Invocation, text_of


class _Caller(kit.Caller):
    targets: dict[str, str]  # role -> the agent to transfer to, to reach it

    def adapt(self, reply: kit.Reply, request: kit.Request, role_names: kit.RoleNames) -> list[kit.Reply]:
        if reply.handoff is None:
            return [reply]
        peer = self.peer(reply.handoff, role_names)
        call = kit.Call("transfer_to_agent", {"agent_name": self.targets.get(peer, peer)})
        return [replace(reply, calls=(*reply.calls, call), handoff=None)]


@dataclass
class Asked:
    """A model's call on its way through the app's callbacks."""

    request: kit.ToolRequest
    open_call: kit.OpenCall  # for a callback that enters the tool's function itself
    server_name: str | None
    is_valid: bool = True


class Turn(kit.TurnSpan):
    def __init__(self, outer: Scope, agent: Any, task: str | None) -> None:
        caller = _Caller(agent.name, output_type=getattr(agent, "output_schema", None))
        caller.targets = team_map.transfer_targets(agent)
        caller.peers = list(caller.targets)
        super().__init__(outer, "adk", agent, caller, prompt=task)
        self.asked: dict[str, Asked] = {}  # by id, until the call has its response
        self.transfers: list[str] = []
        self.outer, self.agent, self.text = outer, agent, ""  # the text is that of its latest reply
        self.owes_answer = self.has_handed_off = self.has_left_loop = False
        self.scope = self.scope.child(self, kit.TeamCalls(lambda: [each.open_call for each in self.asked.values()]))

    def _end(self, error: BaseException | None) -> None:
        __tracebackhide__ = True
        branches = self.outer.context(Branches)
        if isinstance(error, CancelledError) and branches and branches.has_escalated:
            self._attempt = None  # it has not failed: its `ParallelAgent` records it as cancelled
        super()._end(error)

    @property
    def awaits_results(self) -> bool:
        return self.scope.caller.last_called not in ((), ("set_model_response",))

    async def take(self, event: Any) -> bool:
        """Whether the event looks like its answer."""
        calls, responses, actions = event.get_function_calls(), event.get_function_responses(), event.actions
        results = [kit.as_text(call.args) for call in calls if call.name == "finish_task"]
        self.text = "".join(results) or text_of(event.content) or self.text
        self.has_left_loop |= bool(actions.escalate)
        waiting = {*actions.requested_tool_confirmations, *actions.requested_auth_configs}
        for response in responses:
            asked = self.asked.pop(response.id, None)
            if asked and not (response.id in waiting or asked.open_call.executed_in):
                accepts = None if asked.is_valid else lambda: False
                await kit.note_unexecuted(self.scope, asked.request, response.response, accepts, asked.server_name)
        if actions.transfer_to_agent:
            self._hand_off(actions.transfer_to_agent)
        elif event.long_running_tool_ids or waiting:
            self.owes_answer = False
        elif event.is_final_response() or any(each.name == "finish_task" for each in responses):
            self.text = self.text or "\n".join(kit.as_text(each.response) for each in responses)
            has_code = any(part.executable_code for part in getattr(event.content, "parts", None) or ())
            return bool(text_of(event.content) or event.error_code or responses) and not has_code
        return False

    def answer(self, error: str | None = None, fault: str | None = None) -> None:
        said = Message(sender=self.scope.role, recipient=self.asker or "team", content=self.text, fault=fault)
        if self.scope.caller.output_type:
            said.data = data if isinstance(data := kit.parse_arguments(self.text), dict | list) else None
        if error == "MODEL_RETURNED_NO_CONTENT" or not (error or fault or self.text):
            said.fault = None if self.has_left_loop else "empty"
        elif error and not self.scope.caller.answered:  # or else its model call has the fault
            said.fault = "failed"
        self._say(said)

    def _hand_off(self, target: str) -> None:
        """Of several transfers in one reply, ADK takes the last."""
        role, root, self.has_handed_off = self.scope.role, self.agent.root_agent, True
        for other in dict.fromkeys(each for each in self.transfers if each != target):
            self.scope.record(kit.dropped_handoff(role, team_map.role_behind(root, other)))
        said = kit.handoff(role, target, self.text)
        said.recipient = team_map.role_behind(root, target)
        self._say(said if root.find_agent(target) else kit.dropped_handoff(role, target))

    def _say(self, message: Message) -> None:
        if self.owes_answer:
            kit.count_model_call(self.scope)
        self.owes_answer, self.text = False, ""
        self.reply(message)


async def run(outer: Scope, original: Original, agent: Any, parent_context: Any) -> Events:
    if (earlier := outer.context(Turn)) and earlier.has_handed_off:  # ADK runs the next agent inside the last
        outer = earlier.outer
    if (invocation := outer.context(Invocation)) is None:
        raise kit.refuse_unseen_start(outer, f"the agent {agent.name} has no Runner, or")
    is_streamed = bool(parent_context.run_config and parent_context.run_config.streaming_mode.value)
    is_role = not isinstance(agent, team_map.CONTAINERS)
    turn = Turn(outer, agent, text_of(parent_context.user_content) if is_role else None)
    async with turn, aclosing(original.stream(turn.scope if is_role else outer)) as events:
        async for event in events:
            # An agent passes on the events of those that it runs, and may sign its own as it likes.
            if not (event.partial or event.id in invocation.taken or turn.has_handed_off):
                invocation.taken.add(event.id)
                is_answer = await turn.take(event)
                # In a stream, the text before a call comes as an event of its own.
                if is_answer and not (is_streamed and turn.awaits_results and text_of(event.content)):
                    turn.answer(event.error_code)
                    invocation.is_over = team_map.speaks_last(agent, invocation.root)
                    if getattr(agent, "mode", None) == "task" and not event.get_function_responses():
                        invocation.reason, invocation.is_over = "needs_human", True  # it asks the user
            yield event
        if turn.asked:  # a long-running tool has given no response
            invocation.reason = "needs_human"
        elif turn.owes_answer:
            turn.answer(fault="unrouted" if turn.awaits_results else None)
        turn.reply(None)
    if branches := outer.context(Branches):
        branches.ended.add(agent.name)


async def ask_model(scope: Scope, original: Original, model: Any, llm_request: Any, *args: Any, **more: Any) -> Events:
    if isinstance(scope.speaker, LlmAgent) and (turn := scope.context(Turn)):
        names = {team_map.server_name(tool) or name: name for name, tool in llm_request.tools_dict.items()}
        turn.owes_answer, turn.text, scope.caller.offered_names = True, "", names.copy
        scope = scope.child(team_runs=kit.every_tool)
    async with aclosing(original.stream(scope)) as responses:
        async for response in responses:
            yield response
