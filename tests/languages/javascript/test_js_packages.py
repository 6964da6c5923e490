"""Installed packages, workspaces and builds: a test must get its own tree's code."""

import json
import os
import shutil

import pytest
from javascript_projects import (
    MEND,
    SOURCE,
    TESTS,
    even_test,
    file_of_tests,
    installed_packages,
    make_project,
    manifest,
    npm,
    odd_test,
    opened,
    run_tests,
    source,
)
from projects import (
    HAS_BUBBLEWRAP,
    HAS_LANDLOCK,
    as_changes,
    fingerprint,
    make_repo,
    write_files,
)

from failfirst.errors import SetupError
from failfirst.judge.outcomes import Status
from failfirst.languages.installing import run_installer

pytestmark = pytest.mark.languages

SANDBOXES = [
    pytest.param("bubblewrap", marks=pytest.mark.skipif(not HAS_BUBBLEWRAP, reason="no bwrap")),
    pytest.param("landlock", marks=pytest.mark.skipif(not HAS_LANDLOCK, reason="no Landlock")),
    "none",
]
FIXED = {f"packages/stats/{SOURCE}": source("node", MEND)}
APP_TEST = "packages/app/app.test.js"


def workspace_files(tool):
    needs = {"stats": "workspace:*" if tool == "pnpm" else "*", "is-number": "7.0.0"}
    everywhere = "pnpm -r test" if tool == "pnpm" else "npm test --workspaces"
    top = {"private": True, "scripts": {"test": everywhere}}
    files = {
        ".gitignore": "node_modules\n",
        f"packages/stats/{SOURCE}": source("node"),
        f"packages/stats/{TESTS}": file_of_tests("node", odd_test("node")),
        "packages/stats/package.json": manifest("node", main=SOURCE),
        "packages/app/package.json": manifest("node", name="app", dependencies=needs),
        APP_TEST: 'import "is-number";\n'
        + file_of_tests("node", even_test("node")).replace(f"../{SOURCE}", "stats"),
    }
    if tool == "pnpm":
        return files | {
            "package.json": json.dumps(top),
            "pnpm-workspace.yaml": "packages: [packages/*]",
        }
    return files | {"package.json": json.dumps(top | {"workspaces": ["packages/*"]})}


@pytest.fixture(scope="module", params=["npm", "pnpm"])
def workspace_repo(request, tmp_path_factory):
    repo = make_repo(tmp_path_factory.mktemp("repo"), workspace_files(request.param))
    if request.param == "npm":
        npm(repo, "install")
    else:
        run_installer([str(installed_packages() / ".bin/pnpm"), "install"], repo)
    return repo


def require_that_the_app_gets_the_patch(project):
    before, after = run_tests(project), run_tests(project, FIXED)
    assert before.outcomes[f"{APP_TEST}::even"].failure.is_assertion
    assert [outcome.status for outcome in after.outcomes.values()] == [Status.PASSED] * 2


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_a_package_imports_its_neighbour_with_the_patch(workspace_repo, sandbox):
    before = fingerprint(workspace_repo)
    with opened(workspace_repo, sandbox=sandbox) as project:
        require_that_the_app_gets_the_patch(project)
    assert fingerprint(workspace_repo) == before


def test_install_works_in_the_cache_and_is_then_reused(workspace_repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{installed_packages()}/.bin{os.pathsep}{os.environ['PATH']}")
    repo = tmp_path / "repo"
    shutil.copytree(workspace_repo, repo, ignore=shutil.ignore_patterns("node_modules"))
    with pytest.raises(SetupError, match=r"(?s)Node\.js .*--install"), opened(repo):
        pass
    with opened(repo, install=True):
        assert not (repo / "node_modules").exists()
    with opened(repo) as project:
        require_that_the_app_gets_the_patch(project)


@pytest.mark.parametrize("sandbox", SANDBOXES[:2])
def test_caches_are_private_and_packages_are_read_only(tmp_path, sandbox):
    files = {"vitest.config.js": "export default {};"}  # vite compiles it into .vite-temp
    with opened(make_project(tmp_path, "vitest", files), sandbox=sandbox) as project:
        with project.workspaces.open() as workspace:
            assert project.runner.run(workspace, []).process.exit_code == 0
            assert workspace.run(["touch", "node_modules/vitest/altered"]).exit_code != 0
            assert workspace.run(["mkdir", "node_modules/.cache"]).exit_code == 0
            assert workspace.changes() == {}
        with project.workspaces.open() as workspace:
            assert workspace.run(["test", "-e", "node_modules/.cache"]).exit_code != 0
    assert not (installed_packages() / ".cache").exists()


def test_with_no_sandbox_a_library_may_not_import_the_checkout(tmp_path):
    repo = make_repo(tmp_path, workspace_files("npm"))
    plugin = {"name": "plugin", "peerDependencies": {"stats": "*"}}
    write_files(repo, {"node_modules/plugin/package.json": json.dumps(plugin)})
    (repo / "node_modules/stats").symlink_to("../packages/stats")
    with pytest.raises(SetupError, match="`plugin` imports"), opened(repo, sandbox="none"):
        pass


def project_that_tests_its_build(root, scripts):
    """The checkout has a build that already has the fix."""
    tests = file_of_tests("node", even_test("node")).replace("../src/", "../lib/")
    scripts = {"test": "node --test", "build": "cp -r src lib", **scripts}
    files = {TESTS: tests, "package.json": manifest("node", scripts=scripts)}
    return make_project(root, "node", files | {"lib/averages.js": source("node", MEND)})


@pytest.mark.parametrize(
    ("scripts", "settings"),
    [
        ({"pretest": "eslint . && npm run build"}, {}),
        ({"test": "npm run build && node --test"}, {}),
        ({}, {"build": "npm run build"}),
    ],
)
def test_each_tree_gets_its_own_build(tmp_path, scripts, settings):
    with opened(project_that_tests_its_build(tmp_path, scripts), **settings) as project:
        for files, status in [
            ({}, Status.FAILED),
            ({SOURCE: source("node", MEND)}, Status.PASSED),
        ] * 2:
            with project.workspaces.open(as_changes(files)) as workspace:
                assert project.runner.run(workspace, []).outcomes[f"{TESTS}::even"].status is status
                assert workspace.changes(products=True).keys() == files.keys()


def test_a_stale_build_is_never_imported(tmp_path):
    with opened(project_that_tests_its_build(tmp_path, {})) as project:
        [error] = run_tests(project).errors
        assert "--build" in project.language.tests.set_up_advice(error.summary)


def test_a_build_cannot_edit_the_tests(tmp_path):
    scripts = {"pretest": f"npm run build && sed -i s/15/20/ {TESTS}"}
    with opened(project_that_tests_its_build(tmp_path, scripts)) as project:
        assert run_tests(project).outcomes[f"{TESTS}::even"].status is Status.FAILED


def test_a_test_that_tsc_refuses_does_not_hide_the_others(tmp_path):
    scripts = {"pretest": "tsc", "test": "node --test"}
    options = {"outDir": "lib", "lib": ["es5"], "types": [], "skipLibCheck": True}
    files = {
        "package.json": manifest("node", scripts=scripts),
        "tsconfig.json": json.dumps({"compilerOptions": options}),
        "src/one.ts": "export const one = 1;",
    }
    repo = make_project(tmp_path, "node", files)
    (repo / "node_modules").symlink_to(installed_packages())
    with opened(repo) as project:
        results = run_tests(project, {"test/two.test.ts": 'import { two } from "../src/one";'})
    assert results.outcomes[f"{TESTS}::odd"].status is Status.PASSED
    assert [(each.where, each.is_compile_error) for each in results.errors] == [
        ("test/two.test.ts", True)
    ]
