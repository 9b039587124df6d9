"""One Chromium and one store for every test of the pages."""

import asyncio
import os
from contextlib import ExitStack

import pytest

from support.browser import chromium, chromium_path, watched_page
from support.isolation import copy_project, isolate, template_project
from support.reviewing import fill_queue
from support.rich import fill
from support.server import Server


@pytest.fixture(scope="session")
def chromium_and_loop(tmp_path_factory):
    if not chromium_path() and not os.environ.get("CI"):
        pytest.skip("needs Chromium on PATH")
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as monkeypatch:
            isolate(tmp_path_factory.mktemp("home"), monkeypatch)
            running = stack.enter_context(chromium())
        loop = asyncio.get_running_loop()
        yield running, loop
        asyncio._set_running_loop(loop)


@pytest.fixture(scope="module")
def shared_browser(chromium_and_loop):
    """Playwright leaves its loop marked as running, which would break `asyncio.run` in other modules."""
    running, loop = chromium_and_loop
    asyncio._set_running_loop(loop)
    yield running
    asyncio._set_running_loop(None)


@pytest.fixture
def browser(shared_browser):
    earlier = shared_browser.contexts
    yield shared_browser
    for context in shared_browser.contexts:
        if context not in earlier:
            context.close()


@pytest.fixture
def page(browser):
    faults = []
    yield watched_page(browser, faults)
    assert faults == []


@pytest.fixture(scope="session")
def rich_template(tmp_path_factory):
    with Server() as server:
        with template_project(tmp_path_factory) as template:
            fill(template, server)
        return template


@pytest.fixture
def rich(bare, rich_template):
    return copy_project(rich_template, bare)


@pytest.fixture(scope="session")
def queued_template(tmp_path_factory):
    with Server() as server, template_project(tmp_path_factory) as template:
        fill_queue(template, server)
    return template


@pytest.fixture
def queued(bare, queued_template):
    return copy_project(queued_template, bare)


@pytest.fixture
def tab(browser):
    """Refusals and a stopped server are logged as errors, and here they are meant."""
    faults = []
    yield watched_page(browser, faults, viewport={"width": 1280, "height": 720})
    assert [fault for fault in faults if "Failed to load resource" not in fault] == []
