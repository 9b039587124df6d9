"""JUnit XML: one test case for each case."""

from xml.etree import ElementTree

from giteval.analysis import explanation
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.decision import Gate
from giteval.reports.escaping import one_line
from giteval.reports.words import phrases, replays


def junit(evaluation: Evaluation, gate: Gate | None) -> bytes:
    suite = test_suite(evaluation, gate)
    return document({key: value for key, value in suite.items() if key != "timestamp"}, [suite])


def test_suite(evaluation: Evaluation, gate: Gate | None) -> ElementTree.Element:
    summary = evaluation.summary
    scope = evaluation.run.scope
    counts = {
        "name": scope,
        "tests": str(len(evaluation.cases)),
        "failures": str(summary["fail"]),
        "errors": str(summary["pending"] + summary["incomplete"]),
        **({"skipped": str(summary["short"])} if "short" in summary else {}),
    }
    suite = ElementTree.Element("testsuite", counts, timestamp=evaluation.run.started_at[:19])
    properties = ElementTree.SubElement(suite, "properties")
    facts = {"run": evaluation.name, **({"gate": gate.verdict} if gate else {})}
    if saved := phrases.until_sure(evaluation, gate):
        facts["until_sure"] = saved
    if replayed := replays.summary(evaluation):
        facts["replay"] = replayed
    for name, value in facts.items():
        ElementTree.SubElement(properties, "property", name=name, value=value)
    for case in evaluation.cases.values():
        time = sum(evaluation.attempt(digest).latency or 0 for digest in case.attempts)
        test = ElementTree.SubElement(suite, "testcase", classname=scope, name=one_line(case.id), time=f"{time:.3f}")
        if case.verdict == "short":
            ElementTree.SubElement(test, "skipped", message=f"The gate was sure first: {explanation.standing(case)}")
        elif case.verdict != "pass":
            tag = "failure" if case.verdict == "fail" else "error"
            element = ElementTree.SubElement(
                test, tag, type=explanation.label(case), message=explanation.standing(case)
            )
            reasons = explanation.reasons(evaluation, case.id)
            element.text = "\n".join(
                one_line(r.text + (f" {phrases.said(r.example)}" if r.example else "")) for r in reasons
            )
    return suite


def document(counts: dict[str, str], suites: list[ElementTree.Element]) -> bytes:
    root = ElementTree.Element("testsuites", counts)
    root.extend(suites)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
