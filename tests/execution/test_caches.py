import pytest
from langchain_core.globals import set_llm_cache

from support.server import chat

LANGCHAIN = """
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_litellm import ChatLiteLLM

{before}
model = ChatLiteLLM(model="openai/scripted", api_base="{url}/v1", api_key="unused", {own})

def answer(question):
    return model.invoke(question).content
"""
LITELLM = """
import litellm

litellm.cache = litellm.Cache()

def answer(question):
    messages = [{{"role": "user", "content": question}}]
    reply = litellm.completion("openai/scripted", messages, api_base="{url}/v1", api_key="unused")
    return reply.choices[0].message.content
"""


@pytest.fixture
def caches_restored(judge_in_process):
    yield
    set_llm_cache(None)


@pytest.mark.parametrize(
    ("source", "before", "own"),
    [(LANGCHAIN, "set_llm_cache(InMemoryCache())", ""), (LANGCHAIN, "", "cache=InMemoryCache()"), (LITELLM, "", "")],
    ids=["langchain", "one model", "litellm"],
)
def test_every_attempt_reaches_the_model(project, server, caches_restored, source, before, own):
    server.in_turn(chat("a"), chat("wrong"))
    project.agent(source.format(url=server.url, before=before, own=own))
    project.suite(attempts=4, policy={"concurrency": 1})
    assert project.run()["cases"][0]["passes"] == 1
    assert len(server.requests) == 4


def test_a_cache_that_appears_during_an_attempt_is_said(project, caches_restored):
    project.agent("""
        def answer(question):
            from langchain_core.caches import InMemoryCache
            from langchain_core.globals import set_llm_cache

            set_llm_cache(type("LateCache", (InMemoryCache,), {})())
            return question
    """)
    project.suite()
    assert "could not make sure" in " ".join(project.run()["notices"])
