"""A pydantic-ai agent, which giteval runs as it is."""

import shop
from pydantic_ai import Agent

agent = Agent("openai:gpt-5.4-mini", instructions=shop.INSTRUCTIONS, tools=[shop.get_order, shop.refund])
