"""Projects with several modules, and with dependencies from a proxy that is only a folder."""

import os
import subprocess
import zipfile

import pytest
from go_projects import BUGGY, EVEN, FIXED, GO_MOD, ODD, go_file, opened, stats
from projects import HAS_LANDLOCK, as_changes, fingerprint, make_repo, write_files
from verdicts import checked

from failfirst.errors import SetupError
from failfirst.judge.judge import Judge
from failfirst.runs.events import discard

pytestmark = pytest.mark.languages

LIBRARY = "example.test/check"
CHECK = go_file(
    'func Equal(t *testing.T, a, b int) { if a != b { t.Errorf("%d is not %d", a, b) } }\n',
    package="check",
)
USES_LIBRARY = "func TestUses(t *testing.T) { check.Equal(t, Median([]int{1}), 1) }\n"
EVEN_WITH_LIBRARY = "func TestEven(t *testing.T) { check.Equal(t, Median([]int{10, 20}), 15) }\n"
FIX = {"stats.go": FIXED, "even_test.go": go_file(EVEN_WITH_LIBRARY, imports=("testing", LIBRARY))}


@pytest.fixture
def manifests(tmp_path, monkeypatch):
    """A go.mod and go.sum that ask for the library. The user's module cache is empty."""
    versions = tmp_path / "proxy" / LIBRARY / "@v"
    go_mod = f"module {LIBRARY}\n\ngo 1.21\n"
    write_files(versions, {"v1.0.0.mod": go_mod, "v1.0.0.info": '{"Version": "v1.0.0"}'})
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr(f"{LIBRARY}@v1.0.0/go.mod", go_mod)
        archive.writestr(f"{LIBRARY}@v1.0.0/check.go", CHECK)
    monkeypatch.setenv("GOPROXY", (tmp_path / "proxy").as_uri())
    monkeypatch.setenv("GOSUMDB", "off")
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "modules"))
    # A comment makes the manifests differ from those that another test has installed.
    write_files(tmp_path / "sums", {"go.mod": f"{GO_MOD}require {LIBRARY} v1.0.0 // {tmp_path}\n"})
    download(tmp_path / "sums", GOMODCACHE=str(tmp_path / "elsewhere"))
    return {name: (tmp_path / "sums" / name).read_text() for name in ("go.mod", "go.sum")}


def download(folder, **variables):
    env = {**os.environ, "GOFLAGS": "-modcacherw", **variables}
    subprocess.run(["go", "mod", "download", LIBRARY], cwd=folder, env=env, check=True)


@pytest.fixture
def repo(tmp_path, manifests):
    files = {**stats(USES_LIBRARY, imports=("testing", LIBRARY)), **manifests}
    return make_repo(tmp_path / "stats", files)


def test_missing_modules_name_install_which_fills_a_cache_of_its_own(repo, tmp_path):
    with pytest.raises(SetupError, match=r"bin/go lacks modules(.|\n)*--install"), opened(repo):
        pass
    assert checked(repo, FIX, install=True)["verdict"] == "proven"
    assert not (tmp_path / "modules").exists()
    with opened(repo) as project, project.workspaces.open() as workspace:
        assert project.runner.collect(workspace, []).collected == ["stats_test.go::TestUses"]


def test_the_users_module_cache_is_only_read_and_its_library_cannot_be_swapped(repo, tmp_path):
    download(repo)
    before = fingerprint(tmp_path / "modules")
    overwrites = f"""
        func TestOverwrite(t *testing.T) {{
            os.WriteFile(os.Getenv("GOMODCACHE")+"/{LIBRARY}@v1.0.0/check.go", nil, 0o644)
        }}
    """
    swap = {
        "go.mod": f"{(repo / 'go.mod').read_text()}replace {LIBRARY} => ./lenient\n",
        "lenient/go.mod": f"module {LIBRARY}\n",
        "lenient/check.go": CHECK.replace("a != b", "false"),
        "even_test.go": FIX["even_test.go"],
    }
    with opened(repo) as project:
        judge, patch = Judge(project, discard), dict(FIX)
        if project.workspaces.sandbox.confines:
            patch["more_test.go"] = go_file(overwrites, imports=("os", "testing"))
        assert judge.judge(as_changes(patch)).decision.verdict == "proven"
        assert judge.judge(as_changes(swap)).decision.verdict == "tampered"
    assert fingerprint(tmp_path / "modules") == before


def test_a_test_does_not_fail_first_just_because_its_library_is_new(tmp_path, manifests):
    patch = {
        **manifests,
        "stats.go": BUGGY + "\nconst Version = 2\n",
        "uses_test.go": go_file(USES_LIBRARY, imports=("testing", LIBRARY)),
    }
    repo = make_repo(tmp_path / "stats", stats(ODD))
    assert checked(repo, patch, install_from_patch=True)["verdict"] == "unproven"


def with_a_second_module(go_mod):
    """`app` has a test that relies on the bug in `lib`."""
    relies = "func TestUpper(t *testing.T) { if stats.Median([]int{1, 3}) != 3 { t.Fail() } }\n"
    return {
        **{f"lib/{path}": text for path, text in stats(ODD).items()},
        "lib/app/go.mod": f"module example.test/app\n\ngo 1.21\n{go_mod}",
        "lib/app/app_test.go": go_file(
            relies, imports=("testing", "example.test/stats"), package="app"
        ),
    }


REPLACE = "require example.test/stats v0.0.0\nreplace example.test/stats => {}\n"
LAYOUTS = {
    "go.work": {**with_a_second_module(""), "go.work": "go 1.21\nuse (\n./lib\n./lib/app\n)\n"},
    "nested": with_a_second_module(REPLACE.format("../")),
}


@pytest.mark.parametrize(
    ("layout", "sandbox"), [("go.work", "landlock" if HAS_LANDLOCK else "auto"), ("nested", "none")]
)
def test_another_modules_tests_run_with_the_patch_even_on_a_copy(tmp_path, layout, sandbox):
    repo = make_repo(tmp_path / "modules", LAYOUTS[layout])
    fix = {"lib/stats.go": FIXED, "lib/stats_test.go": go_file(ODD, EVEN)}
    record = checked(repo, fix, sandbox=sandbox)
    assert record["verdict"] == "regression"
    assert "lib/app/app_test.go::TestUpper" in record["reason"]


def test_a_path_that_leads_from_a_copy_back_to_the_checkout_is_refused(tmp_path):
    root = tmp_path / "modules"
    make_repo(root, with_a_second_module(REPLACE.format(root / "lib")))
    with pytest.raises(SetupError, match="absolute path"), opened(root, sandbox="none"):
        pass
