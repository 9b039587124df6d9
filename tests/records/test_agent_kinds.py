from giteval.execution.agents import registry
from giteval.records.agent_kinds import AGENT_KINDS, AgentKind
from giteval.records.definitions import Agent
from giteval.suites.schema import AgentSpec


def test_each_kind_has_its_keys_in_the_suite_file_and_a_way_to_be_called():
    for name, kind in AGENT_KINDS.items():
        assert {name, *kind.own_keys} <= AgentSpec.model_fields.keys()
        assert (name in registry._ADAPTERS) != kind.is_recorded


def test_a_kind_from_a_later_release_can_do_nothing():
    assert Agent(type="later", settings={}).traits == AgentKind()
