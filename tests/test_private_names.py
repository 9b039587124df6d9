"""Each private or undocumented name of a dependency that giteval uses. A test fails when its dependency changes it."""

import importlib.util
import inspect
import multiprocessing
import os
import subprocess
from datetime import datetime
from functools import partialmethod
from html.parser import HTMLParser
from types import SimpleNamespace

import git
import httpx
import httpx2
import jinja2
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langgraph.cache.base import BaseCache
from langgraph.cache.memory import InMemoryCache
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy
from xdist.workermanage import WorkerController

from giteval.execution.agents.graph.hooks import awaitable_nodes
from giteval.reports.site.templating import QuickEnvironment
from giteval.runtime.background import on_loop
from giteval.runtime.llm import bookkeeping
from giteval.runtime.llm.client import Endpoint, complete, load_litellm
from giteval.runtime.llm.prices import model_entry
from giteval.runtime.usercode.footprint import Footprint, watched
from giteval.suites.documents.html_text import HtmlText
from giteval.suites.env_file import read_variables
from support.server import chat, error

QUESTION = [{"role": "user", "content": "q"}]


def arguments_for(server):
    return Endpoint("openai/gpt-4o-mini", f"{server.url}/v1").arguments() | {"messages": QUESTION}


def test_litellm_keeps_the_cost_and_the_headers_in_hidden_params(server):
    server.script = lambda request: chat("a", model="gpt-4o-mini")
    response = on_loop(load_litellm().acompletion(**arguments_for(server))).result()
    assert response._hidden_params["response_cost"] > 0
    assert "llm_provider-content-type" in response._hidden_params["additional_headers"]


def test_litellm_uses_the_log_that_it_is_given(server, monkeypatch):
    litellm = load_litellm()
    monkeypatch.setattr(bookkeeping, "has_listeners", lambda litellm: False)
    arguments = bookkeeping.with_less_bookkeeping(litellm, arguments_for(server))
    log = arguments["litellm_logging_obj"]
    assert callable(type(log).response_cost_calculator)
    log.response_cost_calculator = lambda result, **details: 7.0
    server.script = lambda request: chat("a")
    assert on_loop(litellm.acompletion(**arguments)).result()._hidden_params["response_cost"] == 7


def test_litellm_can_put_off_the_logging_of_a_call():
    utils = load_litellm().utils
    log, _ = utils.function_setup("acompletion", utils.Rules(), datetime.now(), model="m", litellm_call_id="1")
    assert log.defer_async_logging is False


def test_litellm_moves_async_callbacks_to_a_list_of_their_own(monkeypatch):
    async def callback(*arguments): ...

    litellm = load_litellm()
    monkeypatch.setattr(litellm, "_async_success_callback", [])
    litellm.logging_callback_manager.add_litellm_success_callback(callback)
    assert litellm._async_success_callback == [callback]


def test_litellm_ships_its_price_list_as_a_file():
    assert model_entry("gpt-4o-mini")["input_cost_per_token"] > 0


def test_litellm_keeps_the_headers_of_an_error(server):
    server.script = lambda request: error(429)
    failure = on_loop(complete(Endpoint("openai/m", f"{server.url}/v1"), QUESTION, {}, 60)).exception()
    assert "content-type" in failure.litellm_response_headers


def test_the_caches_of_litellm_and_langgraph_look_up_by_these_methods():
    assert vars(load_litellm().caching.caching.Cache).keys() >= {"get_cache", "async_get_cache"}
    assert BaseCache.__abstractmethods__ >= {"get", "aget"}


def test_langgraphs_store_holds_all_that_is_put_in_two_attributes():
    store = InMemoryStore(index={"dims": 1, "embed": lambda texts: [[1.0] for _ in texts]})
    store.put(("notes",), "a", {"text": "a"})
    assert list(store._data["notes",]) == list(store._vectors["notes",]) == ["a"]
    store._data.clear()
    assert store.search(("notes",)) == []


def graph_of(node, **options):
    return StateGraph(MessagesState).add_node("only", node, **options).add_edge(START, "only")


def test_langgraph_takes_its_cache_from_the_configuration():
    calls = []
    inner = graph_of(lambda state: calls.append(1) or {}, cache_policy=CachePolicy(key_func=lambda state: "same"))
    outer = graph_of(inner.compile(cache=InMemoryCache())).compile()
    for configurable in ({"__pregel_cache": None}, {}, {}):
        outer.invoke({"messages": []}, {"configurable": configurable})
    # The first call wrote nothing, so only the third was answered from the cache.
    assert len(calls) == 2


def test_a_compiled_graph_shows_its_state_and_can_be_copied_with_other_nodes():
    graph = graph_of(lambda state: {"messages": ["old"]}).compile()
    other = graph_of(lambda state: {"messages": ["new"]}).compile()
    assert list(graph.builder.channels) == ["messages"]
    nodes = graph.nodes | {"only": graph.nodes["only"].copy({"bound": other.nodes["only"].bound})}
    assert graph.copy({"nodes": nodes}).invoke({"messages": []})["messages"][0].content == "new"


def test_langgraph_tags_each_step():
    tags = []
    graph = graph_of(lambda state: {}).compile()

    async def listen():
        async for event in graph.astream_events({"messages": []}):
            tags.extend(event["tags"] if event["name"] == "only" else [])

    on_loop(listen()).result()
    assert "graph:step:1" in tags


@pytest.mark.parametrize(("hook", "node"), [("wrap_model_call", "model"), ("wrap_tool_call", "tools")])
def test_langchain_keeps_middleware_in_the_closures_of_its_nodes(hook, node):
    def search():
        """Searches."""

    middleware = type("Plain", (AgentMiddleware,), {hook: lambda self, request, handler: handler(request)})
    graph = create_agent(GenericFakeChatModel(messages=iter([])), [search], middleware=[middleware()])
    assert awaitable_nodes(graph)[node].bound.afunc is not graph.nodes[node].bound.afunc


def test_httpx_keeps_a_requests_body_unless_it_is_streamed():
    for library in (httpx, httpx2):
        assert library.Request("POST", "/", content=b"a")._content == b"a"
        assert not hasattr(library.Request("POST", "/", content=iter([b"a"])), "_content")
        with library.Client(transport=(transport := library.MockTransport(None)), trust_env=False) as client:
            assert client._transport_for_url(library.URL("http://127.0.0.1")) is transport


def test_aiohttp_sends_by_one_method_and_keeps_what_has_come(server, monkeypatch):
    import aiohttp

    seen = []
    for owner, name in ((aiohttp.ClientSession, "_request"), (aiohttp.ClientSession, "_build_url")):
        monkeypatch.setattr(owner, name, partialmethod(noting, seen, name, getattr(owner, name)))

    async def post():
        async with aiohttp.ClientSession() as session, session.post(server.url) as response:
            await response.content.wait_eof()
            return b"".join(response.content._buffer), await response.read()

    buffered, read = on_loop(post()).result()
    assert (seen[:2], buffered) == (["_request", "_build_url"], read)
    assert "await self._wait(" in inspect.getsource(aiohttp.StreamReader.readany)


def noting(self, seen, name, method, *arguments, **named):
    seen.append(name)
    return method(self, *arguments, **named)


def test_gitpython_gives_the_process_that_it_started():
    started = git.Git().execute(["git", "--version"], as_process=True)
    assert isinstance(started.proc, subprocess.Popen)
    assert started.proc.communicate()[0].startswith(b"git version")


def test_dotenv_parses_line_by_line(tmp_path):
    (tmp_path / ".env").write_text("A=1\nB=${A}${C}\n")
    assert read_variables(tmp_path / ".env", {"C": "2"}) == {"A": "1", "B": "12"}


def test_xdist_tells_a_worker_the_command_line():
    manager = SimpleNamespace(specs=[], testrunuid="")
    config = SimpleNamespace(pluginmanager=SimpleNamespace(register=id), option=SimpleNamespace(debug=False))
    assert "mainargv" in WorkerController(manager, SimpleNamespace(id="gw0"), config, None).workerinput


def test_deberta_projects_one_table_of_positions_in_each_layer():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    config = transformers.DebertaV2Config(vocab_size=8, relative_attention=True, **sizes)
    encoder = transformers.DebertaV2ForSequenceClassification(config).deberta.encoder
    attention = encoder.layer[0].attention.self
    table = encoder.get_rel_embedding()
    assert attention.query_proj(table).shape == attention.key_proj(table).shape == table.shape


def test_pythons_html_parser_has_the_hooks_that_html_text_uses():
    assert hasattr(HTMLParser, "parse_marked_section")
    assert HtmlText.of('<![odd]><h1>Title<a href="#">#</a></h1>').headings[0].title == "Title"


def test_python_lists_folders_for_an_import_from_the_modules_that_a_footprint_ignores(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    with watched(footprint := Footprint(), this_thread=True):
        assert importlib.util.find_spec("no_such_module") is None
        assert footprint.listed == set()
        os.listdir(tmp_path)
    assert str(tmp_path) in footprint.listed


def test_multiprocessing_spawns_from_the_module_that_a_footprint_knows():
    child = multiprocessing.get_context("spawn").Process()
    with watched(footprint := Footprint(), this_thread=True):
        child.start()
    child.kill()
    child.join()
    assert footprint.blind_spots == {"started another process"}


def test_jinja_hands_a_call_the_variables_of_its_loop_and_block_under_these_names():
    template = "{% block b %}{{ f() }}{% for n in [1] %}{{ f() }}{% endfor %}{% endblock %}"
    given = []

    class Noting(jinja2.runtime.Context):
        def call(self, function, /, **named):
            given.extend(named)

    environment = jinja2.Environment()
    environment.context_class = Noting
    environment.from_string(template).render(f=None)
    assert set(given) == {"_block_vars", "_loop_vars"}
    assert QuickEnvironment().from_string(template).render(f=lambda: "x") == "xx"


def test_jinjas_generated_code_escapes_through_a_name_that_can_be_replaced(monkeypatch):
    environment = QuickEnvironment(autoescape=True)
    assert environment.from_string("{{ text }}").render(text="<b>") == "&lt;b&gt;"
    monkeypatch.setattr(environment, "escaped", str.upper)
    assert environment.from_string("{{ text }}").render(text="ours") == "OURS"
