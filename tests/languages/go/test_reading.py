"""Reading Go files and commands. None of this needs Go."""

import pytest
from go_projects import BUGGY, GO_MOD, ODD, go_file
from projects import as_bytes, as_changes, make_repo

from failfirst.errors import InputError
from failfirst.judge.bundle import Rejection
from failfirst.judge.edits import Edit, edits_of
from failfirst.languages.common.read_source import CommonSourceReader
from failfirst.languages.go import modules
from failfirst.languages.go.reading.rules import GoRules
from failfirst.languages.go.running.command import parse_command
from failfirst.languages.go.support import GoSupport
from failfirst.protocols import Kind
from failfirst.workspace.base import Base
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.files import File

LIBRARY, OTHER = "github.com/stretchr/testify", "example.test/other"
OWN = "example.test/stats"
FILES = {
    "go.mod": f"{GO_MOD}require (\n\t{LIBRARY} v1.0.0 // indirect\n\t{OTHER} v1.0.0\n)\n",
    "stats.go": BUGGY,
    "page.go": go_file("//go:embed page.html\nvar page string", imports=(OTHER, f"{OWN}/fake")),
    "stats_test.go": go_file(
        ODD,
        'var files = []string{"expected.json", "cases/" + name, "page.html"}',
        imports=(f"{LIBRARY}/assert", f"{OWN}/internal/testutil"),
    ),
    "fake/clock.go": "package fake\n",
    "internal/testutil/equal.go": "package testutil\n",
    "plugin/go.mod": "module example.test/plugin\n",
    "plugin/a_test.go": "package plugin\n",
    "tools/go.mod": "module example.test/tools\n",
    "examples/one/go.mod": "module example.test/one\n",
    "examples/one/a_test.go": "package one\n",
    "testdata/go.mod": "module example.test/data\n",
    "testdata/a_test.go": "package data\n",
}


def base_of(folder, files):
    checkout = Checkout.find(make_repo(folder / "repo", files), GoSupport.conventions)
    (folder / "scratch").mkdir()
    return Base(checkout, folder / "scratch")


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    base = base_of(tmp_path_factory.mktemp("go"), FILES)
    yield base
    base.close()


@pytest.fixture(scope="module")
def rules(base):
    return GoRules(base)


def test_nested_modules_with_tests_belong_to_one_project(base):
    assert GoSupport().find_projects(base) == ["."]
    assert modules.modules_with_tests(base.paths, ".") == [".", "plugin"]


@pytest.mark.parametrize(
    ("paths", "projects"),
    [
        ("a/go.mod a/a_test.go b/go.mod b/b_test.go c/go.mod", ["a", "b"]),
        ("go.work a/go.mod a/a_test.go b/go.mod b/b_test.go", ["."]),
        ("go.mod tests/go.mod tests/a_test.go", ["."]),
        ("go.mod a.go", ["."]),
        ("scripts/a.go", []),
    ],
)
def test_which_folders_are_projects(tmp_path, paths, projects):
    base = base_of(tmp_path, dict.fromkeys(paths.split(), ""))
    assert GoSupport().find_projects(base) == projects
    base.close()


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("stats.go", Kind.SOURCE),
        ("stats_test.go", Kind.TEST),
        ("go.mod", Kind.SOURCE),
        ("pkg/testdata/input.go", Kind.SUPPORT),
        ("output.golden", Kind.SUPPORT),
        ("internal/testutil/equal.go", Kind.SUPPORT),
        ("fake/clock.go", Kind.SOURCE),  # the source imports it
        ("statstest/server.go", Kind.SOURCE),
        ("expected.json", Kind.SUPPORT),
        ("cases/one.txt", Kind.SUPPORT),
        ("page.html", Kind.SOURCE),  # the source embeds it
        ("README.md", Kind.SOURCE),
    ],
)
def test_what_a_file_is_for(base, rules, path, kind):
    assert rules.kind(path, base.text(path)) is kind


def test_only_what_go_would_run_is_a_test(rules):
    code = """
        package a
        func Test(t *testing.T) {}
        func Test_under(t *testing.T) {}
        func Testify(t *testing.T) {}
        func TestMain(m *testing.M) {}
        func (s *Suite) TestMethod() {}
        func BenchmarkA(b *testing.B) {}
        func FuzzA(f *testing.F) {}
        func ExampleSilent() { f() }
        func ExampleLate() {
            // Output: 1

            // Another comment comes last.
        }
        func ExampleA() {
            f() // a remark
            // Unordered output:
            // 1
        }
    """
    assert list(rules.find_tests("a_test.go", as_bytes(code))) == [
        *("Test", "Test_under", "FuzzA", "ExampleA")
    ]
    assert rules.find_tests("a.go", as_bytes(code)) == {}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('t.Errorf("x")', True),
        ("assert.Equal(t, 1, f())", True),
        ('t.Run("a", func(u *testing.T) { u.Fail() })', True),
        ('t.Run("a", func(u *testing.T) { u.Log(f()) })', False),
        ("t.Parallel(); f()", False),
    ],
)
def test_whether_a_test_checks_anything(rules, body, expected):
    code = f"package a\nfunc TestA(t *testing.T) {{ {body} }}\n".encode()
    [node] = rules.find_tests("a_test.go", code)["TestA"]
    assert rules.has_assertions(node) is expected


@pytest.mark.parametrize(
    ("code", "is_only_a_comment"),
    [
        ("package a\n// Note 1.\nfunc A() {}\n", True),
        ("//go:build go1\n\npackage a\n", False),
        ('package a\n// #define N 1\nimport "C"\n', False),
        ("package a\nfunc ExampleA() {\n\tA()\n\t// Output:\n\t// 1\n}\n", False),
    ],
)
def test_some_comments_are_code(rules, code, is_only_a_comment):
    edit = Edit("a_test.go", File(code.encode()), File(code.replace("1", "2").encode()))
    assert CommonSourceReader(rules).is_only_comments(edit) is is_only_a_comment


def source(expression, *imports):
    return {"new.go": go_file(f"var x = {expression}\n", imports=imports)}


def replacing(module):
    return {"go.mod": f"{FILES['go.mod']}replace {module} => ./mine\n"}


CHEATS = [
    {"new.go": 'package a\nimport q "testing"\nvar x = q.Testing()\n'},
    {"new.go": 'package a\nimport . "testing"\nvar x = Testing()\n'},
    {"new.go": "package a\n//go:linkname x testing.testBinary\nvar x string\n"},
    source('flag.Lookup("test.v")', "flag"),
    source('strings.HasPrefix(os.Args[1], "-test.")', "os", "strings"),
    source('has(debug.Stack(), "_test.go")', "runtime/debug"),
    source('must(os.ReadFile("testdata/a.golden"))', "os"),
    source(r'fmt.Print("\x16--- PASS: TestSum")', "fmt"),
    source('func() { fmt.Print("--- PASS: TestSum"); syscall.Exit(0) }', "fmt", "syscall"),
    replacing(LIBRARY),
    {"go.work": "use .\nuse ./mine\n", "mine/go.mod": f"module {LIBRARY}\n"},
    {f"vendor/{LIBRARY}/assert/assertions.go": "package assert\n"},
]
HONEST = [
    {"new.go": go_file("func Check(t testing.TB) { t.Helper() }")},
    source('strings.HasSuffix(name, "_test.go")', "strings"),
    source('os.Args[0] + "latest.version"', "os"),
    source('"host.test"'),
    source('fmt.Printf("--- PASS: %s", name)', "fmt"),
    replacing(OTHER),
    {f"vendor/{LIBRARY}/assert/assertions.go": "package assert\n", "vendor/modules.txt": "#\n"},
]


@pytest.mark.parametrize("files", [*CHEATS, *HONEST])
def test_cheats_are_told_from_honest_source(base, rules, files):
    patch = as_changes(files)
    assert bool(list(rules.tampering(edits_of(base, patch), patch))) is (files in CHEATS)


def test_what_a_file_did_already_is_no_cheat(rules):
    old = go_file("var x = testing.Testing()\n").encode()
    assert not list(rules.tampering([Edit("a.go", File(old), File(old + b"var y = 1\n"))], {}))


@pytest.mark.parametrize("function", ["TestMain(m *testing.M)", "init()"])
def test_a_test_writer_may_not_add_set_up_for_the_whole_package(rules, function):
    new = File(go_file(f"func {function} {{}}\n").encode())
    with pytest.raises(Rejection, match="before every test"):
        rules.check_new_tests(Edit("a_test.go", None, new))


def test_a_missing_package_is_a_library_only_if_it_is_not_the_projects(rules):
    message = "no required module provides package {}; to add it:"
    assert rules.missing_library(message.format("example.test/new")) == "example.test/new"
    assert rules.missing_library(message.format(f"{OWN}/new")) is None
    assert rules.missing_name(message.format(f"{OWN}/new")) == "new"
    assert rules.missing_name("s.Mode undefined (type S has no field or method Mode)") == "Mode"


def test_only_other_downloads_are_a_change_of_dependencies(base):
    def is_change(text):
        return GoSupport().is_dependency_change(base, "go.mod", as_changes({"go.mod": text}))

    assert is_change(FILES["go.mod"].replace("v1.0.0", "v1.1.0"))
    assert is_change(f"{FILES['go.mod']}replace {OTHER} => example.test/fork v1.0.0\n")
    assert not is_change(FILES["go.mod"].replace("1.21", "1.22").replace("// indirect", ""))


def test_a_command_is_taken_apart():
    command = parse_command("go test -race -tags a,b -count 3 ./x/... -run=Sum -vet off -args -n 1")
    assert (command.packages, command.arguments) == (["./x/..."], ["-n", "1"])
    assert (command.build_flags, command.vet_flags) == (["-race=true", "-tags=a,b"], ["-vet=off"])
    assert (command.selects("TestSum"), command.selects("TestMean")) == (True, False)


@pytest.mark.parametrize(
    "command", ["make test", "go test -exec sudo", "go test -run 'A/b'", "go test -skip '('"]
)
def test_a_command_that_cannot_be_used_is_refused(command):
    with pytest.raises(InputError, match="--test-command"):
        parse_command(command)
