"""The process that carries out one request of a benchmark (see `messages.py`).

It reads the request as a line on standard input, and writes replies as lines on standard output.
The driver is the `failfirst bench` process that started it.

A request is about one task, which is one bug. A sealed test is one that `repro` showed to fail on
the buggy code, and stored with a hash. `given` holds the settings for the task, and `out` is the
folder in which its run saves its results. A fault is a failure of the machine, the model's service
or the input, as opposed to a wrong answer.
"""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from failfirst.bench.executor import SECONDS_TO_STOP
from failfirst.bench.messages import (
    REQUEST,
    CheckPatch,
    Fault,
    Files,
    Request,
    Response,
    Score,
    Spent,
    TryPatches,
    WriteFix,
)
from failfirst.bench.project import prepare_project
from failfirst.bench.scoring.fixes import score_fix
from failfirst.bench.scoring.reference import Reference
from failfirst.bench.scoring.tests import score_tests
from failfirst.bench.sealed_tests import try_sealed_test
from failfirst.errors import FailfirstError, InputError, ModelError, UnusableReplies
from failfirst.jobs.check import CheckRequest, run_check
from failfirst.jobs.fix import resume_fix
from failfirst.jobs.repro import run_repro
from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.project import open_project
from failfirst.repro.reading.report import Report
from failfirst.runs.disk import write_whole
from failfirst.runs.events import Emit
from failfirst.runs.folder import RECORD, as_json, read_run, read_run_as
from failfirst.runs.record import CodeRecord, FixRecord, Repair, Spend
from failfirst.settings import load_settings
from failfirst.workspace import files
from failfirst.workspace.patches import Patch
from failfirst.workspace.scratch import scratch_folder


def handle(request: Request, on_spend: Callable[[Spend], None]) -> Response:
    """Carry out a request in a scratch folder. An error is returned as the response's fault."""

    def emit(kind: str, /, **fields: object) -> None:
        if kind == "spend":
            on_spend(Spend.model_validate(fields))

    out = fault = None
    with contextlib.ExitStack() as stack:
        try:
            # A run locks its folder, and the scratch folder is locked already.
            out = stack.enter_context(scratch_folder()) / "run"
            out.mkdir()
            repo, given = prepare_project(request.task, request.settings)
            if isinstance(request, Score):
                return _score(request, repo, given)
            if isinstance(request, TryPatches):
                return _try_patches(request, repo, given, out)
            if isinstance(request, CheckPatch):
                _check_patch(request, repo, given, out, emit)
            elif isinstance(request, WriteFix):
                _write_fix(request, repo, given, out, emit)
            else:
                run_repro(Report.of(request.task.problem_statement), repo, given, out, emit)
        except UnusableReplies:
            assert out is not None
            _count_as_a_miss(out)
        except Exception as error:  # one task's failure must not end the others
            fault = _fault(error)
        run_files = {f.name: f.read_bytes() for f in (out.glob("*") if out else ()) if f.is_file()}
        return Response(fault=fault, run=run_files)


def _write_fix(
    request: WriteFix, repo: Path, given: Mapping[str, Any], out: Path, emit: Emit
) -> None:
    """Run `fix` with the test that was already written. The test's run is saved in `out` as a `fix`
    that has spent nothing yet, and is then resumed."""
    _save_run(request.test_run, out)
    as_a_new_fix = {"command": "fix", "spend": Spend(), "seconds": 0}
    record = FixRecord.model_validate({**dict(read_run(out)), **as_a_new_fix})
    assert record.project is not None
    record.project = record.project.model_copy(update={"root": str(repo)})
    record.repair = Repair(settings={}, no_test=None if record.test else record.reason)
    write_whole(out / RECORD, as_json(record).encode())
    resume_fix(out, given, emit)


def _try_patches(request: TryPatches, repo: Path, given: Mapping[str, Any], out: Path) -> Response:
    """Run only the sealed test on each patch."""
    _save_run(request.test_run, out)
    test_run, checkout = read_run_as(out, CodeRecord), find_checkout(repo)
    with open_project(checkout, load_settings(checkout.project, given)[0]) as project:
        project.for_testers.require_working(request.task.problem_statement)
        return Response(decisions=try_sealed_test(project, test_run, request.patches))


def _check_patch(
    request: CheckPatch, repo: Path, given: Mapping[str, Any], out: Path, emit: Emit
) -> None:
    """Run `check` on the patch, with the sealed test if there is one, and leave the run in
    `out`."""
    tests = []
    if request.test_run:
        _save_run(request.test_run, out.with_name("test"))
        tests.append(str(out.with_name("test")))
    patch = Patch(request.patch.encode(), "The patch")
    check_request = CheckRequest(patch=patch, tests=tests, challenge=request.challenge)
    run_check(check_request, repo, given, out, emit)


def _save_run(run: Files, folder: Path) -> None:
    """Write a run's files into a folder."""
    folder.mkdir(exist_ok=True)
    for name, data in run.items():
        files.save(folder, files.checked(name), files.File(data))


def _count_as_a_miss(out: Path) -> None:
    """Mark the run as an ordinary miss, after the model gave only unusable replies. As a fault it
    would be retried, which gives a weak model more chances than a strong one."""
    record = read_run(out)
    record.exit_code = 1
    write_whole(out / RECORD, as_json(record).encode())


def _score(request: Score, repo: Path, given: Mapping[str, Any]) -> Response:
    """Score the request's tests and fixes against the real ones."""
    checkout = find_checkout(repo)
    with open_project(checkout, load_settings(checkout.project, given)[0]) as project:
        project.for_testers.require_working(request.task.problem_statement)
        reference = Reference(project, request.answer)
        return Response(
            tests=[score_tests(reference, patch) for patch in request.tests],
            fixes=[score_fix(reference, patch) for patch in request.fixes],
        )


def _fault(error: Exception) -> Fault:
    """Describe an exception, and say whether the input, the model or the machine caused it."""
    text = str(error) if isinstance(error, FailfirstError | OSError) else repr(error)
    text = text.encode(errors="replace").decode()
    if isinstance(error, InputError):
        return Fault(source="input", text=text)
    return Fault(source="model" if isinstance(error, ModelError) else "machine", text=text)


def _kill_process_group() -> None:
    """Kill this worker and what it started, such as an installer."""
    os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    """Answer one request. Stop early if standard input closes, which means that the driver has gone
    or has cancelled."""
    request = REQUEST.validate_json(sys.stdin.buffer.readline())
    # A library's stray print must not pass for a reply.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(reply: Spent | Response) -> None:
        replies.write(reply.model_dump_json().encode() + b"\n")
        replies.flush()

    def stop_with_the_driver() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(SECONDS_TO_STOP)  # a dead driver cannot kill this worker
        _kill_process_group()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=stop_with_the_driver, daemon=True).start()
    try:
        response = handle(request, lambda spend: send(Spent(spend=spend)))
    except KeyboardInterrupt:
        _kill_process_group()
        raise
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # nothing is left to wind up
    send(response)


if __name__ == "__main__":
    main()
