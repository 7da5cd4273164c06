from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

import rolecall


def agent(role, react=False, **more):
    llm = LLM(model="gpt-4.1-mini")
    if react:
        object.__setattr__(llm, "supports_function_calling", lambda: False)
    return Agent(role=role, goal="Help.", backstory="Careful.", llm=llm, **more)


def task(worker, description="Work.", **more):
    return Task(description=description, expected_output="A line.", agent=worker, **more)


def solo(role="Writer", worker=None, description="Work.", **more):
    worker = worker or agent(role)
    return Crew(agents=[worker], tasks=[task(worker, description, **more)])


def searcher(ran):
    @tool
    def search(q: str) -> str:
        """Search."""
        ran.append(q)
        if q == "boom":
            raise ValueError("index is down")
        return f"found {q}"

    return search


def play(start, replies, contract=None, **script):
    with rolecall.capture(script={"replies": replies, **script}, contract=contract) as recorder:
        start()
    return recorder.run
