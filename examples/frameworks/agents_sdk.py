"""An agent of the OpenAI Agents SDK, which giteval runs as it is."""

import shop
from agents import Agent, function_tool

tools = [function_tool(shop.get_order), function_tool(shop.refund)]
agent = Agent(name="support", model="gpt-5.4-mini", instructions=shop.INSTRUCTIONS, tools=tools)
