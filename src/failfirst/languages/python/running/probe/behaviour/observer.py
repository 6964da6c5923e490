"""The hooks that rewritten tests and source call, to record what they do and to vary their inputs.

This runs inside the test process, once without a patch and once with it. It records *steps*: each
statement of a test, and each call of a watched function. A *mark* is a place in the changed code.

A *trial* is a test with some of its inputs changed. When the test comes to the first of those
inputs, the process forks. The copy goes on with the changed value, reports its next few steps, and
ends. The original then does the same for the next trial, and at last goes on unchanged.

An input's key says where it is, and which time that place is reached: `12#0` is the expression
numbered 12 in a test, and `3#1:size` is the parameter `size` in the second call numbered 3.
"""

import contextlib
import functools
import random
import sys
from collections import Counter
from os import _exit, getpid  # bound now, as tests patch `os`
from threading import get_ident
from typing import Any, Dict, Iterator, List, Optional, Sequence, Tuple

from . import STATEMENTS_IN_A_TRIAL, forking, output
from .describe import Describer
from .errors import OutOfTime, describe_error, is_failed_check
from .literals import VALUE, literal
from .pacing import Pacer
from .signatures import parameters_of
from .steps import StepRecorder

_MAX_STEPS = 150
# How many runs of one statement or function are recorded in a test, as in a loop.
_TIMES_FOR_EACH_PLACE = 10
_CALLS_IN_A_TRIAL = 2


class _Block:
    """A `with` block that gives `value`, and calls `on_exit` with its exception or None."""

    def __init__(self, value: Any = None, on_exit: Any = None) -> None:
        self._value, self._on_exit = value, on_exit

    def __enter__(self) -> Any:
        return self._value

    def __exit__(self, kind: Any, error: Optional[BaseException], traceback: Any) -> bool:
        return bool(self._on_exit and self._on_exit(error))


class Observer:
    """The object that rewritten code calls as `__failfirst__`. `probe_runs.py` writes its task."""

    def __init__(self, task: Dict[str, Any]) -> None:
        self._task = task
        self._describer = Describer(task)
        self._pacer = Pacer(task["trials"], task["seconds_for_trials"])
        self._owner = getpid(), get_ident()
        self._test: Optional[str] = None
        self._is_busy = False
        self._marks: List[int] = []
        self._reset()

    def _reset(self) -> None:
        """Forget everything about the previous test."""
        self._times: Dict[int, int] = Counter()
        self._recorded: Dict[int, int] = Counter()
        self._steps: List[Dict[str, Any]] = []
        self._open: List[StepRecorder] = []
        self._statement: Optional[StepRecorder] = None
        self._results: Dict[Any, List[Any]] = {}
        """What each watched call has returned, by its frame."""
        self._names: Dict[str, str] = {}
        self._waiting: Dict[str, List[Dict[str, Any]]] = {}
        """The trials that are still to be made, by the place of their first input."""
        self._trial: Optional[Dict[str, Any]] = None
        """Set only in a copy of the process."""
        self._varied_call: Optional[StepRecorder] = None
        self._statements_left = STATEMENTS_IN_A_TRIAL

    # Called by the runner's adapter

    def enter_test(self, file: str, name: str) -> None:
        """Begin a test: look up its trials, and fix the random seed."""
        self._reset()
        self._test, self._marks = f"{file}::{name}", []
        self._owner = getpid(), get_ident()
        for trial in self._task["trials"].get(self._test, ()):
            self._waiting.setdefault(trial["place"], []).append(trial)
        random.seed(self._task["seed"])

    def leave_test(self) -> None:
        """End a test, and report its steps if they are wanted."""
        if self._is_watching() and (self._trial or self._task["reports_unchanged"]):
            self._report()
        self._test = None

    # Called by the source

    def mark(self, number: int) -> None:
        """Note that a mark was reached, for the test and for each step in progress."""
        if number not in self._marks:
            self._marks.append(number)
        for step in self._open:
            if number not in step.marks:
                step.marks.append(number)

    def call(self, number: int, names: Tuple[str, ...], values: Tuple[Any, ...]) -> _Block:
        """Begin a call of a watched function. The block gives the arguments to go on with."""
        if not self._is_watching() or self._varied_call:
            return _Block(values)
        key, frame = self._next_key(number), sys._getframe(1)
        is_varied = self._fork_trials(key)
        if not is_varied and not self._may_record_call(number):
            return _Block(values)
        if is_varied:
            pairs = zip(names, values)
            values = tuple(self._changed(f"{key}:{name}", value, frame) for name, value in pairs)
        step = StepRecorder(key, is_call=True, is_outermost=is_varied)
        is_new_object = frame.f_code.co_name == "__init__"
        with self._busy():
            for position, (name, value) in enumerate(zip(names, values)):
                aspects = {} if is_new_object and position == 0 else self._describer.describe(value)
                step.add_argument(name, value, aspects)
        self._open.append(step)
        self._results[frame] = [None]
        self._varied_call = step if is_varied else None
        arguments = dict(zip(names, values))
        if is_new_object and frame.f_back and frame.f_back.f_code.co_name == "__init__":
            arguments = dict(list(arguments.items())[1:])  # a subclass has yet to finish it
        return _Block(values, functools.partial(self._end_call, step, frame, arguments))

    def returns(self, value: Any) -> Any:
        """Note the value that a watched function is about to return, and pass it on."""
        if self._results:
            self._results.get(sys._getframe(1), []).append(value)
        return value

    def _end_call(
        self, step: StepRecorder, frame: Any, arguments: Dict[str, Any], error: Any
    ) -> None:
        """Describe a call's result and its arguments afterwards. A trial of this call ends here."""
        result = self._results.pop(frame, [None])[-1]
        is_varied = step is self._varied_call
        if is_varied and self._is_watching():
            forking.stop_timer()  # the original still ends a copy that takes too long
        if error is None and self._is_watching():
            with self._busy():
                step.aspects["result"] = self._describer.describe(result, may_disturb=is_varied)
                for name, value in arguments.items():
                    step.aspects[f"argument {name}"] = self._describer.describe(value, is_varied)
        self._end_step(step, error)
        if is_varied and self._is_watching():
            self._report()

    # Called by the tests

    def test_body(self) -> _Block:
        """Return the block that goes around a whole test, and note the test's arguments."""
        if not self._is_watching() or self._statement:
            return _Block()
        self._names = _literals(sys._getframe(1).f_locals)
        return _Block(on_exit=self._end_body)

    def _end_body(self, error: Optional[BaseException]) -> None:
        """End a trial before the test's clean-up, which could delete what the original needs."""
        if self._trial and self._is_watching():
            self._report()

    def top_level(self) -> _Block:
        """Return the block around one top-level statement, which lets the test go on if it
        raises."""
        return _Block(on_exit=self._go_on)

    def _go_on(self, error: Optional[BaseException]) -> bool:
        """Return True to swallow a statement's exception. A trial ends unless only a check
        failed."""
        if error is None or not self._is_watching() or self._statement:
            return False
        if self._trial and not is_failed_check(error):
            self._report()
        return isinstance(error, Exception) or is_failed_check(error)

    def statement(self, number: int, names: Sequence[str], is_check: bool) -> _Block:
        """Begin a simple statement, which reads the variables `names`."""
        if not self._is_watching() or self._statement or self._varied_call:
            return _Block()
        key = self._next_key(number)
        # Trials fork in the middle of a statement, so one is recorded even if nobody has asked.
        if self._times[number] > _TIMES_FOR_EACH_PLACE:
            return _Block(on_exit=lambda error: is_check and error and is_failed_check(error))
        step = self._statement = StepRecorder(key, is_call=False, is_outermost=True)
        variables = sys._getframe(1).f_locals
        step.names = _literals({name: variables[name] for name in names if name in variables})
        self._open.append(step)
        return _Block(on_exit=functools.partial(self._end_statement, step, is_check))

    def _end_statement(
        self, step: StepRecorder, is_check: bool, error: Optional[BaseException]
    ) -> bool:
        """Record a statement, and end a trial that has gone far enough. Returns True, which
        swallows the exception, if the statement is a check that failed."""
        self._statement = None
        has_failed = is_check and error is not None and is_failed_check(error)
        if is_check:
            step.aspects["check"] = {VALUE: "fails" if has_failed else "passes"}
        self._end_step(step, None if has_failed else error)
        if self._trial and self._is_watching():
            is_first = self._statements_left == STATEMENTS_IN_A_TRIAL
            self._statements_left -= 1
            # Nothing that comes later is likely to depend on an assertion.
            if (is_first and is_check) or not self._statements_left:
                self._report()
        return has_failed

    def see(self, number: int, value: Any) -> Any:
        """Record a description of an expression's value, and pass the value on."""
        step = self._statement
        if step and self._is_watching():
            # Also where no step is reported, since describing may change what happens next.
            with self._busy():
                step.aspects[str(number)] = self._describer.describe(value, bool(self._trial))
        return value

    def vary(self, number: int, value: Any) -> Any:
        """Return the value of an expression, or in a trial what stands in for it."""
        step = self._statement
        if step is None or not self._is_watching() or self._varied_call:
            return value
        key = self._next_key(number)
        if self._task["reports_unchanged"] and self._times[number] <= _TIMES_FOR_EACH_PLACE:
            step.add_input(key, value)
        self._fork_trials(key)
        return self._changed(key, value, sys._getframe(1))

    def callee(self, number: int, function: Any) -> Any:
        """Return what a test is about to call, in a trial with options added."""
        step = self._statement
        if step is None or not self._is_watching() or self._varied_call:
            return function
        key = self._next_key(number)
        if self._task["reports_unchanged"] and self._times[number] <= _TIMES_FOR_EACH_PLACE:
            with self._busy():
                parameters = parameters_of(function, self._describer)
            if parameters:
                step.inputs.append({"key": key, "kind": "callee", "parameters": parameters})
        self._fork_trials(key)
        options = {
            name.partition(":")[2]: self._changed(name, None, sys._getframe(1))
            for name in (self._trial["changes"] if self._trial else ())
            if name.startswith(key + ":")
        }
        return functools.partial(function, **options) if options else function

    # Steps and trials

    def _is_watching(self) -> bool:
        """Return False between tests, while describing, and in the project's own threads and
        processes."""
        if self._test is None or self._is_busy:
            return False
        return self._owner == (getpid(), get_ident())

    @contextlib.contextmanager
    def _busy(self) -> Iterator[None]:
        """Switch the hooks off in the block, since describing a value may run the project's
        code."""
        self._is_busy = True
        try:
            yield
        finally:
            self._is_busy = False

    def _next_key(self, number: int) -> str:
        """Count that a place has been reached, and return the key for this time, such as `12#0`."""
        self._times[number] += 1
        return f"{number}#{self._times[number] - 1}"

    def _may_record_call(self, number: int) -> bool:
        """Count a call, and return False once enough calls of that function have been recorded."""
        self._recorded[number] += 1
        limit = _CALLS_IN_A_TRIAL if self._trial else _TIMES_FOR_EACH_PLACE
        return self._recorded[number] <= limit

    def _end_step(self, step: StepRecorder, error: Optional[BaseException]) -> None:
        """Finish a step, and add it to those that will be reported."""
        if step in self._open:
            self._open.remove(step)
        step.stop_catching(self._describer)
        if not self._is_watching():
            return
        if error is not None:
            with self._busy():
                step.error = describe_error(error, self._describer)
        if len(self._steps) < _MAX_STEPS:
            self._steps.append(step.message())

    def _fork_trials(self, place: str) -> bool:
        """Make the trials that begin here. Returns True in the copy that is to make one."""
        if self._trial:
            return False
        for trial in self._pacer.paced(self._waiting.pop(place, [])):
            if forking.fork_and_wait(trial["limit"]):
                self._trial, self._steps, self._recorded = trial, [], Counter()
                self._owner = getpid(), get_ident()
                random.seed(self._task["seed"])
                return True
        return False

    def _changed(self, key: str, value: Any, frame: Any) -> Any:
        """Return the trial's value for an input, or `value` if the trial does not change that
        one."""
        source = self._trial and self._trial["changes"].get(key)
        if not source:
            return value
        try:
            return eval(source, {**frame.f_globals, **frame.f_locals, VALUE: value})
        except (Exception, OutOfTime):
            _exit(0)  # this variation makes no sense here

    def _report(self) -> None:
        """Send the steps. A copy of the process then ends."""
        trial = self._trial["id"] if self._trial else None
        if self._trial:
            forking.stop_timer()
        fields: Dict[str, Any] = {"steps": self._steps, "marks": self._marks, "names": self._names}
        fields["times"] = self._times
        output.send("steps", test=self._test, trial=trial, **fields)
        if self._trial:
            _exit(0)


def _literals(variables: Dict[str, Any]) -> Dict[str, str]:
    """Return the source of each variable whose value is plain data."""
    sources = {name: literal(value) for name, value in list(variables.items())}
    return {name: source for name, source in sources.items() if source}
