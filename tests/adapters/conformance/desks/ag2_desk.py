import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

from autogen import AssistantAgent, ConversableAgent, GroupChat, GroupChatManager, UserProxyAgent, register_function
from shop import TASK, TOOLS, server


def model(**more):
    return {"config_list": [{"model": "gpt-4.1-mini", **more}]}


def agent(name, **more):
    return AssistantAgent(name, "Help.", llm_config=model(**more))


def proxy(kind=UserProxyAgent, **more):
    return kind("proxy", **{"human_input_mode": "NEVER", "code_execution_config": False} | more)


def is_answer(message):
    return not (message.get("tool_calls") or message.get("tool_responses"))


def equip(clerk, executor, tools):
    for each in tools:
        register_function(each, caller=clerk, executor=executor, description=each.__doc__)


def team(clerk=None, executor=None, tools=None):
    """The clerk works until it answers, and then the auditor does."""
    executor, clerk, auditor = executor or proxy(), clerk or agent("clerk"), agent("auditor")
    equip(clerk, executor, TOOLS if tools is None else tools)

    def whose_turn(last, group):
        return clerk if last is executor else auditor if is_answer(group.messages[-1]) else executor

    group = GroupChat([executor, clerk, auditor], [], max_round=20, speaker_selection_method=whose_turn)
    return GroupChatManager(group, is_termination_msg=lambda message: message.get("name") == "auditor")


def start(manager, method="initiate_chat"):
    return getattr(manager.groupchat.agents[0], method)(manager, message=TASK)


def lazy_starts():
    yield lambda: start(team(), "a_initiate_chat")
    if hasattr(ConversableAgent, "run_iter"):
        yield lambda: iter(start(team(), "run_iter"))


def early_methods():
    manager = team()
    yield manager.groupchat.agents[0].a_initiate_chat, {"recipient": manager, "message": TASK}


def plain():
    manager = team()
    manager.groupchat.agents[0].initiate_chat(manager, message=TASK)


def asynchronous():
    asyncio.run(start(team(), "a_initiate_chat"))


def streamed():
    manager = team(agent("clerk", stream=True))
    list(start(manager, "run").events) if hasattr(manager, "sequential_run") else start(manager)


def branches():
    user, clerk = proxy(is_termination_msg=is_answer), agent("clerk")
    equip(clerk, user, TOOLS)
    chats = [{"chat_id": n, "recipient": each, "message": TASK} for n, each in enumerate([clerk, agent("auditor")])]
    asyncio.run(user.a_initiate_chats(chats))


def by_hand():
    user, clerk = proxy(), agent("clerk")

    def call_both(*args, **kwargs):
        for name, arguments in {"lookup": {"order": "A1"}, "refund": {"order": "A1", "amount": 40}}.items():
            user.execute_function({"name": name, "arguments": json.dumps(arguments)})
        return False, None

    clerk.register_reply([ConversableAgent, None], call_both)
    start(team(clerk, user))


def own_code(work):
    def reply(*args, **kwargs):
        with ThreadPoolExecutor(1) as pool:
            return True, pool.submit(asyncio.run, work()).result()

    clerk = ConversableAgent("clerk", human_input_mode="NEVER")
    clerk.register_reply([ConversableAgent, None], reply)
    start(team(clerk, tools=[]))


def mcp():
    from autogen.mcp import create_toolkit
    from mcp import ClientSession, StdioServerParameters
    from mcp.client.stdio import stdio_client

    async def main():
        async with stdio_client(StdioServerParameters(**server())) as streams, ClientSession(*streams) as session:
            await session.initialize()
            toolkit, clerk, executor = await create_toolkit(session, use_mcp_resources=False), agent("clerk"), proxy()
            toolkit.register_for_llm(clerk)
            toolkit.register_for_execution(executor)
            await start(team(clerk, executor, []), "a_initiate_chat")

    asyncio.run(main())


def middleware(plan=lambda name, arguments: [arguments]):
    class Executor(UserProxyAgent):
        def execute_function(self, call, **more):
            result = False, {"name": call["name"], "role": "function", "content": "Skipped."}
            for each in plan(call["name"], json.loads(call["arguments"])):
                result = super().execute_function(call | {"arguments": json.dumps(each)}, **more)
            return result

    start(team(executor=proxy(Executor)))


def interrupted():
    """The clerk asks a person, who is not there to approve its calls."""

    class Person(UserProxyAgent):
        def get_human_input(self, prompt, **more):
            self.human_input_mode = "NEVER"
            return "Refund it."

    executor = proxy(Person)
    executor.initiate_chat(team(executor=executor))


def alone(tools=TOOLS):
    user, clerk = proxy(is_termination_msg=is_answer), agent("clerk")
    equip(clerk, user, tools)
    user.initiate_chat(clerk, message=TASK, max_turns=10)


def inner_team():
    def helper(task: str) -> str:
        """Asks the helper."""
        return proxy().initiate_chat(agent("helper"), message=task, max_turns=1).summary

    start(team(tools=[helper]))


def handoffs():
    from autogen.agentchat import initiate_group_chat
    from autogen.agentchat.group import AgentTarget, OnCondition, StringLLMCondition
    from autogen.agentchat.group.patterns import DefaultPattern

    clerk, *others = agents = [agent(name) for name in ("clerk", "auditor", "legal")]
    for each in others:
        clerk.handoffs.add_llm_condition(OnCondition(target=AgentTarget(each), condition=StringLLMCondition("If due.")))
    initiate_group_chat(DefaultPattern(clerk, agents), TASK)


def tool(function):
    from autogen.tools import Tool

    return Tool(func_or_tool=function)


async def call_tool(made, **given):
    return made(**given)


def tool_with(method, owner):
    """A tool whose function is that method of the owner."""
    from autogen.tools import Tool

    made = object.__new__(Tool)
    made._func = method.__get__(owner)
    return made
