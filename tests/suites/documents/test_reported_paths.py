import pytest

AGENT = """
from langchain_core.documents import Document

def answer(path):
    chunks = [Document("Other", metadata={"source": "elsewhere/lease.pdf"})]
    chunks.append(Document("Rent", metadata={"source": path, "page": 1}))
    return {"answer": "Rent is due.", "contexts": chunks, "citations": [path + "#page-2"]}
"""


@pytest.fixture
def lease(project, pdf):
    project.write("docs/lease.pdf", pdf("Term", "Rent"))
    project.write("elsewhere/lease.pdf", pdf("Other"))
    project.agent(AGENT)
    return project


def test_any_path_to_the_same_file_is_that_file(lease):
    paths = {
        "own": "lease.pdf",
        "relative": "docs/lease.pdf",
        "absolute": str(lease.folder / "docs/lease.pdf"),
        "container": "/app/docs/lease.pdf",
        "other": "elsewhere/lease.pdf",
    }
    cases = [{"id": name, "input": path, "sources": ["lease.pdf#page-2"]} for name, path in paths.items()]
    criteria = [{"check": "cites"}, {"metric": "mrr", "min": 0.5}, {"metric": "source_grounded", "min": 1}]
    lease.suite(cases, collection="docs", criteria=criteria)
    result = lease.run(code=1)
    assert [case["id"] for case in result["cases"] if case["verdict"] != "pass"] == ["other"]
    assert {j["score"] for j in lease.records("judgment") if "rank" in j["reason"] and j["verdict"] == "pass"} == {0.5}
    [kept] = [attempt for attempt in lease.attempts() if attempt["case"] == "relative"]
    assert kept["citations"] == ["docs/lease.pdf#page-2"]
    lease.json("report")
    lease.json("diagnose", "latest", code=None)


def test_a_criterion_that_names_the_agents_own_path_still_holds(lease):
    criteria = [{"check": "cites", "value": "docs/lease.pdf"}]
    lease.suite([{"input": "docs/lease.pdf"}], collection="docs", criteria=criteria)
    lease.run(code=0)
