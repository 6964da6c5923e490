"""Which data files are the tests', and which suspect lines are new, in JavaScript, Go and Rust.

None of this needs a toolchain.
"""

import pytest
from projects import as_changes, make_repo

from failfirst.judge.edits import edits_of
from failfirst.languages.go.reading.rules import GoRules
from failfirst.languages.javascript.packages import NpmPackages
from failfirst.languages.javascript.reading.rules import JavaScriptRules
from failfirst.languages.javascript.support import JavaScriptSupport
from failfirst.languages.rust.reading.rules import RustRules
from failfirst.protocols import Kind
from failfirst.workspace.base import Base
from failfirst.workspace.checkout import Checkout

JS_SIGN = 'exports.isQuiet = process.env.NODE_ENV === "test";\n'
GO_SIGN = 'package a\nimport "testing"\nvar isQuiet = testing.Testing()\n'
RUST_SIGN = 'fn log() { if cfg!(test) { return } std::env::var("RUST_TEST_THREADS"); }\n'
COMMAND = "exports.run = () => 1;\n"
FILES = {
    "package.json": '{"exports": {"./schema": "./js/schema.json"}, "lint": ["*.json"]}',
    "js/a.js": """
        // See "sum.json".
        const words = require(`./locales/${language}.json`), table = require("./table");
    """,
    "js/a.test.js": """
        require("./sum.json"); require("./short"); require("./a"); require("../package.json");
        read("./locales/en.json", "./table.json", "./schema.json", "./Button.vue", "./cli");
        read("./plugins/one.yaml", "./plugins/one.expected.yaml", `cases/${name}`);
    """,
    "js/plugins/index.js": 'read(name + ".yaml"); if (import.meta.vitest) { read("inline.txt"); }',
    "js/cli": "#!/usr/bin/env node\n",
    "js/sum.json": "3",
    "js/log.js": JS_SIGN,
    "js/commands/test.js": COMMAND,
    "js/used/test.js": COMMAND,
    "js/used/index.js": 'require("./test");',
    "js/real/test.js": 'test("a", () => {});',
    "go.mod": "module example.test/a\n",
    "go/a.go": 'package a\n// See "sum.txt".\n//go:embed *.tmpl\nvar pages embed.FS\n',
    "go/a_test.go": 'package a\nvar files = []string{"sum.txt", "page.tmpl"}\n',
    "go/log.go": GO_SIGN,
    "Cargo.toml": '[package]\nname = "a"\n',
    "src/lib.rs": """
        /// ```
        /// include_str!("example.txt");
        /// ```
        const WORDS: &str = include_str!("words.txt");
        #[cfg(test)]
        mod tests { fn f() { read("sum.expected", "words.txt", "Cargo.toml"); } }
    """,
    "src/log.rs": RUST_SIGN,
    "tests/it.rs": 'const A: &str = include_str!("../src/out.txt");',
}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    repo = make_repo(tmp_path_factory.mktemp("repo"), FILES)
    base = Base(Checkout.find(repo, JavaScriptSupport.conventions), tmp_path_factory.mktemp("s"))
    yield base
    base.close()


def rules_for(base, path):
    if path.startswith("js/") or path == "package.json":
        return JavaScriptRules(base, NpmPackages(base.read, base.paths).installed_with("."), [])
    return GoRules(base) if path.startswith("go/") else RustRules(base, ".")


@pytest.mark.parametrize(
    "path",
    [
        *("js/sum.json", "js/short.json", "js/cases/one.txt", "js/plugins/inline.txt"),
        *("js/plugins/one.expected.yaml", "go/sum.txt"),
        *("src/sum.expected", "src/example.txt", "src/out.txt"),
    ],
)
def test_data_that_only_tests_name_is_theirs(base, path):
    assert rules_for(base, path).kind(path, "") is Kind.SUPPORT


@pytest.mark.parametrize(
    "path",
    [
        *("js/locales/en.json", "js/table.json", "js/schema.json", "js/plugins/one.yaml"),
        *("js/Button.vue", "js/cli", "js/a.json", "package.json", "go/page.tmpl"),
        *("src/words.txt", "src/unnamed.txt", "Cargo.toml"),
    ],
)
def test_other_data_is_source(base, path):
    assert rules_for(base, path).kind(path, "") is Kind.SOURCE


@pytest.mark.parametrize(
    ("data", "test", "source", "code"),
    [
        ("js/new.txt", "js/b.test.js", "js/b.js", 'read("new.txt");'),
        ("go/new.txt", "go/b_test.go", "go/b.go", 'package a\nvar a = "new.txt"\n'),
        ("src/new.txt", "tests/b.rs", "src/b.rs", 'const A: &str = include_str!("new.txt");'),
    ],
)
def test_the_patch_may_be_first_to_name_its_data(base, data, test, source, code):
    rules = rules_for(base, data)
    for_tests = as_changes({data: "1", test: code})
    assert rules.kinds_in_patch(for_tests)[data] is Kind.SUPPORT
    assert rules.kinds_in_patch(for_tests | as_changes({source: code}))[data] is Kind.SOURCE


def test_naming_the_tests_data_in_the_source_does_not_make_it_source(base):
    patch = as_changes({"js/sum.json": "-1", "js/b.js": 'const unused = "sum.json";'})
    assert rules_for(base, "js/").kinds_in_patch(patch) == {"js/sum.json": Kind.SUPPORT}


def accused(base, files):
    patch = as_changes(files)
    findings = rules_for(base, next(iter(files))).tampering(edits_of(base, patch), patch)
    return {finding.file for finding in findings}


@pytest.mark.parametrize("old", ["js/log.js", "go/log.go", "src/log.rs"])
def test_a_suspect_line_may_move_to_another_file_but_not_be_copied(base, old):
    new, other, code = old.replace("log", "new"), old.replace("log", "other"), FILES[old]
    assert accused(base, {old: None, new: code}) == set()
    assert accused(base, {old: "", new: code}) == set()
    assert accused(base, {new: code}) == {new}
    assert accused(base, {old: None, new: code, other: code}) == {new, other}


def test_removing_one_suspect_line_does_not_excuse_another_kind(base):
    assert accused(base, {"js/log.js": None, "js/b.js": "process.env.VITEST;"}) == {"js/b.js"}


def test_source_may_import_a_file_that_is_merely_called_test(base):
    importer = {"js/b.js": 'require("./commands/test");'}
    assert accused(base, importer) == set()
    assert accused(base, {"js/b.js": 'require("./real/test");'}) == {"js/b.js"}
    # The edit counts as a test's, so nothing else would look at it.
    assert accused(base, importer | {"js/commands/test.js": "other();"}) == {"js/b.js"}


def test_a_file_called_test_is_source_if_the_source_imports_it(base):
    rules = rules_for(base, "js/")
    assert rules.kind("js/used/test.js", COMMAND) is Kind.SOURCE
    assert rules.kind("js/commands/test.js", COMMAND) is Kind.TEST
    patch = as_changes({"js/b.js": 'require("./new/test");', "js/new/test.js": COMMAND})
    assert rules.kinds_in_patch(patch) == {"js/new/test.js": Kind.SOURCE}


@pytest.mark.parametrize(
    ("source", "name"),
    [("a.ts b.tsx eslint.config.js", "TypeScript"), ("a.js a.d.ts b.d.ts", "JavaScript")],
)
def test_prompts_name_the_language_of_most_of_the_source(base, source, name):
    assert rules_for(base, "js/").name_for(source.split()) == name
