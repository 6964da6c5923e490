"""Which suites of a mixed repository a change can affect. No toolchain is started."""

import pytest
from projects import STATS, make_repo

from failfirst.languages.detection import find_projects
from failfirst.languages.mixed.affected import AffectedSuites
from failfirst.languages.mixed.owners import Owners
from failfirst.languages.opening import find_checkout
from failfirst.settings import Settings
from failfirst.workspace.base import Base
from failfirst.workspace.scratch import scratch_folder

NODE = {
    "package.json": '{"name": "web-app", "scripts": {"test": "node --test"}}',
    "src/index.js": "",
    "tests/index.test.js": 'import "../src/index.js";',
}
GO = {"go.mod": "module example.test/core\n", "x.go": "package x\n", "x_test.go": "package x\n"}
RUST = {"Cargo.toml": '[package]\nname = "x"\n', "src/lib.rs": "#[test]\nfn a() {}\n"}


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


SIDE_BY_SIDE = {**under("api", STATS), **under("web", NODE)}
NESTED = {**STATS, **under("web", NODE)}
SAME_FOLDER = {**STATS, "package.json": NODE["package.json"], "js_tests/a.test.js": ""}
BINDINGS = {
    "Cargo.toml": '[workspace]\nmembers = ["core", "py"]\n',
    **under("core", RUST),
    **under("py", {**STATS, "Cargo.toml": '[package]\nname = "py"\n', "src/lib.rs": ""}),
}
# As Django has it.
WITH_TOOLING = {
    **STATS,
    "package.json": '{"scripts": {"pretest": "eslint .", "test": "grunt test --verbose"}}',
    "js_tests/admin/core.test.js": "",
}
SOURCE = "stats/averages.py"
PYTHON, BOTH = {"Python"}, {"Python", "JavaScript"}


def affected(root, files, changed):
    with scratch_folder() as scratch:
        base = Base(find_checkout(make_repo(root, files)), scratch)
        projects = find_projects(base, Settings()).included
        reasons = AffectedSuites(base, projects, Owners(projects, base.paths)).reasons(changed)
        base.close()
    return reasons


@pytest.mark.parametrize(
    ("files", "changed", "expected"),
    [
        (SIDE_BY_SIDE, [f"api/{SOURCE}", "api/tests/test_new.py", "CHANGELOG.md"], PYTHON),
        (SIDE_BY_SIDE, ["web/src/index.js", "web/logo.svg"], {"JavaScript"}),
        (SIDE_BY_SIDE, ["schema.json"], BOTH),
        (NESTED, [SOURCE, "tests/data/a.json", "pyproject.toml", "docs/a.rst"], PYTHON),
        (NESTED, ["web/src/index.js"], {"JavaScript"}),
        (NESTED, ["shared/schema.json"], BOTH),
        (NESTED, ["shared/types.ts"], BOTH),
        (NESTED, [SOURCE, ".github/workflows/ci.yml", ".editorconfig", "web/.gitignore"], PYTHON),
        (SIDE_BY_SIDE, [f"api/{SOURCE}", ".gitlab-ci.yml", ".vscode/settings.json"], PYTHON),
        (SAME_FOLDER, [SOURCE, "stats/templates/a.html", "uv.lock", "NEWS.rst"], PYTHON),
        (SAME_FOLDER, ["js_tests/a.test.js", "package.json"], {"JavaScript"}),
        ({**STATS, **RUST}, ["src/lib.rs"], {"Python", "Rust"}),
        ({**STATS, **RUST}, [SOURCE], PYTHON),
        (BINDINGS, ["core/src/lib.rs"], {"Python", "Rust"}),
        (WITH_TOOLING, [SOURCE, "stats/static/a.js", "package.json", "Makefile"], PYTHON),
        ({**STATS, "package.json": "{", "go.mod": "(", "Cargo.toml": "["}, [SOURCE], PYTHON),
    ],
)
def test_the_place_of_a_file_decides(tmp_path, files, changed, expected):
    assert {each.language_name for each in affected(tmp_path, files, changed)} == expected


@pytest.mark.parametrize(
    ("reference", "changed"),
    [
        ('read("cases.json")', "tests/data/cases.json"),
        ('readdir("../../tests/data")', "tests/data/cases.json"),
        ('join(root, "tests", "data", name)', "tests/data/cases.json"),
        ('run("averages.py")', SOURCE),
        ('readdir(join(root, ".github", "workflows"))', ".github/workflows/ci.yml"),
        ('spawn("python3", ["-m", "stats"])', SOURCE),
    ],
)
def test_a_suite_runs_if_its_files_refer_to_the_change(tmp_path, reference, changed):
    reasons = affected(tmp_path, {**NESTED, "web/tests/other.test.js": reference}, [changed])
    [reason] = [why for each, why in reasons.items() if each.folder == "web"]
    assert reason.startswith("web/tests/other.test.js may ")


def test_a_link_is_a_reference(tmp_path):
    (tmp_path / "web").mkdir()
    (tmp_path / "web/cases").symlink_to("../tests/data")
    assert len(affected(tmp_path, NESTED, ["tests/data/cases.json"])) == 2


def test_a_change_reaches_projects_through_those_that_they_use(tmp_path):
    files = {
        **under("lib", GO),
        **under("middle", GO | {"go.mod": "module middle\nrequire example.test/core v0.0.0\n"}),
        **under("top", GO | {"go.mod": "module top\nreplace m => ../middle\n"}),
        **under("apart", GO | {"go.mod": "module apart\n"}),
    }
    reasons = affected(tmp_path, files, ["lib/x.go"])
    assert {project.folder for project in reasons} == {"lib", "middle", "top"}
