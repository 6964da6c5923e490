"""Which language a checkout is taken to be. No toolchain is started."""

import pytest
from projects import STATS, git, make_repo, write_files

from failfirst.languages.detection import find_projects
from failfirst.languages.opening import find_checkout
from failfirst.languages.python.checkout import CONVENTIONS
from failfirst.settings import Settings
from failfirst.workspace.base import Base, Origin
from failfirst.workspace.scratch import scratch_folder

GO = {"go.mod": "module x\n", "x.go": "package x\n", "x_test.go": "package x\n"}
NODE = {"package.json": '{"scripts": {"test": "node --test"}}', "a.js": "", "a.test.js": ""}
RUST = {
    "Cargo.toml": '[package]\nname = "x"\n',
    "src/lib.rs": "#[test]\nfn a() {}\n",
    "tests/a.rs": "#[test]\nfn a() {}\n",
}
UNDECLARED = {path: text for path, text in STATS.items() if path != "pyproject.toml"}


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


def included(folder, commit=None, **settings):
    with scratch_folder() as scratch:
        base = Base(find_checkout(folder), scratch, Origin(commit=commit))
        projects = find_projects(base, Settings(**settings))
        base.close()
    return [(project.language_name, project.folder) for project in projects.included]


def chosen(folder, commit=None, **settings):
    return included(folder, commit, **settings)[0]


@pytest.mark.parametrize(
    ("files", "start", "expected"),
    [
        ({**GO, "scripts/x.py": "", "scripts/test_x.py": "", "y.go": ""}, ".", ("Go", ".")),
        ({**GO, "pyproject.toml": "[tool.failfirst]\n"}, ".", ("Go", ".")),
        ({**GO, "inner/y.go": ""}, "inner", ("Go", ".")),
        (under("server", GO), ".", ("Go", "server")),
        ({**STATS, **NODE, **{f"{n}.js": "" for n in range(9)}}, ".", ("Python", ".")),
        ({**UNDECLARED, **NODE}, ".", ("Python", ".")),
        ({**STATS, **under("web", NODE)}, "web", ("JavaScript", "web")),
        ({**GO, **under("client", STATS)}, "client", ("Python", "client")),
        ({**RUST, "pyproject.toml": "[build-system]\n"}, ".", ("Rust", ".")),
        ({"README.md": ""}, ".", ("Python", ".")),
    ],
)
def test_the_language_is_chosen_by_real_markers(tmp_path, files, start, expected):
    assert chosen(make_repo(tmp_path, files) / start) == expected


def test_the_runner_settles_it(tmp_path):
    repo = make_repo(tmp_path, {**STATS, **GO})
    assert chosen(repo) == chosen(repo, runner="pytest") == ("Python", ".")
    assert chosen(repo, runner="go") == ("Go", ".")


def test_several_projects_are_all_found(tmp_path):
    repo = make_repo(tmp_path, {**under("server", GO), **under("web", NODE)})
    assert included(repo) == [("Go", "server"), ("JavaScript", "web")]


def test_a_patch_cannot_change_the_language(tmp_path):
    repo = make_repo(tmp_path, GO)
    write_files(repo, STATS)
    assert chosen(repo, commit=git(repo, "rev-parse", "HEAD").strip()) == ("Go", ".")


@pytest.mark.parametrize("files", [{**STATS, **RUST}, UNDECLARED])
def test_a_python_project_keeps_pythons_conventions(tmp_path, files):
    assert find_checkout(make_repo(tmp_path, files)).conventions is CONVENTIONS


@pytest.mark.parametrize(
    "manifest",
    ["tests/requirements.txt", "tests/pytest.ini", "tests/unit/requirements.txt", "qa/pytest.ini"],
)
def test_a_folder_of_tests_is_no_project(tmp_path, manifest):
    beside = manifest.rpartition("/")[0] + "/test_more.py"
    repo = make_repo(tmp_path, {**UNDECLARED, **under("web", NODE), manifest: "", beside: ""})
    assert included(repo) == [("Python", "."), ("JavaScript", "web")]


def test_an_application_with_only_requirements_is_a_project(tmp_path):
    files = {**under("api", UNDECLARED), "api/requirements.txt": "", **under("web", NODE)}
    assert included(make_repo(tmp_path, files)) == [("Python", "api"), ("JavaScript", "web")]


@pytest.mark.parametrize(
    ("manifest", "path", "text", "has_tests"),
    [
        ("package.json", "src/latest.js", "/a/.test(b);", False),
        ("package.json", "src/__tests__/a.js", "", True),
        ("package.json", "src/a.check.js", 'it("works", () => {});', True),
        ("Cargo.toml", "src/lib.rs", "pub fn f() {}", False),
        ("Cargo.toml", "src/lib.rs", "/// ```\n/// f()\n/// ```\npub fn f() {}", True),
        ("Cargo.toml", "tests/own_harness.rs", "fn main() {}", True),
        ("go.mod", "a.go", "package a", False),
        ("go.mod", "a_test.go", "package a", True),
    ],
)
def test_a_project_beside_python_counts_only_with_tests(tmp_path, manifest, path, text, has_tests):
    repo = make_repo(tmp_path, {**STATS, manifest: (NODE | RUST | GO)[manifest], path: text})
    assert len(included(repo)) == 1 + has_tests
