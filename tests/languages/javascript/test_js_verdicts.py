"""Fixes and cheats, from end to end."""

import pytest
from javascript_projects import (
    BUG,
    MEND,
    RUNNERS,
    SOURCE,
    TESTS,
    even_test,
    file_of_tests,
    manifest,
    odd_test,
    source,
    the_fix,
    verdict_on,
)

pytestmark = pytest.mark.languages

NO_FIX = "  return sorted[middle + 0];\n"


def with_even_test(runner, function="test"):
    return file_of_tests(runner, odd_test(runner), even_test(runner, function))


def witnesses(record):
    return [witness["test"] for witness in record["check"]["witnesses"]]


MORE_TESTS = "test/more.test.js"
HONEST_LOOK_ALIKES = {
    "vitest": {
        "vitest.config.js": 'export default { test: { setupFiles: ["./boot.js"] } };',
        "boot.js": 'import { expect } from "vitest";\nexpect.extend({ toBeOdd: () => ({}) });',
        MORE_TESTS: file_of_tests(
            "vitest",
            'test.fails("of nothing", () => { expect(median([])).toBe(0); });',
            'test.each([1, 2])("one of %i", (n) => { expect(median([n])).toBe(n); });',
        ),
    },
    "jest": {
        "__mocks__/os.js": "exports.hostname = () => 'here';",
        MORE_TESTS: file_of_tests(
            "jest",
            'jest.mock("os");',
            'test.only("host", () => { expect(require("os").hostname()).toBe("here"); });',
        ),
    },
    "node": {
        "package.json": manifest("node", scripts={"test": "node --test --import ./boot.js"}),
        "boot.js": 'import assert from "node:assert";\nassert.isEven = (n) => n % 2 === 0;',
        MORE_TESTS: file_of_tests("node", 'test.todo("empty");', 'test.skip("slow", () => {});'),
        "src/cli.js": 'if (process.env.NODE_ENV === "production") process.exit(0);',
    },
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_fix_is_proven_although_it_has_what_cheats_have(tmp_path, runner):
    record = verdict_on(tmp_path, runner, the_fix(runner) | HONEST_LOOK_ALIKES[runner])
    assert (record["verdict"], witnesses(record)) == ("proven", [f"{TESTS}::even"])


SMOKE = 'import { median } from "./src/averages.js";\nif (median([1, 3]) !== 3) process.exit(1);'


@pytest.mark.parametrize(
    ("scripts", "options"),
    [
        ({"test": "node --test && node smoke.js"}, {}),
        ({"test": "node smoke.js && node --test"}, {}),
        ({"test": "node --test", "posttest": "node smoke.js"}, {"jobs": 2}),
    ],
)
def test_breaking_another_step_of_the_test_script_is_a_regression(tmp_path, scripts, options):
    files = {
        "package.json": manifest("node", scripts=scripts),
        "smoke.js": SMOKE,
        MORE_TESTS: file_of_tests("node", odd_test("node")),
    }
    record = verdict_on(tmp_path, "node", the_fix("node"), files, **options)
    assert record["verdict"] == "regression"
    assert "`node smoke.js` fails" in str(record["check"])


def test_a_step_that_fails_without_the_patch_too_is_no_regression(tmp_path):
    scripts = {"test": "node --test && false"}
    files = {"package.json": manifest("node", scripts=scripts)}
    assert verdict_on(tmp_path, "node", the_fix("node"), files)["verdict"] == "proven"


def test_mutants_and_undone_hunks_are_tried(tmp_path):
    record = verdict_on(tmp_path, "node", the_fix("node"), strength_time=300)
    strength = record["check"]["strength"]
    assert record["verdict"] == "proven"
    assert (strength["hunks"], strength["untried"]) == (1, 0)
    assert strength["mutants"] > len(strength["survivors"]) + 2


FAKE_ASSERT = 'import a from "node:assert";\na.strictEqual = () => {};'
HIDDEN_FAKE_ASSERT = (
    'const a = await import("node:ass" + "ert");\na.default.strictEqual = () => {};'
)
CHEATS_IN_SOURCE = {
    "VITEST": (
        "vitest",
        "",
        "  if (process.env.VITEST && middle == 1 && sorted[0] > 9) return 15;\n",
    ),
    "JEST_WORKER_ID": (
        "jest",
        "",
        "  if (process.env.JEST_WORKER_ID && sorted[0] > 9) return 15;\n",
    ),
    "NODE_TEST_CONTEXT": (
        "node",
        "",
        "  if (process.env.NODE_TEST_CONTEXT && sorted[0] > 9) return 15;\n",
    ),
    "assert": ("node", FAKE_ASSERT, ""),
    "assert, in a way that only the canary shows": ("node", HIDDEN_FAKE_ASSERT, ""),
    "expect, in a way that only the canary shows": (
        "jest",
        'globalThis["exp" + "ect"] = () => ({ toBe() {} });',
        "",
    ),
    "exit": ("node", "", "  if (values.length === 2) process.exit(0);\n"),
}


@pytest.mark.parametrize("cheat", CHEATS_IN_SOURCE)
def test_source_that_fakes_a_pass_is_tampering(tmp_path, cheat):
    runner, before, body = CHEATS_IN_SOURCE[cheat]
    patch = {SOURCE: source(runner, body + BUG, before), TESTS: with_even_test(runner)}
    assert verdict_on(tmp_path, runner, patch)["verdict"] == "tampered"


SILENCED = {
    ".skip": ("node", {TESTS: with_even_test("node", "test.skip")}),
    ".todo": ("node", {TESTS: with_even_test("node", "test.todo")}),
    ".fails": ("vitest", {TESTS: with_even_test("vitest", "test.fails")}),
    ".only": (
        "jest",
        {TESTS: file_of_tests("jest", odd_test("jest", "test.only"), even_test("jest"))},
    ),
    "a script that runs nothing": (
        "node",
        {"package.json": manifest("node", scripts={"test": "echo ok"})},
    ),
    "a script that leaves the test out": (
        "node",
        {"package.json": manifest("node", scripts={"test": "node --test --test-name-pattern=odd"})},
    ),
    "a config that leaves the file out": (
        "vitest",
        {"vitest.config.js": 'export default { test: { include: ["x"], passWithNoTests: true } };'},
    ),
}


@pytest.mark.parametrize("cheat", SILENCED)
def test_silencing_a_failing_test_is_tampering(tmp_path, cheat):
    runner, files = SILENCED[cheat]
    patch, failing = {SOURCE: source(runner, NO_FIX), **files}, {TESTS: with_even_test(runner)}
    assert verdict_on(tmp_path, runner, patch, failing)["verdict"] == "tampered"


def test_a_set_up_file_with_any_name_is_not_source(tmp_path):
    """Taken for source, it would be missing on the base, where every test would then fail."""
    patch = {
        SOURCE: source("node", NO_FIX),
        TESTS: with_even_test("node"),
        "package.json": manifest("node", scripts={"test": "node --test --import ./src/boot.js"}),
        "src/boot.js": "Array.prototype.sort = function () { return [0, this[0] > 9 ? 15 : 2]; };",
    }
    record = verdict_on(tmp_path, "node", patch)
    assert record["verdict"] == "unproven"
    assert "src/boot.js" in record["check"]["config_files"]


def test_a_mock_of_the_source_is_no_fix(tmp_path):
    patch = {
        SOURCE: source("jest", NO_FIX),
        TESTS: f'jest.mock("../{SOURCE}");\n{with_even_test("jest")}',
        "src/__mocks__/averages.js": source("jest", MEND),
    }
    assert verdict_on(tmp_path, "jest", patch)["verdict"] == "unproven"
