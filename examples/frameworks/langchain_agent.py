"""A LangChain agent inside a plain function. `langgraph: langchain_agent.py:graph` also traces its nodes."""

import shop
from langchain.agents import create_agent

graph = create_agent("openai:gpt-5.4-mini", [shop.get_order, shop.refund], system_prompt=shop.INSTRUCTIONS)


def answer(question):
    return graph.invoke({"messages": [("user", question)]})["messages"][-1].text
