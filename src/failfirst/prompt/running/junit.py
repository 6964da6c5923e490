"""Writes the results of prompt tests as JUnit XML, which CI systems can display."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from failfirst.runs.prompt_record import StoredTestResult

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(name: str, results: Sequence[StoredTestResult], stopped_by: str) -> bytes:
    """Return the XML file for a suite called `name`.

    An unfinished test is reported as an error, and never as a failure. `stopped_by` says what
    stopped the run, and is the message for such a test if it has no error of its own.
    """
    statuses = [result.status for result in results]
    totals = {
        "tests": len(results),
        "failures": statuses.count("failed"),
        "errors": statuses.count("unfinished"),
        "time": round(sum(result.seconds for result in results), 3),
    }
    root = ElementTree.Element("testsuites")
    suite = _add_element(root, "testsuite", name=name, **totals)
    for result in results:
        group = f"{name}.{'hidden' if result.hidden else 'visible'}.{result.kind}"
        case = _add_element(suite, "testcase", classname=group, name=result.id, time=result.seconds)
        if result.status == "failed":
            failure = _add_element(case, "failure", message=result.failures[0])
            failure.text = _valid_in_xml("\n".join([*result.failures, "", result.transcript]))
        elif result.status == "unfinished":
            _add_element(case, "error", message=result.error or stopped_by)
        if samples := result.samples:
            _add_element(case, "system-out").text = (
                f"{samples.count} of {samples.total} samples passed (95% interval "
                f"{samples.low:.0%} to {samples.high:.0%}); {result.needed} of {result.reruns} must"
            )
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _add_element(
    parent: ElementTree.Element, tag: str, **attributes: object
) -> ElementTree.Element:
    """Add a child element with these attributes, and return it."""
    return ElementTree.SubElement(
        parent, tag, {k: _valid_in_xml(str(v)) for k, v in attributes.items()}
    )


def _valid_in_xml(text: str) -> str:
    """Replace each character that XML does not allow."""
    return _NOT_XML.sub("\ufffd", text)
