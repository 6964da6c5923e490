"""Results as JUnit XML. An unfinished test is an error there, and never a failure."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from failfirst.runs.prompt_record import StoredTestResult

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(name: str, results: Sequence[StoredTestResult], stopped_by: str) -> bytes:
    statuses = [result.status for result in results]
    totals = {
        "tests": len(results),
        "failures": statuses.count("failed"),
        "errors": statuses.count("unfinished"),
        "time": round(sum(result.seconds for result in results), 3),
    }
    root = ElementTree.Element("testsuites")
    suite = _add(root, "testsuite", name=name, **totals)
    for result in results:
        group = f"{name}.{'hidden' if result.hidden else 'visible'}.{result.kind}"
        case = _add(suite, "testcase", classname=group, name=result.id, time=result.seconds)
        if result.status == "failed":
            failure = _add(case, "failure", message=result.failures[0])
            failure.text = _clean("\n".join([*result.failures, "", result.transcript]))
        elif result.status == "unfinished":
            _add(case, "error", message=result.error or stopped_by)
        if samples := result.samples:
            _add(case, "system-out").text = (
                f"{samples.count} of {samples.total} samples passed (95% interval "
                f"{samples.low:.0%} to {samples.high:.0%}); {result.needed} of {result.reruns} must"
            )
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {k: _clean(str(v)) for k, v in attributes.items()})


def _clean(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
