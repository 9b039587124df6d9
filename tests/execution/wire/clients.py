"""An agent for each client, streamed or not. A test copies this file, and the question's name picks the client."""

import asyncio
import json
import os
import re
from urllib.request import urlopen

import anthropic
import boto3
import httpx
import openai
import requests
from google import genai

SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
NAMES = ("get_order", "refund")
CHAT_TOOLS = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in NAMES]
OPENAI, ANTHROPIC = openai.OpenAI(max_retries=0), anthropic.Anthropic(max_retries=0)
GEMINI = genai.Client()


def run(name):
    return f"RESULT of {name}"


def chat(question, stream):
    messages = [{"role": "user", "content": question}]
    while True:
        asked = {"model": "scripted", "messages": messages, "tools": CHAT_TOOLS}
        if stream:
            with OPENAI.chat.completions.stream(**asked) as events:
                message = events.get_final_completion().choices[0].message
        else:
            message = OPENAI.chat.completions.create(**asked).choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(include={"role", "content", "tool_calls"}))
        messages += [
            {"role": "tool", "tool_call_id": c.id, "content": run(c.function.name)} for c in message.tool_calls
        ]


async def responses(question, stream):
    items = [{"role": "user", "content": question}]
    tools = [{"type": "function", "name": name, "parameters": SCHEMA} for name in NAMES]
    async with openai.AsyncOpenAI(max_retries=0) as client:
        while True:
            reply = await client.responses.create(model="scripted", input=items, tools=tools, stream=stream)
            if stream:
                events = [event async for event in reply]
                if events[-1].type != "response.completed":
                    # The client raises nothing at an error event.
                    return "It is"
                reply = events[-1].response
            if not (calls := [item for item in reply.output if item.type == "function_call"]):
                return reply.output_text
            items += reply.output
            items += [{"type": "function_call_output", "call_id": c.call_id, "output": run(c.name)} for c in calls]


def messages(question, stream):
    said = [{"role": "user", "content": question}]
    asked = {"model": "scripted", "max_tokens": 99, "tools": [{"name": name, "input_schema": SCHEMA} for name in NAMES]}
    while True:
        if stream:
            with ANTHROPIC.messages.stream(messages=said, **asked) as events:
                reply = events.get_final_message()
        else:
            reply = ANTHROPIC.messages.create(messages=said, **asked)
        if not (calls := [block for block in reply.content if block.type == "tool_use"]):
            return "".join(block.text for block in reply.content)
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": run(c.name)} for c in calls]
        said += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def get_order(order: str) -> str:
    return run("get_order")


def refund(order: str) -> str:
    return run("refund")


def gemini(question, stream):
    asked = {"model": "scripted", "contents": question, "config": {"tools": [get_order, refund]}}
    replies = GEMINI.models.generate_content_stream(**asked) if stream else [GEMINI.models.generate_content(**asked)]
    return "".join(reply.text or "" for reply in replies if not reply.function_calls)


async def gemini_aiohttp(question, stream):
    asked = {"model": "scripted", "contents": question, "config": {"tools": [get_order, refund]}}
    async with genai.Client().aio as client:
        if not stream:
            return (await client.models.generate_content(**asked)).text
        replies = await client.models.generate_content_stream(**asked)
        return "".join([reply.text or "" async for reply in replies if not reply.function_calls])


def bedrock(question, stream):
    client = boto3.Session().client("bedrock-runtime")
    said = [{"role": "user", "content": [{"text": question}]}]
    tools = {"tools": [{"toolSpec": {"name": name, "inputSchema": {"json": SCHEMA}}} for name in NAMES]}
    while True:
        asked = {"modelId": "scripted", "messages": said, "toolConfig": tools}
        if stream:
            events = list(client.converse_stream(**asked)["stream"])
            deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
            block = {"text": "".join(delta.get("text", "") for delta in deltas)}
            for start in (event["contentBlockStart"]["start"] for event in events if "contentBlockStart" in event):
                args = json.loads("".join(delta["toolUse"]["input"] for delta in deltas))
                block = {"toolUse": start["toolUse"] | {"input": args}}
        else:
            [block] = client.converse(**asked)["output"]["message"]["content"]
        if not (use := block.get("toolUse")):
            return block["text"]
        result = {"toolResult": {"toolUseId": use["toolUseId"], "content": [{"text": run(use["name"])}]}}
        said += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]


def by_hand(post):
    def loop(question, stream):
        said = [{"role": "user", "content": question}]
        while True:
            body = {"model": "scripted", "messages": said, "tools": CHAT_TOOLS}
            reply = post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json=body)
            said.append(message := reply.json()["choices"][0]["message"])
            if not (calls := message.get("tool_calls")):
                return message["content"]
            said += [{"role": "tool", "tool_call_id": c["id"], "content": run(c["function"]["name"])} for c in calls]

    return loop


def post_by_urllib(url, json):
    with urlopen(url, httpx.Request("POST", url, json=json).content) as reply:
        return httpx.Response(reply.status, content=b"".join(reply))


def through_litellm(model, address):
    async def loop(question, stream):
        import litellm

        said = [{"role": "user", "content": question}]
        while True:
            reply = await litellm.acompletion(
                model, said, tools=CHAT_TOOLS, stream=stream, api_base=os.environ[address]
            )
            reply = litellm.stream_chunk_builder([chunk async for chunk in reply]) if stream else reply
            said.append(message := reply.choices[0].message)
            if not (calls := message.tool_calls):
                return message.content
            said += [{"role": "tool", "tool_call_id": c.id, "content": run(c.function.name)} for c in calls]

    return loop


CLIENTS = {
    **{client.__name__: client for client in (chat, responses, messages, gemini, gemini_aiohttp, bedrock)},
    "httpx": by_hand(httpx.post),
    "requests": by_hand(requests.post),
    "urllib": by_hand(post_by_urllib),
    "litellm_openai": through_litellm("openai/scripted", "OPENAI_BASE_URL"),
    "litellm_anthropic": through_litellm("anthropic/scripted", "ANTHROPIC_BASE_URL"),
    "litellm_gemini": through_litellm("gemini/scripted", "GOOGLE_GEMINI_BASE_URL"),
    "litellm_bedrock": through_litellm(
        "bedrock/converse/anthropic.claude-sonnet-4-5-20250929-v1:0", "AWS_ENDPOINT_URL"
    ),
}


async def answer(question):
    name, is_streamed = re.match(r"Q-(\w+)(-stream)?", question).groups()
    client = CLIENTS[name]
    if asyncio.iscoroutinefunction(client):
        return await client(question, bool(is_streamed))
    return await asyncio.to_thread(client, question, bool(is_streamed))
