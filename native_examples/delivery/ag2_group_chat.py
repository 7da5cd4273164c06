"""A delivery team in classic AutoGen: pyautogen 0.2 or AG2. It does not import Rolecall."""

from autogen import AssistantAgent, GroupChat, GroupChatManager, UserProxyAgent

JOBS = {
    "delivery_manager": "Assign the work. Once the plan, risks and tests are in, start with ACCEPTED and say why.",
    "delivery_planner": "Write a short plan with an owner and a rollback.",
    "risk_reviewer": "List the plan's risks. Write BLOCKER before any that must stop the release.",
    "test_planner": "List the tests that must pass before the release.",
}


def is_accepted(message: dict[str, str]) -> bool:
    return message.get("name") == "delivery_manager" and message["content"].startswith("ACCEPTED")


def main() -> None:
    model = {"config_list": [{"model": "gpt-4.1-mini"}]}
    agents = [AssistantAgent(name, job, llm_config=model) for name, job in JOBS.items()]
    chat = GroupChat(agents, messages=[], max_round=8, speaker_selection_method="round_robin")
    user = UserProxyAgent("user", human_input_mode="NEVER", code_execution_config=False)
    user.initiate_chat(GroupChatManager(chat, is_termination_msg=is_accepted), message="Ship CSV export.")
    print("accepted" if is_accepted(chat.messages[-1]) else "not accepted")


if __name__ == "__main__":
    main()
