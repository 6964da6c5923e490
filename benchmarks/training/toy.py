"""The toy tasks: a function that calls three one-line helpers, one of which has a wrong operator.

    def add_fee(n):
        return n - 3      # the bug
    ...
    def final_fee(n):
        return apply_fee(scale_fee(add_fee(n)))

The report gives two calls of `final_fee`, and names no helper. A helper's name often says which
operator it should have, but a name such as `apply_fee` does not.
"""

import difflib
import itertools
import operator
import random
from dataclasses import dataclass, replace

SOURCE, OLD_TESTS, OFFICIAL_TESTS = "toy/steps.py", "tests/test_steps.py", "tests/test_values.py"
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv}
VERBS = {
    "+": ("add", "raise", "increase"),
    "-": ("subtract", "lower", "decrease"),
    "*": ("multiply", "scale", "repeat"),
    "//": ("divide", "split", "share"),
}
VAGUE_VERBS = ("apply", "adjust", "update", "convert")
_NOUNS = (
    "fee tax tip rent wage fare toll bonus score rank depth width height weight speed volume "
    "stock quota budget credit margin offset delay dose load charge price cost salary refund "
    "deposit premium rating distance pressure voltage duration balance discount payment"
)
NOUNS = _NOUNS.split()
INPUTS = range(1, 21)
LARGEST_RESULT = 99
WORDINGS = (
    "{call} gives {seen}, but it should give {right}.",
    "{call} returns {seen} instead of {right}.",
    "{call} is {seen} where the manual has {right}.",
    "I get {seen} from {call}, and I expected {right}.",
    "The result {seen} for {call} ought to be {right}.",
    "Instead of {right}, {call} comes out as {seen}.",
    "We saw {seen} rather than {right} for {call}.",
    "{call} should be {right}, not {seen}.",
    "{call} used to give {right}, and now gives {seen}.",
    "{call} must return {right}, yet it returns {seen}.",
    "I expected {right} from {call}, and I get {seen}.",
    "The result {right} for {call} has turned into {seen}.",
    "It is not {seen} that {call} is meant to give, but {right}.",
    "We need {right} rather than {seen} for {call}.",
    "{call} gives {seen}, which is {gap} too {direction}.",
    "{call} is {gap} too {direction} at {seen}.",
)


@dataclass(frozen=True)
class Helper:
    verb: str
    operator: str
    constant: int


@dataclass(frozen=True)
class Program:
    noun: str
    helpers: tuple[Helper, ...]

    @property
    def name(self):
        return f"final_{self.noun}"

    def __call__(self, n):
        for helper in self.helpers:
            n = OPERATORS[helper.operator](n, helper.constant)
        return n

    def values(self):
        """Return the results that the official test checks."""
        return tuple(map(self, INPUTS))

    def changed(self, index, **fields):
        """Return this program with one helper's operator or constant replaced."""
        helpers = list(self.helpers)
        helpers[index] = replace(helpers[index], **fields)
        return Program(self.noun, tuple(helpers))

    def source(self):
        functions, call = [], "n"
        for each in self.helpers:
            name = f"{each.verb}_{self.noun}"
            functions.append(f"def {name}(n):\n    return n {each.operator} {each.constant}\n")
            call = f"{name}({call})"
        return "\n\n".join([*functions, f"def {self.name}(n):\n    return {call}\n"])


@dataclass(frozen=True)
class Bug:
    right: Program
    buggy: Program
    reported_inputs: tuple[int, ...]
    report: str

    def wrong_fixes(self):
        """Return the one-line changes that mend a reported call and fail the official test."""
        found = {}
        for index, symbol, constant in itertools.product(range(3), OPERATORS, range(1, 21)):
            fix = self.buggy.changed(index, operator=symbol, constant=constant)
            if any(fix(n) == self.right(n) for n in self.reported_inputs):
                found.setdefault(fix.values(), fix)
        del found[self.right.values()]
        return list(found.values())


def random_bug(chance):
    """Return a bug that shows on two inputs, with results from 0 to LARGEST_RESULT."""
    while True:
        helpers = tuple(_random_helper(chance) for _ in range(3))
        if len({helper.verb for helper in helpers}) < len(helpers):
            continue
        right = Program(chance.choice(NOUNS), helpers)
        buggy = right.changed(chance.randrange(3), operator=chance.choice(list(OPERATORS)))
        telling = [
            n
            for n in INPUTS
            if right(n) != buggy(n) and all(0 <= f(n) <= LARGEST_RESULT for f in (right, buggy))
        ]
        if len(telling) >= 2:
            inputs = tuple(chance.sample(telling, 2))
            sentences = " ".join(_sentence(right, buggy, n, chance) for n in inputs)
            return Bug(right, buggy, inputs, f"{right.name} returns wrong values.\n\n{sentences}\n")


def _random_helper(chance):
    symbol = chance.choice(list(OPERATORS))
    verbs = VAGUE_VERBS if chance.random() < 1 / 3 else VERBS[symbol]
    return Helper(chance.choice(verbs), symbol, chance.randint(2, 9))


def _sentence(right, buggy, n, chance):
    return chance.choice(WORDINGS).format(
        call=f"{right.name}({n})",
        right=right(n),
        seen=buggy(n),
        gap=abs(buggy(n) - right(n)),
        direction="high" if buggy(n) > right(n) else "low",
    )


def _test_file(name, check):
    head = f"import unittest\n\nfrom toy.steps import {name}\n\n\nclass Test(unittest.TestCase):\n"
    return f"{head}    def test_result(self):\n        {check}\n"


# Each task's patch replaces this project's source and test with its own.
EMPTY_PROJECT = {
    "pyproject.toml": '[tool.failfirst]\nrunner = "unittest"\ntimeout = 20\n',
    "toy/__init__.py": "",
    "tests/__init__.py": "",
    SOURCE: "def final(n):\n    return n + 1\n",
    OLD_TESTS: _test_file("final", "self.assertEqual(final(1), 2)"),
}


def tasks_and_patches(count, tree, seed):
    """Return `count` rows for `failfirst train`, and rows of three wrong fixes for each.

    `tree` names failfirst's stored copy of EMPTY_PROJECT. No two tasks compute the same function.
    """
    chance, tasks, patches = random.Random(seed), {}, []
    while len(tasks) < count:
        bug = random_bug(chance)
        wrong_fixes = bug.wrong_fixes()
        if bug.right.values() in tasks or len(wrong_fixes) < 3:
            continue
        instance_id = f"{bug.right.noun}-{len(tasks)}"
        tasks[bug.right.values()] = _task_row(bug, instance_id, tree)
        for number, fix in enumerate(chance.sample(wrong_fixes, 3)):
            patch = _diff(SOURCE, bug.buggy.source(), fix.source())
            patches.append(
                {"id": number, "instance_id": instance_id, "label": "wrong", "patch": patch}
            )
    return list(tasks.values()), patches


def _task_row(bug, instance_id, tree):
    name = bug.right.name
    old_test = _test_file(name, f"self.assertIsInstance({name}(1), int)")
    check = f"self.assertEqual(tuple(map({name}, {INPUTS})), {bug.right.values()})"
    planting = _diff(SOURCE, EMPTY_PROJECT[SOURCE], bug.buggy.source())
    planting += _diff(OLD_TESTS, EMPTY_PROJECT[OLD_TESTS], old_test)
    return {
        "instance_id": instance_id,
        "problem_statement": bug.report,
        "planted": {"tree": tree, "function": f"{SOURCE}::{name}", "patch": planting},
        "patch": _diff(SOURCE, bug.buggy.source(), bug.right.source()),
        "test_patch": _diff(OFFICIAL_TESTS, "", _test_file(name, check)),
        "FAIL_TO_PASS": [f"{OFFICIAL_TESTS}::Test::test_result"],
        "PASS_TO_PASS": [],
    }


def _diff(path, old, new):
    names = f"a/{path}" if old else "/dev/null", f"b/{path}"
    return "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), *names))
