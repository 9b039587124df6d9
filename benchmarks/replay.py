"""What replay saves a LangChain agent of 40 cases with 10 attempts each, against a loopback model of 500 ms."""

import json
import time

from benchmarks import peers
from benchmarks.common import GITEVAL, new_project, succeed
from tests.support.server import Server, chat

CASES, ATTEMPTS, USING_THE_TOOL, MODEL_SECONDS = 40, 10, 4, 0.5
AGENT = '''
import os
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

def get_order(order: str) -> str:
    """Says where an order is."""
    return f"{order} left on Monday."

def get_warranty(order: str) -> str:
    """Says how long an order is covered."""
    return f"{order} is covered for two years."

model = ChatOpenAI(model="scripted", base_url=os.environ["MODEL_URL"], api_key="unused")
SYSTEM = "Answer from the shop's handbook, and say so if it is silent.\\n" * 70 + "Be brief."
graph = create_agent(model, [get_order, get_warranty], system_prompt=SYSTEM)
'''
# Each with its limits, as shares of a live run's calls and time.
CHANGES = {
    "a refactoring": (("import os", "import os  # The address of the model."), 0, 0.15),
    "a change to a tool that 4 cases use": (("two years", "24 months"), 0.12, 0.25),
    "a change to the system prompt": (("Be brief.", "Be kind."), 1, 1.05),
}


def _reply(request):
    time.sleep(MODEL_SECONDS)
    last, serial = request.body["messages"][-1], time.perf_counter_ns()
    if last["role"] == "tool":
        return chat(f"{last['content']} (reply {serial:x})") | {"id": f"chatcmpl-{serial:x}"}
    tool, order = last["content"].split()
    call = {"id": f"call_{serial:x}", "type": "function"}
    call["function"] = {"name": tool, "arguments": json.dumps({"order": order})}
    return chat(None, "tool_calls", tool_calls=[call]) | {"id": f"chatcmpl-{serial:x}"}


def calls_and_seconds(scratch):
    """Of a live run, and then of a replay of it after each change."""
    tools = ["get_warranty"] * USING_THE_TOOL + ["get_order"] * (CASES - USING_THE_TOOL)
    cases = [{"id": f"c{n}", "input": f"{tool} A{n}", "expected": f"A{n}"} for n, tool in enumerate(tools)]
    suite = {"suite": "bench", "agent": {"langgraph": "agent.py:graph"}, "attempts": ATTEMPTS, "cases": cases}
    folder = new_project(scratch, suite | {"criteria": [{"check": "mentions"}]}, AGENT)
    with Server() as server:
        server.script = _reply

        def run(*options):
            server.requests.clear()
            seconds, _, _ = peers.measure([*GITEVAL, "run", "suite.yaml", *options], folder, MODEL_URL=server.url)
            return len(server.requests), seconds

        taken = [*run()]
        succeed(folder, "baseline", "set", "latest")
        for edit, _, _ in CHANGES.values():
            (folder / "agent.py").write_text(AGENT.replace(*edit), encoding="utf-8")
            taken += run("--replay", "baseline", "--gate")
    return taken
