"""Following package.json scripts to the commands that they come to. Needs no Node.js."""

import json
import random
from pathlib import Path

import pytest

from failfirst.languages.javascript.packages import NpmPackages
from failfirst.languages.javascript.running.commands import for_a_person, with_hooks
from failfirst.languages.javascript.running.suite import find_test_command
from failfirst.workspace.files import File


def suite_of(manifests, other_files=None):
    files = {
        f"{folder}/package.json".removeprefix("./"): File(json.dumps(content).encode())
        for folder, content in manifests.items()
    }
    files |= {path: File(text.encode()) for path, text in (other_files or {}).items()}
    packages = NpmPackages(files.get, files)
    command = find_test_command(packages, ".")
    return command and command.suite(packages)


def suite_of_scripts(test, **others):
    return suite_of({".": {"scripts": {"test": test, **others}}})


@pytest.mark.parametrize(
    ("script", "runner", "command"),
    [
        ("vitest", "vitest", "vitest"),
        ("pnpm lint && pnpm vitest run --typecheck", "vitest", "vitest run --typecheck"),
        ("cross-env TZ=UTC npm run unit -- --ci", "jest", "TZ=UTC jest --ci"),
        ("export A='b && c'; npx -y jest || true", "jest", "A='b && c' jest"),
        ("run-s lint un*", "jest", "jest"),
        ("node --run unit", "jest", "jest"),
        ("c8 node --test 'test/**/*.js'", "node", "c8 node --test 'test/**/*.js'"),
        ("tsx --test", "node", "tsx --test"),
        (
            "node --x node_modules/jest/bin/jest.js",
            "jest",
            "node --x node_modules/jest/bin/jest.js",
        ),
        ("react-scripts test", "jest", "react-scripts test"),
    ],
)
def test_the_runner_is_found_and_linters_are_left_out(script, runner, command):
    suite = suite_of_scripts(script, lint="eslint . && node check.js", unit="jest")
    assert [(step.runner, step.command.text) for step in suite.runs] == [(runner, command)]
    assert suite.preparations == []


@pytest.mark.parametrize("script", ["mocha", "echo jest", "npm test", "node test.js", "'", ""])
def test_a_script_with_no_known_runner_is_no_suite(script):
    assert suite_of_scripts(script) is None


@pytest.mark.parametrize(
    "manifest", [[], {"scripts": 3}, {"scripts": {"test": 3}, "workspaces": 3}]
)
def test_a_damaged_manifest_is_no_suite(manifest):
    assert suite_of({".": manifest}) is None


def test_no_script_makes_the_reader_fail():
    words = [*"'\"\\&|;()$`> \n", "npm", "pnpm", "run", "test", "cd", "..", "/", "--", "jest", "-C"]
    words += ["A=b", "npx", "node", "--run", "--filter", "exec", "yarn", "env"]
    chance = random.Random(0)
    for _ in range(500):
        suite = suite_of_scripts(" ".join(chance.choices(words, k=chance.randint(1, 7))))
        for step in suite.runs if suite else ():
            assert not step.folder.startswith(("/", ".."))
            assert "/hooks/" in with_hooks(step, Path("/hooks"), None, is_partial=False)


def test_only_what_precedes_a_runner_can_be_its_build():
    suite = suite_of_scripts(
        "npm run build && tsc --noEmit && mocha && jest && rm x", build="a | b", pretest="gen"
    )
    steps = [(step.command.text, step.is_pretest) for step in suite.preparations]
    assert steps == [("gen", True), ("a | b", False)]
    assert texts(suite.others) == ["gen", "a | b", "mocha", "rm x"]
    assert texts(suite.left_out) == ["tsc --noEmit"]


def texts(steps):
    return [step.command.text for step in steps]


@pytest.mark.parametrize(
    ("scripts", "others", "left_out"),
    [
        ({"test": "node --test && node smoke.js"}, ["node smoke.js"], []),
        ({"test": "mocha && node --test"}, ["mocha"], []),
        ({"test": "jest", "posttest": "node a.js && eslint ."}, ["node a.js"], ["eslint ."]),
        ({"test": "jest && node a.js | diff - a.txt"}, ["node a.js | diff - a.txt"], []),
        ({"test": "jest && node a.js || true"}, ["node a.js || true"], []),
        ({"test": "jest && if [ -f a ]; then b; fi"}, ["if [ -f a ]; then b; fi"], []),
        ({"test": "jest && cat lcov.info | coveralls"}, [], ["cat lcov.info | coveralls"]),
        ({"test": "node --test | tap-spec && codecov"}, [], ["tap-spec", "codecov"]),
        ({"test": "npm run lint && jest", "lint": "node style.js"}, [], ["node style.js"]),
        ({"test": "jest && npm audit"}, [], ["npm audit"]),
    ],
)
def test_each_step_either_runs_or_is_named_in_a_note(scripts, others, left_out):
    suite = suite_of_scripts(**scripts)
    assert (texts(suite.others), texts(suite.left_out)) == (others, left_out)
    assert suite.preparations == []
    assert all(f"`{text}`" in " ".join(suite.notes()) for text in left_out)


@pytest.mark.parametrize("name", ["prelint", "postlint"])
def test_tests_that_run_beside_a_linting_script_belong_to_the_suite(name):
    suite = suite_of_scripts("npm run lint && jest unit", lint="eslint .", **{name: "jest rules"})
    assert [step.command.text for step in suite.runs] == ["jest rules", "jest unit"]


def test_what_follows_the_tests_of_one_package_is_no_build_for_the_next():
    member = {"scripts": {"test": "jest && node smoke.js", "posttest": "rm -r dist"}}
    suite = suite_of({".": {"workspaces": ["p/*"]}, "p/a": member, "p/b": member})
    assert (suite.preparations, texts(suite.others)) == ([], ["node smoke.js", "rm -r dist"] * 2)


@pytest.mark.parametrize(
    ("script", "folders"),
    [
        (None, ["p/lib", "p/app"]),
        ("npm test --workspaces --if-present", ["p/lib", "p/app"]),
        ("pnpm -r run test", ["p/lib", "p/app"]),
        ("turbo run test", ["p/lib", "p/app"]),
        ("pnpm --filter app test", ["p/app"]),
        ("pnpm --filter='!app' test", ["p/lib"]),
        ("npm test -w p/lib", ["p/lib"]),
        ("cd p/app && npm t", ["p/app"]),
    ],
)
def test_a_workspace_runs_its_packages_with_dependencies_first(script, folders):
    member = {"scripts": {"test": "vitest"}}
    manifests = {
        ".": {"scripts": {"test": script}},
        "p/app": member | {"name": "app", "dependencies": {"lib": "*"}},
        "p/lib": member | {"name": "lib"},
        "p/old": member,
        "p/lib/fixture": member,
    }
    suite = suite_of(manifests, {"pnpm-workspace.yaml": "packages: ['p/*', '!p/old']"})
    assert [step.folder for step in suite.runs] == folders


def test_named_files_replace_those_of_a_node_script():
    [step] = suite_of_scripts("node --import tsx --test test/*.ts > log").runs
    command = with_hooks(step, Path("/hooks"), ["test/a b.ts"], is_partial=True)
    assert command.endswith(" --import tsx --test './test/a b.ts'")


def test_the_command_for_a_person_quotes_what_it_is_given():
    [step] = suite_of_scripts("TZ=UTC vitest --coverage").runs
    command = for_a_person(step, ["a b.test.ts"], "x $(y)")
    assert command == "TZ=UTC npx vitest --run '--testNamePattern=x ..y.' 'a b.test.ts'"
