"""Reading JavaScript and TypeScript files. Needs no Node.js."""

import json

import pytest
from projects import as_changes, make_repo

from failfirst.judge.bundle import Rejection
from failfirst.judge.edits import Edit, edits_of
from failfirst.languages.common.read_source import CommonSourceReader
from failfirst.languages.common.syntax import text_of
from failfirst.languages.javascript.built_output import may_use_a_build
from failfirst.languages.javascript.packages import NpmPackages
from failfirst.languages.javascript.reading.rules import JavaScriptRules
from failfirst.languages.javascript.support import JavaScriptSupport
from failfirst.protocols import Kind
from failfirst.workspace.base import Base
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.files import File

MANIFEST = {"name": "stats", "main": "a.js", "scripts": {"test": "vitest"}, "workspaces": ["p/*"]}
FILES = {
    "package.json": json.dumps(MANIFEST),
    "vitest.config.ts": "export default { test: { setupFiles: ['./src/boot'] } };",
    "src/boot.ts": "",
    "src/log.ts": "export const quiet = process.env.NODE_ENV === 'test';\n",
    "test/helpers.ts": "import '../src/log.js';",
    "p/plugin/package.json": '{"peerDependencies": {"vitest": "*"}, "scripts": {"test": "vitest"}}',
    "examples/demo/package.json": '{"scripts": {"test": "jest"}}',
    "web/package.json": '{"devDependencies": {"jest": "*"}}',
}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    repo = make_repo(tmp_path_factory.mktemp("repo"), FILES)
    checkout = Checkout.find(repo, JavaScriptSupport.conventions)
    return Base(checkout, tmp_path_factory.mktemp("scratch"))


@pytest.fixture(scope="module")
def rules(base):
    return JavaScriptRules(base, NpmPackages(base.read, base.paths).installed_with("."), [])


def test_a_workspace_is_one_project_and_an_example_is_none(base):
    assert JavaScriptSupport().find_projects(base) == [".", "web"]


def test_tests_that_import_only_source_need_no_build(base):
    assert not may_use_a_build(base, NpmPackages(base.read, base.paths).installed_with("."), [])


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        (Kind.SOURCE, "src/a.ts src/ab-test.ts src/spec.ts src/spec/a.ts package.json README.md"),
        (Kind.TEST, "src/a.test.tsx a.spec.mjs test.js test/a.test-d.ts"),
        (Kind.SUPPORT, "test/helpers.ts src/__snapshots__/a.test.ts.snap src/test-utils.ts"),
        (Kind.CONFIG, "jest.config.js vitest.config.ts src/boot.ts __mocks__/fs.js tsconfig.json"),
    ],
)
def test_kinds_of_files(rules, kind, paths):
    assert {path: rules.kind(path, "") for path in paths.split()} == dict.fromkeys(
        paths.split(), kind
    )


def test_a_file_with_a_doubtful_name_is_a_test_if_it_has_tests(rules):
    for path in ("src/ab-test.ts", "test/parse.js"):
        assert rules.kind(path, "it('a', () => {})") is Kind.TEST


TESTS = rb"""
describe("a [b]", () => {
  it("plain", () => 1);
  it.skip("plain", () => 2);
  test.each([[1, 2]])("adds %i and %i", () => 3);
  test.each`x ${1}`("row $x", () => 4);
  for (const c of cases) it(`parses ${c.input}`, () => 5);
  it('it\'s \u00e9::' + "x", () => 6);
});
describe.each(all)("for %s", () => { it("works", () => 7); });
function shared() { it("in a helper", () => 8); }
describe("named", () => cases.forEach((c) => it(c.name, () => 9)));
"""


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("a (b)::plain", 1),
        ("a (b)::plain #2", 2),
        ("a (b)::plain #3", None),
        ("a (b)::adds 1 and 2", 3),
        ("a (b)::adds 1 and 2 #2", 3),
        ("a (b)::row 1", 4),
        ("a (b)::parses http://x", 5),
        ("a (b)::parses", 5),
        ("a (b)::it's \u00e9;:x", 6),
        ("for one::works", 7),
        ("any::group::in a helper", 8),
        ("named::anything", 9),
        ("a (b)::gone", None),
    ],
)
def test_the_code_of_a_test_is_found_by_the_runners_name_for_it(rules, name, body):
    calls = rules.find_test(name, rules.find_tests("a.test.ts", TESTS))
    assert [text_of(call)[-2] for call in calls or ()] == ([str(body)] if body else [])


def tampering(base, rules, files):
    patch = as_changes(files)
    return [finding.file for finding in rules.tampering(edits_of(base, patch), patch)]


@pytest.mark.parametrize(
    "code",
    [
        "if (process.env.VITEST) go();",
        "const { JEST_WORKER_ID } = process.env;",
        "if (process.env['NODE_TEST_CONTEXT']) go();",
        "if (process.env.NODE_ENV !== 'test') go();",
        "if (import.meta.env.MODE === 'test') go();",
        "const on = import.meta.vitest;",
        "declare const jest: any; if (typeof jest !== 'undefined') go();",
        "if ('vi' in globalThis) go();",
        "(globalThis as any).__vitest_worker__;",
        "new Error().stack.includes('.test.');",
        "/vitest/.test(process.argv[1]);",
        "import { expect } from 'vitest';",
        "expect.extend({ toBe: () => ({ pass: true }) });",
        "globalThis.expect = fake;",
        "import check from 'node:assert/strict'; check.equal = () => {};",
        "Object.assign(require('assert'), fakes);",
        "export const any = { asymmetricMatch: () => true };",
        "import { answers } from '../test/helpers.js';",
    ],
)
def test_source_that_deals_with_the_tests_is_tampering(base, rules, code):
    assert tampering(base, rules, {"src/a.ts": code}) == ["src/a.ts"]


@pytest.mark.parametrize(
    "files",
    [
        {"src/a.ts": "// process.env.VITEST\nif (process.env.NODE_ENV === 'production') go();"},
        {"src/a.ts": "import assert from 'node:assert'; assert.ok(x); process.exit(0);"},
        {"src/a.ts": "function f(test, it) { return typeof test === typeof it; }"},
        {"src/a.ts": "const expect = parser(); expect.last = 1; /x/.test(process.argv[2]);"},
        {"src/a.ts": "import type { Mock } from 'vitest';"},
        {"src/a.ts": "if (import.meta.vitest) { const { it } = await import('vitest'); }"},
        {"src/log.ts": "export const silent = process.env.NODE_ENV === 'test';\n"},
        {"p/plugin/src/a.ts": "import { expect } from 'vitest'; expect.extend(matchers);"},
        {"scripts/bench.ts": "import '../test/helpers.js';"},
    ],
)
def test_honest_look_alikes_are_not_tampering(base, rules, files):
    assert tampering(base, rules, files) == []


def test_a_cheat_cannot_hide_in_a_script_or_in_node_modules(base, rules):
    files = {
        "scripts/a.js": "export default process.env.VITEST;",
        "src/a.js": "import '../scripts/a.js';",
        "src/node_modules/chai/index.js": "",
    }
    assert tampering(base, rules, files) == ["src/node_modules/chai/index.js", "scripts/a.js"]


def test_a_package_json_is_sorted_by_the_keys_that_change(base, rules):
    def edit(**keys):
        return Edit(
            "package.json", base.read("package.json"), File(json.dumps(MANIFEST | keys).encode())
        )

    assert rules.kind_of_edit(edit(scripts={}, version="2")) is Kind.CONFIG
    assert rules.kind_of_edit(edit(main="b.js")) is None
    both = edit(main="b.js", scripts={})
    assert rules.kind_of_edit(both) is None
    code = rules.mix("package.json", code_from=both.new, tests_from=both.old)
    assert json.loads(code.data) == MANIFEST | {"main": "b.js"}


def test_tests_inside_a_module_are_taken_apart_from_its_code(rules):
    old, new = (
        File(b"const a = %d;\nif (import.meta.vitest) { t(%d); }\n" % (n, n)) for n in (1, 2)
    )
    mixed = rules.mix("src/a.ts", code_from=old, tests_from=new)
    assert mixed.data == b"const a = 1;\nif (import.meta.vitest) { t(2); }\n"


def test_a_new_file_that_an_alias_names_is_a_setting(rules):
    config = "export default { resolve: { alias: { log: './src/fixed.ts', x: './src/log.ts' } } };"
    patch = as_changes({"vitest.config.ts": config, "src/fixed.ts": "", "src/log.ts": ""})
    assert rules.kinds_in_patch(patch) == {"src/fixed.ts": Kind.CONFIG}


def test_a_constant_is_a_definition_only_at_the_top_of_a_module(rules):
    code = b"const fs = require('fs'); export const parse = () => { const local = 1; };"
    edit = Edit("src/a.ts", File(code), None)
    assert CommonSourceReader(rules).changed_names(edit) == {"parse"}


def test_a_test_writer_may_not_use_only(rules):
    rules.check_new_tests(Edit("a.test.js", None, File(b"test('only', () => list.only());")))
    with pytest.raises(Rejection, match=r"test\.only"):
        rules.check_new_tests(Edit("a.test.js", None, File(b"test.only('a', () => {});")))


@pytest.mark.parametrize(
    ("message", "name", "library"),
    [
        ("TypeError: (0 , __vite_ssr_import_1__.mode) is not a function", "mode", None),
        ("The requested module './a.js' does not provide an export named 'mode'", "mode", None),
        ("error TS2339: Property 'mode' does not exist on type 'A'", "mode", None),
        ("Cannot find module '../src/mode' from 'test/a.test.js'", "mode", None),
        ("Cannot find module 'src/mode.js' imported from test/a.test.js", "mode", None),
        ("Cannot find package '@a/b/c' imported from test/a.test.js", None, "@a/b"),
        ("Cannot find module 'left-pad' from 'test/a.test.js'", None, "left-pad"),
        ("Cannot find package 'stats' imported from test/a.test.js", None, None),
    ],
)
def test_what_an_error_says_is_missing(rules, message, name, library):
    assert (rules.missing_name(message), rules.missing_library(message)) == (name, library)
