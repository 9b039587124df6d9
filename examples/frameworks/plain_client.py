"""OpenAI's client and a loop."""

import json

import shop
from openai import OpenAI

SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
FUNCTIONS = {function.__name__: function for function in (shop.get_order, shop.refund)}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": function.__doc__, "parameters": SCHEMA}}
    for name, function in FUNCTIONS.items()
]
client = OpenAI(max_retries=0)


def answer(question, session):
    messages = [{"role": "system", "content": shop.INSTRUCTIONS}, {"role": "user", "content": question}]
    for _ in range(8):
        reply = client.chat.completions.create(model=session.models["main"], messages=messages, tools=TOOLS)
        messages.append(said := reply.choices[0].message)
        if not said.tool_calls:
            return said.content
        for call in said.tool_calls:
            result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError("the model never stopped calling tools")
