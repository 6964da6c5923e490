"""The Python interface for code: `reproduce`, `check`, `review` and `fix`.

Each does what the command of that name does (`reproduce` is `failfirst repro`), and saves its
results in a folder, called a run. A sealed test is one that was shown to fail as the bug report
says, and stored with a hash (its seal) so that edits are noticed.
"""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

from failfirst.errors import InputError
from failfirst.jobs.check import CheckRequest, run_check, run_review
from failfirst.jobs.fix import resume_fix, run_fix
from failfirst.jobs.fix_inputs import StartingPatch
from failfirst.jobs.given_tests import GivenTests
from failfirst.jobs.repro import run_repro
from failfirst.repair.agent import Agent
from failfirst.repro.reading.report import Report
from failfirst.runs.check_record import Evidence, Oracle, Verdict
from failfirst.runs.record import Challenge, CheckRecord, FixRecord
from failfirst.runs.review_record import Behaviour, Difference, ReviewVerdict
from failfirst.settings import RunnerName, SandboxName
from failfirst.workspace.patches import Patch

StrPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The command line's options, as keyword arguments. docs/configuration.md describes them.

    One that is None or left out comes from `FAILFIRST_*`, `[tool.failfirst]` or its default.
    """

    python: StrPath | None
    runner: RunnerName | None
    test_command: str | None
    junit_report: str | None
    env: Mapping[str, str] | None
    build: str | None
    install: bool | None
    install_from_patch: bool | None
    source_paths: Sequence[str] | None
    test_paths: Sequence[str] | None
    sandbox: SandboxName | None
    image: str | None
    allow_network: bool | None
    timeout: float | None
    max_memory: int | None
    model: str | None
    no_model: bool | None
    base_url: str | None
    tester_model: str | None
    tester_base_url: str | None
    repairer_model: str | None
    repairer_base_url: str | None
    candidates: int | None
    surrogates: int | None
    rounds: int | None
    max_steps: int | None
    max_tokens: int | None
    max_cost: float | None
    max_time: float | None
    accept_changed: bool | None
    all_tests: bool | None
    jobs: int | None
    record_dir: str | None
    quick_suite_time: float | None
    regression_time: float | None
    strength_time: float | None
    compare_time: float | None
    min_strength: float | None


@dataclass(frozen=True, kw_only=True)
class Checked:
    """The answer of `check` and of `fix`. All that was found is in `out / "run.json"`."""

    verdict: Verdict
    reason: str | None
    """None when proven."""
    evidence: Evidence | None
    """`independent` if the fix's author cannot have written the test, and otherwise `author`."""
    oracle: Oracle | None
    """`crash_only` if the test shows only that a crash is gone, and otherwise `assertion`."""
    tests: tuple[str, ...]
    """The tests that fail without the fix and pass with it."""
    strength: float | None
    """The share of deliberate mistakes in the fix that the tests caught. None if not measured."""
    out: Path
    """The run's folder."""
    test_patch: bytes | None
    fix_patch: bytes | None
    """From `fix`: its best patch, proven or not."""
    differences: tuple[Difference, ...] = field(default=(), hash=False)
    """From `check`: what the patch changes that none of its tests asks for."""
    challenge: Challenge | None = field(default=None, hash=False)
    """From `check(challenge=True)`: its `outcome`, `reason`, `test` and so on."""

    @property
    def proven(self) -> bool:
        """True if the verdict is `proven`."""
        return self.verdict == "proven"

    def __bool__(self) -> bool:
        """Be true only when proven, so that `if check(...)` does what it seems to do."""
        return self.proven


@dataclass(frozen=True, kw_only=True)
class Reviewed:
    """The answer of `review`. It is true if the command would exit with 0."""

    verdict: Verdict | ReviewVerdict
    """Never `unproven`."""
    passed: bool
    """True for `proven`, `no_source_change` and `preserved`, and for an accepted change."""
    accepted: bool
    """Whether `accept_changed` let a `differs` or `untested` pass."""
    reason: str | None
    differences: tuple[Difference, ...] = field(hash=False)
    """The likeliest regression first. Each has `kind`, `file`, `line`, `set_up`, `call`, `before`
    and `after`."""
    untested: tuple[tuple[str, int], ...]
    """The file and number of each changed line that no test reaches. 0 means the whole file."""
    calls: int
    """How many calls were made with and without the change, and compared."""
    ran_out_of_time: bool
    """Whether `compare_time` ended the comparison early."""
    out: Path
    """The run's folder. Its `run.json` has everything that was found."""
    challenge: Challenge | None = field(default=None, hash=False)
    """With `challenge=True`: its `outcome`, `reason`, `test` and so on."""

    def __bool__(self) -> bool:
        return self.passed


@dataclass(frozen=True, kw_only=True)
class Reproduction:
    """The answer of `reproduce`. Without a test, only `reason` and `out` are filled in."""

    reproduced: bool
    out: Path
    """The run's folder."""
    reason: str | None = None
    patch: bytes | None = None
    """For `git apply`, at the checkout's root."""
    tests: tuple[str, ...] = ()
    command: str | None = None
    oracle: Oracle | None = None
    seal: str | None = None


def reproduce(
    report: str | os.PathLike[str],
    *,
    repo: StrPath = ".",
    out: StrPath | None = None,
    **options: Unpack[Options],
) -> Reproduction:
    """Turn a bug report into a sealed test that fails on the checkout at `repo`.

    `report` is the report's text, or a `Path` to it.

    Raises InputError, SetupError or ModelError when there is no answer either way.
    """
    record = run_repro(
        _read_report(report), Path(repo), _settings(options), Path(out) if out else None
    )
    if record.test is None or record.test_patch is None:
        return Reproduction(reproduced=False, out=Path(record.out), reason=record.reason)
    return Reproduction(
        reproduced=True,
        out=Path(record.out),
        patch=Path(record.test_patch).read_bytes(),
        tests=tuple(record.test.contract.test_nodes),
        command=record.test.command,
        oracle=record.test.oracle,
        seal=record.test.seal,
    )


def check(
    patch: bytes | StrPath | None = None,
    *,
    tests: StrPath | Sequence[StrPath] = (),
    base: str | None = None,
    report: StrPath | None = None,
    challenge: bool = False,
    repo: StrPath = ".",
    out: StrPath | None = None,
    **options: Unpack[Options],
) -> Checked:
    """Judge a fix: `patch` (bytes, or a file), the work since `base`, or the uncommitted work.

    `tests` names test patches, sealed runs or test ids. `report` is as for `reproduce`. With
    `challenge`, a model looks for a test that the patch fails and that the report supports.

    Raises InputError, SetupError or ModelError when there is no verdict.
    """
    request = _read_request(patch, base, tests, report, challenge)
    return _as_checked(
        run_check(request, Path(repo), _settings(options), Path(out) if out else None)
    )


def review(
    patch: bytes | StrPath | None = None,
    *,
    tests: StrPath | Sequence[StrPath] = (),
    base: str | None = None,
    report: StrPath | None = None,
    challenge: bool = False,
    repo: StrPath = ".",
    out: StrPath | None = None,
    **options: Unpack[Options],
) -> Reviewed:
    """Say what any change does that no test noticed. The arguments are those of `check`.

    Raises InputError, SetupError or ModelError when there is no verdict.
    """
    request = _read_request(patch, base, tests, report, challenge)
    record = run_review(request, Path(repo), _settings(options), Path(out) if out else None)
    assert record.verdict is not None
    behaviour = record.behaviour or Behaviour()
    return Reviewed(
        verdict=record.verdict,
        passed=record.exit_code == 0,
        accepted=behaviour.accepted,
        reason=record.reason,
        differences=tuple(record.differences),
        untested=tuple((change.file, change.line) for change in behaviour.untested),
        calls=behaviour.calls,
        ran_out_of_time=behaviour.ran_out_of_time,
        challenge=record.challenge,
        out=Path(record.out),
    )


def fix(
    report: StrPath | None = None,
    *,
    tests: StrPath | Sequence[StrPath] = (),
    from_patch: bytes | StrPath | None = None,
    resume: StrPath | None = None,
    agent: str | None = None,
    agent_timeout: float | None = None,
    repo: StrPath = ".",
    out: StrPath | None = None,
    **options: Unpack[Options],
) -> Checked:
    """Reproduce a bug, repair it against the sealed test or `tests`, and judge the repair.

    `report` is as for `reproduce`, and may be left out if `tests` is a sealed run. In its place,
    `resume` is the folder of a run that stopped. `from_patch` (bytes, or a file) is someone's
    failing patch, which the repair starts from.
    `agent` is a shell line that starts a command-line agent, which then writes the fix.

    Raises InputError, SetupError or ModelError when there is no verdict.
    """
    given, repairer = _settings(options), Agent.of(agent, agent_timeout)
    start = None if from_patch is None else _starting_patch(from_patch)
    if resume is not None and report is None:
        return _as_checked(resume_fix(Path(resume), given, start=start, agent=repairer))
    names = _test_names(tests)
    text = GivenTests.read(names).report if report is None else _read_report(report)
    if resume is not None or text is None:
        raise InputError("`fix` takes either a report or a run to resume.", "Give one of them.")
    folder = Path(out) if out else None
    return _as_checked(run_fix(text, names, Path(repo), given, folder, start=start, agent=repairer))


def _starting_patch(patch: bytes | StrPath) -> StartingPatch:
    """Read the `from_patch` of `fix`."""
    if isinstance(patch, bytes):
        return StartingPatch(Patch.from_stream(io.BytesIO(patch), "The patch"))
    return StartingPatch.from_file(Path(patch))


def _read_request(
    patch: bytes | StrPath | None,
    base: str | None,
    tests: StrPath | Sequence[StrPath],
    report: StrPath | None,
    challenge: bool,
) -> CheckRequest:
    """Read the patch and the report that the arguments of `check` or `review` name."""
    files = [Path(report)] if isinstance(report, os.PathLike) else []
    given = None
    if isinstance(patch, bytes):
        given = Patch.from_stream(io.BytesIO(patch), "The patch")
    elif patch is not None:
        given = Patch.from_file(Path(patch))
        files.append(Path(patch))
    text = None if report is None else _read_report(report)
    return CheckRequest(given, base, _test_names(tests), text, files, challenge=challenge)


def _as_checked(record: CheckRecord | FixRecord) -> Checked:
    """Return the public answer for the record of a run that reached a verdict."""
    assert record.verdict is not None
    assert record.check is not None
    checked = Checked(
        verdict=cast(Verdict, record.verdict),  # only `review` gives the other verdicts
        reason=record.reason,
        evidence=record.evidence,
        oracle=record.oracle,
        tests=tuple(witness.test for witness in record.check.witnesses),
        strength=record.check.strength.score if record.check.strength else None,
        out=Path(record.out),
        test_patch=Path(record.test_patch).read_bytes() if record.test_patch else None,
        fix_patch=None,
    )
    if isinstance(record, CheckRecord):
        return replace(checked, differences=tuple(record.differences), challenge=record.challenge)
    if record.fix_patch:
        return replace(checked, fix_patch=Path(record.fix_patch).read_bytes())
    return checked


def _settings(options: Options) -> dict[str, Any]:
    """Return the options as the jobs take them, with the interpreter's path as a string."""
    python = options.get("python")
    return {**options, "python": python and os.fspath(python)}


def _test_names(tests: StrPath | Sequence[StrPath]) -> list[str]:
    """Return the argument `tests`, which may be one name or several, as a list of strings."""
    if isinstance(tests, str | os.PathLike):
        return [os.fspath(tests)]
    return [os.fspath(each) for each in tests]


def _read_report(report: StrPath) -> Report:
    """Take a string as a report's text, and a path as the file that holds it."""
    if not isinstance(report, str):
        return Report.from_file(Path(report))
    # Opening whatever a string names would let an untrusted report choose a file to read.
    if "\n" not in report and os.path.isfile(report):
        raise InputError(
            f"A string is taken as the report's text, and {report!r} names a file.",
            "Pass pathlib.Path(...) to read that file.",
        )
    return Report.of(report)
