import ast
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from giteval.judging.llm.questions import fields_read
from giteval.judging.metrics.grader import built_in_reads
from giteval.records import identity
from giteval.records.definitions import Case, Criterion, Suite
from giteval.records.encoding.formats import as_stored
from giteval.records.metrics import METRICS
from giteval.records.runs import Context, Usage
from giteval.records.settings import Policy
from support.project import ROOT

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e30, 1e30) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
)


@pytest.mark.parametrize("kind", [Case, Criterion, Policy])
def test_every_field_has_a_decision(kind):
    assert identity.BEARINGS[kind].keys() == kind.model_fields.keys(), "say in BEARINGS what a change of it means"


@given(VALUES)
def test_a_value_has_the_same_key_in_memory_and_read_back(value):
    criterion = Criterion(id="c", check="python", value=value)
    assert identity.topic_key(as_stored(criterion)) == identity.topic_key(criterion)


def test_defaults_that_come_back_as_floats_are_the_same():
    suite = Suite(name="s", cases=[])
    assert identity.key(as_stored(suite)) == identity.key(suite)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ({"value": {"a": 1, "b": 2}}, {"value": {"b": 2, "a": 1.0}}, True),
        ({}, {"min": 0.55}, True),
        ({}, {"min": 0.6}, False),
        ({"value": {"a": 1}}, {"value": {"a": True}}, False),
        ({"value": [1, 2]}, {"value": [2, 1]}, False),
    ],
)
def test_criteria_are_the_same_by_meaning(first, second, same):
    keys = {identity.topic_key(Criterion(id="c", check="x", **fields)) for fields in (first, second)}
    assert (len(keys) == 1) == same


def test_stored_digests_keep_the_nulls_that_they_were_made_with():
    assert identity.plain([Context(text="t")]) == [{"text": "t", "source": None, "block": None}]
    assert identity.plain(Usage(total_tokens=3)) == {"input_tokens": None, "output_tokens": None, "total_tokens": 3}


@pytest.mark.parametrize("metric", [metric for metric in METRICS.values() if metric.prompt], ids=lambda m: m.name)
def test_a_built_in_prompt_does_not_change_its_metrics_stored_digests(metric):
    source = (ROOT / f"templates/judge/v1/metrics/{metric.prompt}.j2").read_text(encoding="utf-8")
    assert set(fields_read(source)) <= set(built_in_reads(metric.name))


def test_no_two_classes_share_a_name():
    trees = [ast.parse(file.read_bytes()) for file in (ROOT / "src").rglob("*.py")]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
