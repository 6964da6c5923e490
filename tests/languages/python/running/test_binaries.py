"""When a change could be tested only against a binary that is not made of it."""

import os
import sys

import pytest
from extensions import BINARY, CALC, COMPILE, SUFFIX, needs_a_compiler
from projects import STATS, as_changes, git, make_repo, opened, write_files

from failfirst.errors import InputError
from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.project import open_project
from failfirst.protocols import BuildFailed
from failfirst.settings import load_settings
from failfirst.workspace.base import Origin

FAST = f"stats/fast{SUFFIX}"
# Nothing imports these binaries, so they need not be real.
COMPILED = {
    **STATS,
    ".gitignore": "*.so\nbuild\n",
    "stats/fast.py": "",
    "stats/speed.c": "",
    "stats/speed.pyx": "",
    "stats/other.cpython-27-x86_64-linux-gnu.so": "",
    "stats/libvendored.so": "",
    FAST: "",
}


def refusal(project, path):
    try:
        project.binaries.require_fresh([path])
    except InputError as error:
        return error.cause
    return None


def test_what_needs_a_build(tmp_path):
    needing = ["stats/speed.c", "stats/fast.py", "stats/table.inc", "setup.py", "Cargo.toml"]
    with opened(make_repo(tmp_path, COMPILED)) as project:
        assert list(project.binaries.extensions) == [FAST]
        paths = [*needing, "stats/averages.py", "docs/example.c"]
        assert [path for path in paths if refusal(project, path)] == needing


def test_with_no_binaries_a_build_script_needs_no_build(stats_repo):
    with opened(stats_repo) as project:
        assert refusal(project, "setup.py") is None


def test_a_build_must_make_every_extension_module(tmp_path):
    with opened(make_repo(tmp_path, COMPILED), build="true") as project:
        assert f"{FAST}, which --build does not make" in refusal(project, "stats/speed.c")
        assert refusal(project, "stats/averages.py") is None
        assert project.language.builder.build(as_changes({"stats/averages.py": ""})) == {}


def test_a_build_must_be_in_place(stats_repo):
    with opened(stats_repo, build=f"mkdir -p build/stats; touch build/{FAST}") as project:
        assert "where no test imports it" in refusal(project, "stats/speed.c")


def test_a_build_must_run_cython(tmp_path):
    cython = "if grep -q new stats/speed.pyx; then cp stats/speed.pyx stats/speed.c; fi"
    build = f"{cython}; cp stats/speed.c {FAST}"
    with opened(make_repo(tmp_path, COMPILED), build=build) as project:
        builder = project.language.builder
        assert builder.build(as_changes({"stats/speed.pyx": "new"})) == as_changes({FAST: "new"})
        builder.has_cython = False
        for files in (
            {"stats/speed.pyx": "other"},
            {"stats/types.pxd": "other"},
            {"stats/speed.pyx": "other", "stats/speed.c": "from an earlier try"},
        ):
            with pytest.raises(InputError, match=r"does not remake stats/speed\.c"):
                builder.build(as_changes(files))


def test_an_optional_extension_must_still_compile(tmp_path):
    build = f"grep -q error stats/speed.c || touch {FAST}"
    with opened(make_repo(tmp_path, COMPILED), build=build) as project:
        with pytest.raises(BuildFailed, match="no longer makes stats/fast"):
            project.language.builder.build(as_changes({"stats/speed.c": "error"}))


def test_a_library_that_is_no_module_must_be_built_too(tmp_path):
    files = {path: text for path, text in COMPILED.items() if ".cpython" not in path}
    with opened(make_repo(tmp_path, files), build="true") as project:
        assert "libvendored.so, which --build does not" in refusal(project, "stats/speed.c")


@needs_a_compiler
def test_a_binary_that_is_loaded_from_outside_the_checkout(tmp_path):
    install = f"{COMPILE}$TMPDIR/_native{SUFFIX}"
    outside = f"import os\n__path__.append(os.environ['TMPDIR'])\nos.system({install!r})\n"
    files = {**CALC, "calc/__init__.py": outside + CALC["calc/__init__.py"]}
    with opened(make_repo(tmp_path, files), build="true") as project:
        assert f"{BINARY.removeprefix('calc')}, which" in refusal(project, "calc/native.c")


def test_the_checkouts_later_changes_count_and_an_old_binary_is_noted(tmp_path):
    repo = make_repo(tmp_path, COMPILED)
    write_files(repo, {"stats/speed.c": "int later;"})
    os.utime(repo / FAST, (0, 0))
    settings, _ = load_settings(repo, {"python": sys.executable, "sandbox": "none"})
    origin, notes = Origin(commit=git(repo, "rev-parse", "HEAD").strip()), []
    with open_project(
        find_checkout(repo), settings, origin, lambda _, **fields: notes.append(fields["text"])
    ) as project:
        assert "the checkout changed compiled code" in refusal(project, "stats/averages.py")
    assert [note for note in notes if f"is newer than {FAST}" in note]


def test_a_project_that_is_only_an_extension_module(tmp_path):
    files = {".gitignore": "*.so\n", "setup.py": "", "quick.c": "", f"quick{SUFFIX}": ""}
    with opened(make_repo(tmp_path, files)) as project:
        assert list(project.packages.names) == ["quick"]
