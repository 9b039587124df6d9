"""A LangGraph agent that lets an LLM look orders up with a tool. Any litellm model will do."""

import os

from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langchain_litellm import ChatLiteLLM
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

SYSTEM_PROMPT = "You answer questions about orders. Look each order up; never guess."
ORDERS = {"A17": "shipped on Monday", "B02": "waiting for a part"}


@tool
def order_status(order_id: str) -> str:
    """Gives the status of an order."""
    return ORDERS.get(order_id, "no such order")


async def think(state: MessagesState, config) -> dict:
    settings = config["configurable"]
    # giteval replaces a call that fails for infrastructure, so the client makes one try.
    model = ChatLiteLLM(
        model=settings["models"]["reason"],
        api_base=os.environ.get("MODEL_API_BASE"),
        max_retries=0,
        **settings["params"],
    )
    reply = await model.bind_tools([order_status]).ainvoke([SystemMessage(SYSTEM_PROMPT), *state["messages"]])
    return {"messages": [reply]}


builder = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([order_status]))
builder.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
graph = builder.compile()
