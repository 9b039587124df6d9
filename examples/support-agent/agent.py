"""A support agent that refunds an order once a person approves. Rules stand in for its LLM, so it needs no key."""

import json
import time
from dataclasses import dataclass
from uuid import uuid4

import httpx
from langchain_core.messages import AIMessage, convert_to_messages, convert_to_openai_messages
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt


@dataclass
class Caller:
    customer: str


def database(config: RunnableConfig):
    return config["configurable"]["session"].world.database


@tool
def list_orders(customer: str, config: RunnableConfig) -> str:
    """Gives the ids of a customer's orders, the latest first."""
    rows = database(config).execute("SELECT id FROM orders WHERE customer = ? ORDER BY placed DESC", [customer])
    return json.dumps([order_id for (order_id,) in rows])


@tool
def refund(order_id: str, config: RunnableConfig) -> str:
    """Refunds an order."""
    database(config).execute("UPDATE orders SET status = 'refunded' WHERE id = ?", [order_id])
    return "refunded"


def calling(name: str, text: str = "", **args: str) -> dict:
    call = {"id": str(uuid4()), "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
    return {"content": text, "tool_calls": [call]}


def stand_in(request: httpx.Request) -> httpx.Response:
    """Answers as a model's server would, by rules."""
    system, *_, last = json.loads(request.content)["messages"]
    if last.get("name") == "refund":
        reply = {"content": "Refunded! The money for your latest order is on its way."}
    elif last.get("name") == "list_orders":
        reply = calling("refund", "I am asking a colleague to approve it.", order_id=json.loads(last["content"])[0])
    elif "refund" in last["content"].lower():
        reply = calling("list_orders", customer=system["content"].split()[-1])
    else:
        reply = {"content": "I am sorry to hear that. Would you like a refund?"}
    time.sleep(0.05)
    usage = {"prompt_tokens": len(request.content) // 4, "completion_tokens": 20}
    return httpx.Response(200, json={"choices": [{"message": {"role": "assistant", **reply}}], "usage": usage})


model = httpx.Client(base_url="http://127.0.0.1/v1", transport=httpx.MockTransport(stand_in))


def think(state: MessagesState, runtime: Runtime[Caller]) -> dict:
    """Call a chat model here, with `bind_tools([list_orders, refund])`."""
    system = f"You refund orders.\nThe customer is {runtime.context.customer}"
    messages = convert_to_openai_messages([("system", system), *state["messages"]])
    reply = model.post("/chat/completions", json={"model": "rules", "messages": messages})
    return {"messages": convert_to_messages([reply.json()["choices"][0]["message"]])}


def approve(state: MessagesState) -> Command:
    [call] = state["messages"][-1].tool_calls
    if call["name"] != "refund" or interrupt({"refund": call["args"]["order_id"]}) == "approve":
        return Command(goto="tools")
    return Command(update={"messages": [AIMessage("I am sorry, the refund was not approved.")]})


builder = StateGraph(MessagesState, Caller).add_node(think).add_node("tools", ToolNode([list_orders, refund]))
builder.add_node(approve, destinations=("tools", "__end__")).add_edge(START, "think").add_edge("tools", "think")
graph = builder.add_conditional_edges("think", tools_condition, {"tools": "approve", "__end__": "__end__"}).compile()
