"""Deciding whether a test's failure shows the reported bug, or only a broken test or environment.

These are rules of the gate, which accepts or rejects a newly written test. Each `check_` function
raises Rejection, with advice for the test's writer, if the failure is not acceptable. `report` is
the bug report, and `test` is the test's id.
"""

import ast
import re
from dataclasses import replace

from failfirst.judge.bundle import Rejection
from failfirst.judge.outcomes import Failure, Frame
from failfirst.judge.quotes import ReportText
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.gate.missing_names import asks_for_missing_name
from failfirst.languages.python.running.messages import with_types
from failfirst.protocols import Kind

_NETWORK = {"gaierror", "ConnectionRefusedError"}
_NO_ROUTE = re.compile(r"Network is unreachable|Temporary failure in name resolution")
_NO_TABLE = re.compile(r"no such table|Database queries to .* are not allowed|access not allowed")
# The names of functions that make an assertion for the test that calls them.
_CHECKS = re.compile(r"(?i)assert|^fail$|raises|warns|__exit__|match_lines")
# Databases raise different ones of these for the same fault, so a report may name any of them.
_DATABASE_ERRORS = {"DataError", "IntegrityError", "OperationalError", "ProgrammingError"}
_TYPICAL_OF_A_BROKEN_TEST = {"AttributeError", "Exception", "NameError", "TypeError"}
_TYPICAL_OF_FAULTY_CODE = {
    *("AttributeError", "IndexError", "KeyError", "NameError", "OverflowError", "RecursionError"),
    *("TypeError", "UnboundLocalError", "ValueError", "ZeroDivisionError"),
}
_CAN_CRASH_PYTHON = re.compile(
    r"(ctypes|faulthandler)\..*|os\.(abort|kill|killpg)|signal\.(raise_signal|pthread_kill)"
    r"|abort|memmove|memset|raise_signal|w?string_at"
)


def project_frames(files: PythonFiles, failure: Failure) -> list[Frame]:
    """Return the traceback's frames that are in the project's source, below the test.

    Frames above the test are left out. They are the runner's, even if the project is that runner.
    """
    tests = [i for i, frame in enumerate(failure.frames) if _is_test_code(files, frame)]
    below = failure.frames[tests[0] :] if tests else ()
    return [frame for frame in below if files.layout.is_source(frame.file)]


def is_crash(files: PythonFiles, failure: Failure) -> bool:
    """Return True if the failure is an exception, as opposed to a failed check in the test.

    An `assert` that fails inside the project's source counts as a crash too.
    """
    if not failure.is_assertion:
        return True
    ours = project_frames(files, failure)
    is_own = not ours or _is_test_code(files, failure.frames[-1]) or _is_mock(failure.frames[-1])
    return not is_own and not _CHECKS.search(ours[0].function)


def caught_exception(failure: Failure) -> Failure:
    """For a test that does `except SomeError: fail()`, return the failure as that SomeError."""
    if "BaseException" not in failure.causes:
        return with_types(failure, ("Exception",))
    end = failure.causes.index("BaseException") + 1
    return with_types(replace(failure, causes=failure.causes[end:]), failure.causes[:end])


def check_caught_is_reported(report: ReportText, test: str, caught: Failure) -> None:
    """Reject a test that caught an exception, unless its type is specific and in the report.

    Catching loses the traceback, so a mistake in the test would look like the bug.
    """
    if caught.type in _TYPICAL_OF_A_BROKEN_TEST or not (
        caught.is_assertion or report.has_word(caught.type)
    ):
        raise Rejection(
            "wrong_reason",
            f"{test} hides where its {caught.type} comes from, so that may be any mistake. Take "
            "the `try` away and let the exception escape.",
        )


def check_environment(
    files: PythonFiles, report: ReportText, test: str, failure: Failure, allow_network: bool
) -> None:
    """Reject a failure that comes from the environment: no network, a timeout, a missing import."""
    if complaint := _environment_problem(files, report, failure, allow_network):
        code, words = complaint
        raise Rejection(code, f"{test} fails with {failure.headline}. {words}")


def check_origin(files: PythonFiles, report: ReportText, test: str, failure: Failure) -> None:
    """Reject an exception that comes from the test's own code, and an interpreter crash that the
    report does not mention."""
    if failure.is_fatal:
        if not report.tells_of_an_interpreter_crash():
            raise Rejection(
                "died",
                f"{test} crashes the interpreter ({failure.message}), and the report tells of no "
                "such crash. Trigger the reported failure.",
            )
        return
    in_test = _is_test_code(files, failure.frames[-1]) if failure.frames else True
    of_own_class = any(f"'{part}' object has no" in failure.message for part in test.split("::"))
    mistyped = in_test and ("NameError" in failure.types or of_own_class)
    if failure.is_assertion or (project_frames(files, failure) and not mistyped):
        return
    # Compiled code leaves no frames, and a bad result may blow up only where it is used.
    as_reported = report.has_word(failure.type) and _message_is_reported(report, failure)
    if failure.frames and not failure.message and not in_test and report.has_word(failure.type):
        as_reported = report.contains(f"in {failure.frames[-1].function}")
    if mistyped or not (as_reported or asks_for_missing_name(files, report, failure)):
        raise Rejection(
            "test_error",
            f"{test} fails with {failure.headline}, which comes from the test and not from the "
            "project's code. Correct the test, or state the expectation in an assertion.",
        )


def check_test_does_not_crash_itself(
    files: PythonFiles, test: str, failure: Failure, statement: ast.stmt
) -> None:
    """Reject an interpreter crash in a `statement` that calls something such as `os.abort`.

    Compiled code leaves no frames, so only the statement shows who caused the crash.
    """
    calls = [ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)]
    own = next(filter(_CAN_CRASH_PYTHON.fullmatch, calls), None)
    if own and not project_frames(files, failure):
        raise Rejection(
            "test_error",
            f"{test} crashes the interpreter where it calls {own}, so the crash may be its own. "
            "Call the project's code in a statement of its own.",
        )


def check_not_raised_by_mock(files: PythonFiles, test: str, failure: Failure) -> None:
    """Reject an error such as TypeError that the test's own mock of the project raises.

    A mock may play a disk or a server that fails, but not the faulty code.
    """
    last = failure.frames[-1]
    if failure.type in _TYPICAL_OF_FAULTY_CODE and (_is_mock(last) or _is_test_code(files, last)):
        if project_frames(files, failure):
            raise Rejection(
                "unconditional",
                f"{test} fails with {failure.headline}, which its own mock raises. Give the "
                "project's real code the input that makes it fail.",
            )


def check_crash_is_reported(
    files: PythonFiles, report: ReportText, test: str, failure: Failure
) -> None:
    """Reject an exception if the report names exceptions, and this is not one of them.

    The test never reached an assertion, so the exception is all that ties it to the report.
    """
    kinds = {*failure.types, *failure.causes} - {"Exception", "BaseException", "Error", "Failed"}
    if "DatabaseError" in kinds:
        kinds |= _DATABASE_ERRORS
    if any(map(report.has_word, kinds)) or _message_is_reported(report, failure):
        return
    if failure.is_fatal or asks_for_missing_name(files, report, failure):
        return
    if report.names_an_exception():
        raise Rejection(
            "wrong_reason",
            f"{test} fails with {failure.headline}, which is not an exception that the report "
            "names. Trigger the reported failure.",
        )


def signature(files: PythonFiles, failure: Failure) -> tuple[object, ...]:
    """Return a value that is equal for two runs that failed in the same way.

    It leaves out the message, which may hold addresses and times.
    """
    in_tests = dict.fromkeys(f for f in failure.frames if _is_test_code(files, f))
    origin = project_frames(files, failure)[-1:] if failure.type != "RecursionError" else []
    return (failure.type, *failure.causes[:1], *in_tests, *origin)


def _environment_problem(
    files: PythonFiles, report: ReportText, failure: Failure, allow_network: bool
) -> tuple[str, str] | None:
    """Return a rejection's code and advice if the environment caused the failure, or else None."""
    kinds = {*failure.types, *failure.causes}
    named = report.has_word(failure.type)
    if (kinds & _NETWORK or _NO_ROUTE.search(failure.message)) and not (allow_network and named):
        return "environment", "Tests have no network here. Trigger the bug without it."
    is_timeout = failure.is_time_limit or "TimeoutExpired" in kinds
    if is_timeout or ("TimeoutError" in failure.types and not named):
        return "timeout", "A timeout is no reproduction."
    if "MemoryError" in failure.types and not named:
        return "environment", "It reached the memory limit, which is no reproduction."
    if project_frames(files, failure) and _message_is_reported(report, failure):
        return None
    if "ImportError" in kinds and not asks_for_missing_name(files, report, failure):
        if "ImportError" in failure.types or not (named or failure.is_assertion):
            return "missing_dependency", "That import is not available here. Do without it."
    if "SyntaxError" in failure.types and not named:
        return "syntax_error", "A syntax error is no reproduction."
    if _NO_TABLE.search(failure.message):
        return "environment", "The test's database is not set up. Use a test case that has one."
    return None


def _message_is_reported(report: ReportText, failure: Failure) -> bool:
    """Return True if the report quotes the failure's message. A short one needs its type too."""
    first = failure.message.strip().partition("\n")[0]
    return report.contains(first if len(first) > 15 else failure.headline) and bool(first)


def _is_mock(frame: Frame) -> bool:
    """Return True if the frame is inside the mock library."""
    return frame.file.endswith("/mock.py") and not frame.in_checkout


def _is_test_code(files: PythonFiles, frame: Frame) -> bool:
    """Return True if the frame is in one of the project's tests or test helpers."""
    if not frame.in_checkout or frame.file in files.base.products:
        return False
    return files.layout.kind(frame.file) in (Kind.TEST, Kind.SUPPORT)
