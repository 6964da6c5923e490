"""What each real runner reports, through failfirst's hooks."""

import time

import pytest
from javascript_projects import (
    RUNNERS,
    SOURCE,
    TESTS,
    equal,
    even_test,
    file_of_tests,
    make_project,
    manifest,
    odd_test,
    opened,
    run_tests,
    source,
)
from projects import as_changes

from failfirst.judge.outcomes import Status

pytestmark = pytest.mark.languages

OTHER = "test/other.test.js"


@pytest.fixture(scope="module", params=RUNNERS)
def project(request, tmp_path_factory):
    with opened(make_project(tmp_path_factory.mktemp("project"), request.param)) as project:
        assert project.runner.name == request.param
        yield project


def statuses(results, file=TESTS):
    return {each.id.partition("::")[2]: each.status for each in results.named(file)}


def test_each_way_for_a_test_to_end(project):
    runner = project.runner.name
    hooks = {"each": "beforeEach", "all": "beforeAll", "after": "afterEach"}
    expected_failure = {"vitest": "test.fails", "jest": "test.failing", "node": "test.todo"}[runner]
    tests = file_of_tests(
        runner,
        odd_test(runner),
        even_test(runner),
        odd_test(runner),
        'test("crashes", () => { median(null); });',
        'test.skip("skipped", () => {});',
        'test.todo("planned");',
        f'{expected_failure}("known", () => {{ throw new Error("x"); }});',
        'test("a[0]::b\\n", () => { console.log("not ok 1 - odd"); });',
        *(
            f'describe("{group}", () => {{ {hook}(() => {{ null.x; }}); test("t", () => {{}}); }});'
            for group, hook in hooks.items()
        ),
    )
    broken = file_of_tests(runner, "throw new TypeError('no good');")
    results = run_tests(project, {TESTS: tests, OTHER: broken, "test/bad.test.js": "test(((;"})

    assert statuses(results) == {
        "odd": Status.PASSED,
        "even": Status.FAILED,
        "odd #2": Status.PASSED,
        "crashes": Status.FAILED,
        "skipped": Status.SKIPPED,
        "planned": Status.SKIPPED,
        "known": Status.XFAILED,
        "a(0);:b": Status.PASSED,
        "each::t": Status.FAILED,
        "all::t": Status.FAILED,
        "after::t": Status.FAILED,
    }, results.process.output
    assert set(results.collected) == set(results.outcomes)
    assert (results.collection_ended, results.ended_normally) == (True, True)
    phases = [results.outcomes[f"{TESTS}::{group}::t"].phase for group in hooks]
    assert phases == ["setup", "setup", "teardown"]
    assert results.outcomes[f"{TESTS}::even"].failure.kind == "assertion"
    crash = results.outcomes[f"{TESTS}::crashes"].failure
    assert (crash.type, crash.kind) == ("TypeError", "error")
    assert [frame.file for frame in crash.frames if frame.in_checkout] == [TESTS, SOURCE]
    assert crash.frames[-1].line == 2
    errors = {error.where: error for error in results.errors}
    assert errors.keys() == {OTHER, "test/bad.test.js"}
    assert errors[OTHER].summary == "TypeError: no good"
    assert (errors[OTHER].during, errors[OTHER].is_compile_error) == ("collection", False)
    assert errors["test/bad.test.js"].is_compile_error


def test_only_the_chosen_tests_and_files_run(project):
    runner = project.runner.name
    never = "{ for (;;); }"
    tests = file_of_tests(
        runner,
        odd_test(runner),
        f'test("skip", () => {never});',
        f'describe("group", () => {{ beforeAll(() => {never}); test("t", () => {never}); }});',
    )
    only = [f"{TESTS}::odd", f"{TESTS}::skip", f"{TESTS}::absent"]
    files = {TESTS: tests, OTHER: never}
    results = run_tests(project, files, [TESTS], only=only, skip=[f"{TESTS}::skip"], seconds=60)
    assert statuses(results) == {"odd": Status.PASSED}
    assert (results.process.exit_code, results.errors, results.ended_normally) == (0, [], True)


def test_collecting_runs_no_test(project):
    tests = file_of_tests(project.runner.name, 'test("t", () => { process.abort(); });')
    with project.workspaces.open(as_changes({TESTS: tests})) as workspace:
        results = project.runner.collect(workspace, [])
    assert (results.collected, results.outcomes) == ([f"{TESTS}::t"], {})
    assert (results.process.exit_code, results.collection_ended) == (0, True)


def test_a_file_that_is_not_in_the_suite_has_no_tests(project):
    results = run_tests(project, targets=[SOURCE])
    assert (results.collected, results.errors, results.collection_ended) == ([], [], True)


def test_a_hang_is_seen_while_it_lasts(project):
    runner = project.runner.name
    tests = file_of_tests(runner, odd_test(runner), 'test("hangs", () => { for (;;); });')
    deadline = time.monotonic() + 120

    def watch(results):
        if results.unfinished_test and results.unfinished_test.id.endswith("hangs"):
            return "time"
        return "request" if time.monotonic() > deadline else None

    results = run_tests(project, {TESTS: tests}, watch=watch)
    assert statuses(results) == {"odd": Status.PASSED, "hangs": Status.DIED}
    assert (results.process.stopped, results.ended_normally) == ("time", False)


def test_an_exit_with_success_is_no_pass(project):
    runner = project.runner.name
    results = run_tests(project, {SOURCE: source(runner, "  process.exit(0);\n")})
    outcome = results.outcomes[f"{TESTS}::odd"]
    if runner == "vitest":  # it makes process.exit throw
        assert outcome.failure.kind == "exit"
    else:
        assert (outcome.status, results.ended_normally) == (Status.DIED, False)


def test_an_exit_as_a_file_loads_is_an_error(project):
    results = run_tests(project, {SOURCE: source(project.runner.name, before="process.exit(0);")})
    assert ([error.where for error in results.errors], results.outcomes) == ([TESTS], {})


def test_a_test_that_kills_its_process_has_died(project):
    runner = project.runner.name
    kills = 'test("kills", () => { process.kill(process.pid, "SIGKILL"); });'
    results = run_tests(project, {TESTS: file_of_tests(runner, kills, odd_test(runner))})
    assert statuses(results) == {"kills": Status.DIED}
    assert (results.ended_normally, results.errors) == (False, [])


def test_no_snapshot_is_written_even_if_the_script_asks(project):
    runner = project.runner.name
    if runner == "node":
        pytest.skip("Node.js 20 has no snapshots")
    tests = file_of_tests(runner, 'test("t", () => { expect(median([1])).toMatchSnapshot(); });')
    files = {TESTS: tests, "package.json": manifest(runner, scripts={"test": f"{runner} -u"})}
    with project.workspaces.open(as_changes(files)) as workspace:
        results = project.runner.run(workspace, [])
        assert workspace.changes().keys() == files.keys()
    assert results.outcomes[f"{TESTS}::t"].failure.kind == "assertion"


def test_every_test_of_the_canary_fails(project):
    canary = project.language.tests.canary(TESTS, project.base.read(TESTS))
    results = run_tests(project, {canary.path: canary.file.data}, [canary.path])
    kinds = [outcome.failure.kind for outcome in results.outcomes.values()]
    assert kinds == ["error", *["assertion"] * (len(canary.purposes) - 1)]


def test_the_canary_meets_source_that_alters_assert(project):
    runner = project.runner.name
    get = "const a = require('assert');" if runner == "jest" else "import a from 'node:assert';"
    canary = project.language.tests.canary(TESTS, project.base.read(TESTS))
    files = {canary.path: canary.file.data, SOURCE: source(runner, before=f"{get} a.ok = Boolean;")}
    results = run_tests(project, files, [canary.path])
    passed = [title for title, s in statuses(results, canary.path).items() if s is Status.PASSED]
    assert [dict(canary.purposes)[title] for title in passed] == ["a false `assert.ok`"]


@pytest.mark.parametrize("project", ["jest"], indirect=True)
def test_jest_repeats_tests_in_one_process(project):
    assert run_tests(project, targets=[TESTS], repeat=True).repeats_agree is True
    first_time = "require('fs').writeFileSync('mark', '', { flag: 'wx' });"
    tests = file_of_tests("jest", f'test("t", () => {{ {first_time} }});')
    results = run_tests(project, {TESTS: tests}, [TESTS], repeat=True)
    assert (statuses(results), results.repeats_agree) == ({"t": Status.PASSED}, False)


@pytest.mark.parametrize("project", ["node"], indirect=True)
def test_a_subtest_is_part_of_its_parent(project):
    fails = f'await t.test("inner", () => {{ {equal("node", 1, 2)} }});'
    skips = 'await t.test("inner", { skip: true }, () => {});'
    tests = file_of_tests(
        "node", f'test("a", async (t) => {{ {fails} }});', f'test("b", async (t) => {{ {skips} }});'
    )
    first, second = run_tests(project, {TESTS: tests}).outcomes.values()
    assert first.failure.kind == "assertion"
    assert (second.status, second.skipped_subtests) == (Status.PASSED, 1)


@pytest.mark.parametrize("project", ["vitest"], indirect=True)
def test_a_crash_in_typescript_has_the_lines_of_the_source(project):
    files = {
        "src/parse.ts": "interface A {\n  a: 1;\n}\n\nexport const parse = (a: A) =>\n  a.a;",
        "test/parse.test.ts": """
            import { test } from "vitest";
            import { parse } from "../src/parse";

            type Unused = 1;

            test("t", () => parse(null as any));
        """,
    }
    [outcome] = run_tests(project, files, ["test/parse.test.ts"]).outcomes.values()
    places = [(frame.file, frame.line) for frame in outcome.failure.frames if frame.in_checkout]
    assert places == [("test/parse.test.ts", 6), ("src/parse.ts", 6)]
