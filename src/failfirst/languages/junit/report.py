"""Reading a JUnit XML report. It comes from the project's own command, so it is untrusted."""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DTDForbidden, ElementTree

from failfirst.judge.outcomes import Failure, FailureKind, Status

_MAX_MESSAGE_LENGTH = 4000
# GoogleTest and CTest mark a test that did not run with `status` or `result`, and not with a child.
_DID_NOT_RUN = {"notrun", "disabled", "skipped", "suppressed", "ignored"}
_FAILED = {"fail", "failed", "failure", "error"}
# Gradle reports every exception as a <failure>, so its type has to say whether a check failed.
_FAILED_CHECK = re.compile(r"(?i)assert|expect|comparison|fail|not ok")


class UnusableReport(Exception):
    """No test's result can be taken from this run. The message says why, as one sentence."""


@dataclass(frozen=True)
class ReportedTest:
    """One <testcase>."""

    name: str
    group: str
    """Its `classname`, or else the name of its <testsuite>."""
    file: str
    """As the report spells it. Most reports leave it empty."""
    status: Status
    failure: Failure | None
    seconds: float


def read_report(name: str, data: bytes) -> list[ReportedTest]:
    """Return the tests of one XML file, or none if it is XML of another kind.

    Raises UnusableReport if the file is cut short, declares entities, or contradicts itself.
    """
    try:
        root = ElementTree.fromstring(data, forbid_dtd=True)
    except DTDForbidden as error:
        raise UnusableReport(f"{name} has a DOCTYPE, which failfirst does not read.") from error
    except (ParseError, ValueError, LookupError) as error:
        raise UnusableReport(f"{name} is cut short or is not XML ({error}).") from error
    if root.tag not in ("testsuites", "testsuite"):
        return []
    suites = [element for element in root.iter() if element.tag in ("testsuites", "testsuite")]
    tests = [_read_test(case, suite) for suite in suites for case in suite.findall("testcase")]
    if any(map(_reports_a_failure, suites)) and not any(test.failure for test in tests):
        raise UnusableReport(f"{name} reports a failure that belongs to no test.")
    return tests


def _reports_a_failure(suite: Element) -> bool:
    counts = (_number(suite.get("failures")), _number(suite.get("errors")))
    return any(counts) or any(child.tag in ("failure", "error") for child in suite)


def _read_test(case: Element, suite: Element) -> ReportedTest:
    failure = _read_failure(case)
    if failure:
        status = Status.FAILED
    elif case.find("skipped") is not None or _marks(case) & _DID_NOT_RUN:
        status = Status.SKIPPED
    else:
        status = Status.PASSED
    return ReportedTest(
        name=case.get("name", ""),
        group=case.get("classname") or suite.get("name", ""),
        file=case.get("file") or suite.get("file", ""),
        status=status,
        failure=failure,
        seconds=_number(case.get("time")),
    )


def _read_failure(case: Element) -> Failure | None:
    element = next((child for child in case if child.tag in ("failure", "error")), None)
    if element is None:
        return Failure(("failure",), "", ()) if _marks(case) & _FAILED else None
    type_name = element.get("type") or element.tag
    is_check = element.tag == "failure" and _FAILED_CHECK.search(type_name) is not None
    kind: FailureKind = "assertion" if is_check else "error"
    message = f"{element.get('message', '')}\n{element.text or ''}".strip()
    return Failure((type_name,), message[:_MAX_MESSAGE_LENGTH], frames=(), kind=kind)


def _marks(case: Element) -> set[str]:
    return {case.get("status", "").lower(), case.get("result", "").lower()}


def _number(text: str | None) -> float:
    """Return an attribute's value, or 0 if it is not a plain number."""
    return float(text) if text and re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text) else 0
