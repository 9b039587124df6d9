"""JUnit XML: one test case for each case."""

from xml.etree import ElementTree

from giteval.analysis import explanation
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate import Gate
from giteval.reports import phrases
from giteval.reports.escaping import one_line


def junit(evaluation: Evaluation, gate: Gate | None) -> bytes:
    summary, scope = evaluation.summary, evaluation.run.scope
    counts = {
        "name": scope,
        "tests": str(len(evaluation.cases)),
        "failures": str(summary["fail"]),
        "errors": str(summary["pending"] + summary["incomplete"]),
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, timestamp=evaluation.run.started_at[:19])
    properties = ElementTree.SubElement(suite, "properties")
    for name, value in {"run": evaluation.name, **({"gate": gate.verdict} if gate else {})}.items():
        ElementTree.SubElement(properties, "property", name=name, value=value)
    for case in evaluation.cases.values():
        time = sum(evaluation.attempt(digest).latency or 0 for digest in case.attempts)
        test = ElementTree.SubElement(suite, "testcase", classname=scope, name=one_line(case.id), time=f"{time:.3f}")
        if case.verdict != "pass":
            tag = "failure" if case.verdict == "fail" else "error"
            element = ElementTree.SubElement(
                test, tag, type=explanation.label(case), message=explanation.standing(case)
            )
            reasons = explanation.reasons(evaluation, case.id)
            element.text = "\n".join(
                one_line(r.text + (f" {phrases.said(r.example)}" if r.example else "")) for r in reasons
            )
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
