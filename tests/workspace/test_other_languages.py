"""A workspace for a project that is not Python, from nothing but what its language declares."""

import pytest
from projects import SANDBOX, make_repo, write_files

from failfirst.settings import Settings
from failfirst.workspace.base import Base
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.choice import choose_sandbox
from failfirst.workspace.conventions import Conventions
from failfirst.workspace.environment import Environment, ImportPath
from failfirst.workspace.process import ProcessLimits
from failfirst.workspace.scratch import scratch_folder
from failfirst.workspace.workspace import Workspace

JAVASCRIPT = Conventions(project_markers=("package.json",), test_output=(".nyc_output",))


@pytest.mark.parametrize("sandbox_name", sorted({SANDBOX, "none"}))
def test_a_javascript_project(tmp_path, sandbox_name):
    tracked = {".gitignore": "node_modules\n", "web/package.json": "{}", "web/lib/a.js": ""}
    repo = make_repo(tmp_path, tracked)
    write_files(repo, {"web/node_modules/b.js": "", "web/.nyc_output/old.json": ""})
    checkout = Checkout.find(repo / "web/lib", JAVASCRIPT)
    assert checkout.project == repo / "web"

    import_path = ImportPath("NODE_PATH", roots=["web/lib"])
    environment = Environment(repo, ProcessLimits(60, 512), import_path=import_path)
    with scratch_folder() as scratch:
        base = Base(checkout, scratch)
        assert (base.paths, base.products) == (tracked.keys(), {"web/node_modules/b.js"})
        sandbox = choose_sandbox(Settings(sandbox=sandbox_name), scratch, find_guest=None)
        workspace = Workspace(base, sandbox, environment, scratch)
        done = workspace.run(["/bin/sh", "-c", "mkdir .nyc_output; touch .nyc_output/a new; env"])
        assert f"NODE_PATH={workspace.root}/web/lib\n" in done.output
        assert "PYTHON" not in done.output
        assert list(workspace.changes()) == ["new"]
