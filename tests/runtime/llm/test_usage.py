import subprocess
import sys

import pytest

from giteval.runtime.llm.prices import price, provider_at
from giteval.runtime.llm.usage import read_tokens
from support import warm
from support.providers import question, serve_models

ANTHROPIC = {
    "input_tokens": 40,
    "output_tokens": 60,
    "cache_read_input_tokens": 9000,
    "cache_creation_input_tokens": 900,
}
LITELLM = {"prompt_tokens": 9940, "completion_tokens": 60, "cache_read_input_tokens": 9000}


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        (ANTHROPIC, (9940, 60, 10_000, 9000, 0)),
        (ANTHROPIC | {"total_tokens": 100}, (9940, 60, 10_000, 9000, 0)),
        ({"input_tokens": 900, "output_tokens": 60, "cache_read_input_tokens": 40}, (940, 60, 1000, 40, 0)),
        (ANTHROPIC | {"input_tokens": None}, (None, 60, 9960, 9000, 0)),
        (LITELLM, (9940, 60, 10_000, 9000, 0)),
        (
            {"inputTokens": 900, "outputTokens": 60, "cacheReadInputTokens": 40, "totalTokens": 1000},
            (940, 60, 1000, 40, 0),
        ),
        ({"promptTokenCount": 9, "candidatesTokenCount": 1, "thoughtsTokenCount": 5}, (9, 6, 15, 0, 5)),
        # xAI counts reasoning beside the completion.
        ({"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 15, "reasoning_tokens": 5}, (9, 6, 15, 0, 5)),
        ({"prompt_tokens": 9, "completion_tokens": 6, "total_tokens": 15, "reasoning_tokens": 5}, (9, 6, 15, 0, 5)),
        (
            {
                "input_tokens": 9,
                "output_tokens": 1,
                "iterations": [{"type": "compaction", "input_tokens": 90, "output_tokens": 5}],
            },
            (99, 6, 105, 0, 0),
        ),
        (7, (None, None, 7, 0, 0)),
    ],
)
def test_every_token_that_is_billed_is_counted(usage, counts):
    tokens = read_tokens(usage)
    assert (tokens.input, tokens.output, tokens.total, tokens.cached, tokens.reasoning) == counts


def test_cached_tokens_count_against_a_budget(project):
    ran = project.recorded(
        {"a": [{"answer": "yes", "usage": ANTHROPIC}] * 3}, policy={"max_tokens": 5000, "concurrency": 1}
    )
    assert (ran["exit"], ran["spend"]["tokens"]) == (3, 10_000)


@pytest.mark.parametrize("step", ["'model', 'm'", "'model', 'think', model='m'", "'model', 'main'", "'model', 'think'"])
def test_a_step_of_the_agents_own_is_priced(project, step):
    project.agent(f"def answer(q, session):\n    session.step({step}, usage={ANTHROPIC})\n    return q")
    prices = {"acme/m": {"input": 10, "output": 20, "cached": 1, "cache_write": 12}}
    project.suite(agent={"python": "agent.py:answer", "models": {"main": "acme/m"}}, prices=prices)
    assert project.run(code=0)["spend"]["cost"] == pytest.approx((400 + 1200 + 9000 + 10_800) / 1e6)


@pytest.mark.parametrize(
    ("host", "provider"),
    [
        ("api.openai.com", "openai"),
        ("shop.openai.azure.com", "azure"),
        ("dashscope-intl.aliyuncs.com", "dashscope"),
        ("api.together.xyz", "together_ai"),
        ("generativelanguage.googleapis.com", "gemini"),
        ("bedrock-runtime.us-east-1.amazonaws.com", "bedrock"),
        ("127.0.0.1", None),
    ],
)
def test_a_host_says_whose_prices_apply(host, provider):
    assert provider_at(host) == provider


def test_a_count_that_is_no_count_has_no_price():
    assert price(["gpt-4o-mini"], None, {"input_tokens": -1, "output_tokens": 1}) is None


def test_a_call_to_anthropic_looks_up_no_other_host(project, server, monkeypatch):
    serve_models(server, monkeypatch)
    project.suite([question("a", "")], agent={"model": "anthropic/claude-sonnet-4-5", "api_base": server.url})
    program = """
import sys
def only_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        print("looked up", arguments[0])
        raise OSError("refused by the test")
sys.addaudithook(only_loopback)
import giteval
giteval.run("suite.yaml")
"""
    done = subprocess.run([warm.python("litellm"), "-c", program], cwd=project.folder, capture_output=True, text=True)
    print(done.stderr, file=sys.stderr)
    assert (done.returncode, done.stdout, len(server.requests)) == (0, "", 1)
