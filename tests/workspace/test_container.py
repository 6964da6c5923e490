"""What is particular to images, with a real podman. test_conformance.py has the rest."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from containers import CONDA, PYTHON, SITE, docker_client, import_image, podman
from docker_desktop import StalePath
from projects import STATS, fingerprint, git, make_repo, opened, write_files
from verdicts import FIXED, SOURCE, TESTS, checked, with_even_test

from failfirst.cli.app import run
from failfirst.errors import InputError, SetupError
from failfirst.judge.outcomes import Status
from failfirst.workspace.images import export_project

pytestmark = [pytest.mark.container, pytest.mark.usefixtures("engine_folder")]

TEST = f"{TESTS}::test_mean"


@pytest.fixture(scope="module")
def exported(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "stats"
    export_project(image, folder)
    return folder


@pytest.fixture
def repo(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "stats")


@pytest.fixture(scope="module")
def own_image(image, engine_folder):
    """As a user builds one: Python on PATH, a user, an entry point, and projects in two layouts."""
    root = engine_folder / "own"
    shutil.copytree(engine_folder / "root", root, symlinks=True, copy_function=os.link)
    for entry in (root / CONDA.lstrip("/")).iterdir():
        if entry.name != "conda-meta":
            (root / "usr/local").mkdir(exist_ok=True)
            entry.rename(root / "usr/local" / entry.name)
    shutil.rmtree(root / "opt")
    (root / "usr/local" / SITE / "easy-install.pth").unlink()
    (root / "testbed").rename(root / "srv")
    venv = root / "srv/.venv"
    write_files(venv, {"pyvenv.cfg": "home = /usr/local/bin\ninclude-system-site-packages = true"})
    write_files(venv / SITE, {"stats.pth": "/srv\n"})
    (venv / "bin").mkdir()
    (venv / "bin/python").symlink_to("/usr/local/bin/python")
    write_files(root, {"app/src/shapes/__init__.py": "", "app/json.py": "raise SystemExit"})
    write_files(root / "usr/local" / SITE, {"shapes.pth": "/app/src\n"})
    settings = ("ENV PATH=/usr/local/bin:/usr/bin", "ENV HOME=/nowhere", "WORKDIR /app")
    return import_image(root, "localhost/own", *settings, "USER 4321", 'ENTRYPOINT ["false"]')


def in_image(repo, image, **settings):
    return opened(repo, **{"python": None, "sandbox": "auto", "image": image, **settings})


def sh(workspace, script):
    done = workspace.run(["/bin/sh", "-ec", script])
    assert done.exit_code == 0, done.output
    return done.output.split()


def test_an_export_has_the_build_products_and_the_history(exported):
    assert git(exported, "status", "--porcelain", "--ignored") == "!! stats/fast.so\n"
    assert git(exported, "log", "--format=%s") == "first\n"


def test_an_export_that_fails_says_why_and_leaves_nothing(image, exported, tmp_path):
    with pytest.raises(SetupError, match="/nowhere: Cannot open"):
        export_project(image, tmp_path, inside="/nowhere")
    assert not any(tmp_path.iterdir())
    with pytest.raises(SetupError, match="not an empty folder"):
        export_project(image, exported)


class TestInSwebenchsLayout:
    @pytest.fixture(scope="class")
    @classmethod
    def project(cls, exported, image, tmp_path_factory):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache") / 'a, "b"'))
            with in_image(exported, image, env={"SIZE": "large"}) as project:
                yield project

    def test_the_view_stands_where_the_project_is_installed(self, project):
        assert str(project.interpreter.executable) == PYTHON
        with project.workspaces.open({"stats/__init__.py": None, SOURCE: None}) as workspace:
            assert sh(workspace, "pwd; ls /testbed/stats/*.*") == [
                "/testbed",
                "/testbed/stats/fast.so",
            ]
        assert project.runner.command([TEST]) == f"python -m pytest {TEST}"

    def test_the_images_variables_are_honoured(self, project, monkeypatch):
        monkeypatch.setenv("LD_LIBRARY_PATH", "/the/hosts")
        with project.workspaces.open() as workspace:
            seen = sh(workspace, "echo $FLAVOUR $SIZE $CONDA_PREFIX $PATH $LD_LIBRARY_PATH")
        assert seen == ["plain", "large", CONDA, f"{CONDA}/bin:/opt/miniconda3/bin:/usr/bin"]

    def test_one_container_serves_until_a_command_leaves_something(self, project):
        name = "cat /proc/sys/kernel/hostname"
        with project.workspaces.open() as workspace:
            first = sh(workspace, f"{name}; touch new /tmp/new /dev/shm/x; rm /dev/shm/x")
            workspace.run(["/bin/sh", "-c", "kill -INT 1; kill -TERM 1; kill -KILL 1"])
            workspace.reset()
            assert sh(workspace, name) == first
            sh(workspace, "python -c 'import ctypes; ctypes.CDLL(None).semget(7, 1, 0o1600)'")
            assert sh(workspace, name) != first

    def test_the_stand_in_for_docker_desktop_notices_a_file_replaced_by_the_host(self, project):
        with project.workspaces.open() as workspace:
            file, _ = workspace.hand_over("note", b"old")
            sh(workspace, "cat /tmp/note")
            workspace.hand_over("note", b"new")
            assert sh(workspace, "cat /tmp/note") == ["new"]
            file.unlink()
            file.write_bytes(b"newer")
            with pytest.raises(StalePath, match="note"):
                workspace.run(["true"])

    def test_a_container_that_is_removed_is_an_error_and_is_replaced(self, project):
        with project.workspaces.open() as workspace:
            podman("rm", "--force", *sh(workspace, "cat /proc/sys/kernel/hostname"))
            with pytest.raises(SetupError, match="stopped answering"):
                workspace.run(["true"])
            assert workspace.run(["true"]).exit_code == 0


def test_repro_with_no_model(repo, image, tmp_path, capsys):
    (tmp_path / "report.md").write_text("`median([1, 2])` returns 2 instead of 1.5.\n")
    before, project = fingerprint(repo), ["--repo", str(repo), "--image", image]
    assert run(["repro", str(tmp_path / "report.md"), *project, "--no-model", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["status"], record["project"]["python"]) == ("reproduced", PYTHON)
    assert "median([1, 2]) == 1.5" in Path(record["out"], "test.patch").read_text()
    assert fingerprint(repo) == before


def test_check(repo, image):
    chosen = {"python": None, "sandbox": "auto", "image": image}
    # Not as patches: `patch_of` would put the ignored stats/fast.so into them.
    write_files(repo, {SOURCE: FIXED, TESTS: with_even_test()})
    record = checked(repo, **chosen)
    assert (record["verdict"], record["project"]["python"]) == ("proven", PYTHON)


def test_doctor_finds_a_src_layout_in_a_users_own_image(own_image, tmp_path, capsys):
    repo = make_repo(tmp_path, {"src/shapes/__init__.py": "", "tests/test_a.py": "def test(): ..."})
    assert run(["doctor", "--repo", str(repo), "--image", own_image]) == 0
    screen = " ".join(capsys.readouterr().out.split())
    assert "/usr/local/bin/python3 in the image, with the view at /app" in screen
    assert "another copy" not in screen


def test_the_view_never_covers_a_venv_inside_the_images_project(own_image, tmp_path):
    repo = make_repo(tmp_path, {**STATS, SOURCE: STATS[SOURCE].replace("/ len", "* len")})
    with in_image(repo, own_image, python="/srv/.venv") as project:
        assert project.interpreter.checkout == Path("/checkout")
        assert project.interpreter.installed_copy("stats") == Path("/srv/stats")
        assert project.runner.run_fresh({}, [TEST]).outcomes[TEST].status is Status.FAILED


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test shows it for this user")
def test_a_user_of_an_engine_that_runs_as_root_owns_every_file(exported, image, tmp_path):
    driver = f"""if True:
        import os
        from projects import Path, opened
        with opened(Path("."), python=None, sandbox="auto", image={image!r}) as project:
            with project.workspaces.open() as space:
                script = "mkdir -p a/b ~/c; touch a/b/d ~/c/e; chmod 700 a; id -u; git status -s"
                print(space.run(["/bin/sh", "-ec", script]).output, list(space.changes()))
    """
    repo = shutil.copytree(exported, tmp_path / "repo")
    subprocess.run(["chown", "-R", "4321:4321", tmp_path], check=True)
    # It may read this interpreter wherever that is, but can write only its own files.
    user = ["setpriv", "--reuid=4321", "--regid=4321", "--clear-groups"]
    user += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    user += ["--securebits=+no_setuid_fixup"]
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"), str(tmp_path))
    with docker_client():
        os.chown(os.environ["DOCKER_HOST"].removeprefix("unix://"), 4321, 4321)
        env = os.environ | folders | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [*user, sys.executable, "-c", driver]
        done = subprocess.run(command, cwd=repo, env=env, capture_output=True, text=True)
    assert done.stdout == "4321\n?? a/\n ['a/b/d']\n", done.stderr
    assert not any(tmp_path.glob("failfirst/scratch/*"))


def test_an_interpreter_that_the_image_lacks(repo, image):
    with pytest.raises(InputError, match="has no Python interpreter at /opt/venv"):
        with in_image(repo, image, python="/opt/venv"):
            pass


def test_the_tests_podman_has_its_own_store_and_no_registry(engine_folder):
    info = json.loads(podman("info", "--format=json"))
    assert Path(info["store"]["graphRoot"]).is_relative_to(engine_folder)
    assert all(info["registries"][name]["Blocked"] for name in ("docker.io", "localhost"))
