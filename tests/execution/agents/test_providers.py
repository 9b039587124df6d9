"""Replies in the shapes that providers send, read through their real clients."""

import io
import json
import time
from urllib.error import HTTPError

import httpx
import pytest
from botocore.exceptions import ClientError

from giteval.judging.backends.embedding import EmbeddingBackend, NearestPhrases
from giteval.records.definitions import JudgeModel
from giteval.runtime.background import on_loop
from giteval.runtime.llm.client import Endpoint, complete, load_litellm
from giteval.runtime.llm.failures import classify
from giteval.runtime.llm.prices import model_table, price
from giteval.runtime.llm.waits import retry_after
from giteval.runtime.masking.secrets import Masker
from giteval.runtime.messages.chat import as_messages
from support.server import Reply, chat, error

EXPIRED = "API key expired. Please renew the API key."
BAD_MODEL = "The provided model identifier is invalid."
QUOTA = "You exceeded your current quota, please check your plan and billing details."
RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7.5s"}
SERIAL = {"concurrency": 1}
PRICED = "claude-sonnet-4-5"


def google(status, message, *details):
    return Reply({"error": {"code": status, "message": message, "details": details}}, status)


def blame(raised):
    infrastructure, failure = classify(raised)
    return "setup" if failure.setup else failure.retry_after or ("retry" if infrastructure else "agent")


@pytest.mark.parametrize(
    ("model", "reply", "expected"),
    [
        ("gemini/m", google(400, EXPIRED), "setup"),
        ("gemini/m", google(400, "GenerateContentRequest.model: unexpected model name format"), "setup"),
        ("openai/m", Reply([google(400, EXPIRED).body], 400), "setup"),
        ("openai/m", error(400, message=BAD_MODEL), "setup"),
        ("openai/m", error(400, message="acme/m is not a valid model ID"), "setup"),
        ("openai/m", error(400, message="The model `m` has been decommissioned"), "setup"),
        ("openai/m", error(500, message="Incorrect API key provided"), "setup"),
        ("openai/m", error(429, "insufficient_quota", QUOTA), "setup"),
        ("dashscope/m", error(429, "insufficient_quota", f"{QUOTA} See error-code#token-limit"), "retry"),
        ("gemini/m", google(429, QUOTA, RETRY_INFO), 7.5),
        ("openai/m", Reply([google(429, QUOTA, RETRY_INFO).body], 429), 7.5),
        ("openai/m", error(429, retry_after_ms=250, retry_after=1), 0.25),
        ("openai/m", error(429, message="Please try again in 1m2.5s."), 62.5),
        ("openai/m", error(400, "context_length_exceeded", "This model's maximum context length is 8"), "agent"),
        ("openai/m", error(400, message="Invalid model output: the tool was not found"), "agent"),
    ],
)
def test_a_providers_error_is_read_by_what_it_says(server, monkeypatch, model, reply, expected):
    monkeypatch.setenv("PROVIDER_KEY", "k")
    server.in_turn(reply)
    call = on_loop(complete(Endpoint(model, server.url, "PROVIDER_KEY"), as_messages("q"), {}, 30))
    assert blame(call.exception()) == expected


def boto(status, message):
    return ClientError({"Error": {"Message": message}, "ResponseMetadata": {"HTTPStatusCode": status}}, "Converse")


@pytest.mark.parametrize(
    ("raised", "expected"),
    [
        (boto(400, BAD_MODEL), "setup"),
        (boto(400, "Input is too long for requested model."), "agent"),
        (boto(429, "Too many tokens"), "retry"),
        (httpx.HTTPStatusError("400", request=None, response=httpx.Response(400, text=EXPIRED)), "setup"),
        (HTTPError("", 429, "", {}, io.BytesIO(json.dumps(RETRY_INFO).encode())), 7.5),
        (ValueError(EXPIRED), "agent"),
    ],
)
def test_other_clients_errors_are_read_too(raised, expected):
    assert blame(raised) == expected


def test_only_a_limit_that_is_used_up_sets_the_wait():
    limits = {"x-ratelimit-reset-requests": "6m0s", "x-ratelimit-remaining-requests": "9"}
    limits |= {"x-ratelimit-reset-tokens": "1.5s", "x-ratelimit-remaining-tokens": "0"}
    assert (retry_after(limits, "", 429), retry_after(limits, "", 500)) == (1.5, None)
    moment = json.dumps({"X-RateLimit-Reset": str(int(time.time() + 600) * 1000)})
    assert retry_after({}, moment, 429) == pytest.approx(600, abs=60)
    assert retry_after({}, "retry_delay {\n  seconds: 9\n}", 429) == 9


def agents(server):
    return {
        "model": {"model": "openai/scripted", "api_base": server.url},
        "http": {"http": {"url": server.url, "reply": {"answer": "choices.0.message.content"}}},
    }


@pytest.mark.parametrize("kind", ["model", "http"])
def test_a_key_that_expires_stops_the_run_and_is_not_the_agents_failure(project, server, kind):
    server.in_turn(chat("a"), error(400, message=EXPIRED))
    project.suite(attempts=5, agent=agents(server)[kind], policy=SERIAL)
    assert "set-up" in project.run(code=3)["stopped"]
    assert sorted(attempt["outcome"] for attempt in project.attempts()) == ["answered", "infrastructure"]


def test_a_service_that_echoes_the_question_names_no_fault_of_set_up(project, server):
    server.script = lambda request: Reply(request.body, 422)
    project.suite([{"id": "a", "input": f"Why '{EXPIRED}'?", "expected": "x"}], agent={"http": server.url})
    project.run()
    assert [attempt["outcome"] for attempt in project.attempts()] == ["agent_error"]


def test_a_rate_limit_on_all_the_first_calls_is_waited_out(project, server):
    server.in_turn(*[google(429, QUOTA, RETRY_INFO | {"retryDelay": "0.2s"})] * 5, chat("a"))
    cases = [{"id": name, "input": name, "expected": "a"} for name in "abcde"]
    project.suite(cases, agent=agents(server)["http"], policy={"concurrency": 5})
    assert project.run(code=0)["sealed"]


REFUSALS = [
    (chat(None, refusal="I cannot."), "I cannot.", "refusal"),
    (chat(None, "content_filter"), "", "content_filter"),
]


@pytest.mark.parametrize("kind", ["model", "http"])
@pytest.mark.parametrize(("reply", "answer", "cause"), REFUSALS)
def test_an_agents_refusal_is_its_answer(project, server, kind, reply, answer, cause):
    server.in_turn(reply)
    project.suite(agent=agents(server)[kind])
    project.run()
    [attempt] = project.attempts()
    assert (attempt["outcome"], attempt["answer"], attempt["metadata"]) == ("answered", answer, {"refusal": cause})


def test_a_graphs_refusal_is_its_answer_and_its_cached_tokens_cost_less(project):
    project.agent(f"""
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage
        from langgraph.graph import START, MessagesState, StateGraph
        usage = dict(input_tokens=100, output_tokens=0, total_tokens=100, input_token_details=dict(cache_read=80))
        about = dict(usage_metadata=usage, response_metadata=dict(model_name="{PRICED}"))
        reply = AIMessage("", additional_kwargs=dict(refusal="No."), **about)
        def ask(state):
            return dict(messages=[GenericFakeChatModel(messages=iter([reply])).invoke("q")])
        graph = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()
    """)
    project.suite(agent={"langgraph": "agent.py:graph"})
    assert any("refused" in notice for notice in project.run()["notices"])
    [attempt] = project.attempts()
    assert (attempt["answer"], attempt["metadata"]) == ("No.", {"refusal": "refusal"})
    assert attempt["cost"] == pytest.approx(20 * 3e-6 + 80 * 0.3e-6)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (REFUSALS[0][0], "refused to judge (refusal): I cannot."),
        (chat('{"score": 1, "reason": "x"}', "content_filter"), "refused to judge (content_filter)"),
        (error(400, message=BAD_MODEL), BAD_MODEL),
    ],
)
def test_a_judge_that_will_not_judge_leaves_it_pending_with_the_cause(project, server, reply, said):
    server.in_turn(reply)
    ran = project.recorded({"a": ["yes"]}, judge=server.judge(), criteria=[{"id": "good", "judge": "It is good."}])
    assert ran["exit"] == 3
    assert said in json.dumps(project.records("judgment"))


@pytest.mark.parametrize(
    ("model", "provider", "sent"),
    [(PRICED, "anthropic", 1000), ("gemini-2.5-pro", "gemini", 1000), ("gemini-2.5-pro", "gemini", 300_000)],
)
def test_prices_agree_with_litellms_own(model, provider, sent):
    usage = {"prompt_tokens": sent, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 800}}
    litellm = load_litellm()
    billed = litellm.cost_per_token(model, custom_llm_provider=provider, usage_object=litellm.Usage(**usage))
    assert price([model], provider, usage) == pytest.approx(sum(billed))


def test_a_price_in_tiers_follows_the_prompts_length():
    tier = model_table()["dashscope/qwen-flash"]["tiered_pricing"][1]
    usage = {"input_tokens": 300_000, "output_tokens": 0}
    assert price(["qwen-flash"], "dashscope", usage) == pytest.approx(300_000 * tier["input_cost_per_token"])
    assert price(["unlisted"], None, usage) is None


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "gen_ai.request.model": PRICED,
            "gen_ai.response.model": "unlisted",
            "gen_ai.usage.input_tokens": 1000,
            "gen_ai.usage.output_tokens": 10,
            "gen_ai.usage.cache_read.input_tokens": 700,
            "gen_ai.usage.cache_creation.input_tokens": 200,
        },
        {
            "openinference.span.kind": "LLM",
            "llm.model_name": PRICED,
            "llm.token_count.prompt": 1000,
            "llm.token_count.completion": 10,
            "llm.token_count.prompt_details.cache_read": 700,
            "llm.token_count.prompt_details.cache_write": 200,
        },
    ],
)
def test_a_call_in_spans_is_priced_as_billed_and_once(project, attributes):
    outer = {"name": "framework", "spanId": "1", "attributes": attributes}
    inner = {"name": "client", "spanId": "2", "parentSpanId": "1", "attributes": attributes}
    spend = project.recorded({"a": [{"answer": "yes", "spans": [outer, inner]}]})["spend"]
    assert spend["tokens"] == 1010
    assert spend["cost"] == pytest.approx(100 * 3e-6 + 700 * 0.3e-6 + 200 * 3.75e-6 + 10 * 15e-6)


@pytest.mark.parametrize(("limit", "sizes"), [(10, [10, 10, 1]), (5, [10, 5, 5, 5, 5, 1])])
def test_embeddings_are_asked_for_in_batches_that_the_provider_takes(server, limit, sizes):
    def embed(request):
        texts = request.body["input"]
        data = [{"object": "embedding", "index": i, "embedding": [1.0, float(text)]} for i, text in enumerate(texts)]
        body = {"object": "list", "model": "m", "data": data, "usage": {"prompt_tokens": 1, "total_tokens": 1}}
        return error(400, message="batch size is invalid") if len(texts) > limit else body

    server.script = embed
    model = JudgeModel(name="openai/m", api_base=server.url)
    backend = EmbeddingBackend(model, Masker())
    backend.prepare()
    call = on_loop(backend.ask(NearestPhrases.of(model, {"21": [str(n) for n in range(20)]}), 1)).result()
    assert [len(request.body["input"]) for request in server.requests] == sizes
    assert (json.loads(call.reply)["21"][0], call.requests) == ("19", len(sizes))
