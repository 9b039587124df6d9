from hypothesis import given
from hypothesis import strategies as st

from giteval.records.encoding.deltas import completed, to_store
from giteval.records.encoding.formats import as_stored, decode, encode
from giteval.records.judgments import CaseResult, Revision, Spend
from support.reviewing import ruling

HASHES = st.sampled_from([str(digit) * 64 for digit in range(4)])
SETS = st.sets(HASHES).map(sorted)
TABLES = st.dictionaries(HASHES, st.dictionaries(st.sampled_from("ab"), HASHES))
COUNTS = dict.fromkeys(("n", "k", "valid", "pending", "violations", "errors", "infra_failures", "unknown"), 0)
FIXED = {"run": "0" * 64, "suite": "0" * 64, "action": "review", "aggregation": 1, "author": "", "created_at": ""}


@st.composite
def revisions(draw):
    cases = [
        CaseResult(
            id=name,
            verdict="pass",
            passes=draw(st.integers(0, 1)),
            criteria={},
            attempts=draw(SETS.filter(len)),
            **COUNTS,
        )
        for name in draw(st.sampled_from(["ab", "ab", "ab", "b"]))
    ]
    changing = {"bindings": TABLES, "metric_bindings": TABLES, "reviews": SETS, "stopped": st.none() | st.just("x")}
    return Revision(cases=cases, spend=Spend(), **draw(st.fixed_dictionaries(changing)), **FIXED)


@given(st.lists(revisions(), min_size=2, max_size=4))
def test_a_chain_of_deltas_reads_back_as_the_whole_revisions(chain):
    whole, stored, parent = {}, {}, None
    for number, revision in enumerate(chain):
        name = f"{number:064x}"
        whole[name] = as_stored(revision.model_copy(update={"parent": parent}))
        stored[name] = decode(Revision, encode(to_store(whole[name], whole.get(parent))), "")
        parent = name
    read = completed(dict(reversed(stored.items())))
    assert {name: r.model_dump() for name, r in read.items()} == {name: r.model_dump() for name, r in whole.items()}


def test_a_review_of_a_large_run_stores_little(project):
    project.recorded({f"case-{number}": ["no"] * 200 for number in range(10)})
    project.json("baseline", "set", "latest")
    before = project.files()
    project.json(*ruling("latest", "case-3", "pass", criterion="ok"))
    assert sum(len(data) for path, data in project.files().items() if path not in before) < 20_000
    assert project.json("show")["passes"] == 1
