"""One suite for every sandbox."""

import contextlib
import fcntl
import os
import random
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from containers import containers, docker_client
from projects import (
    HAS_BUBBLEWRAP,
    HAS_LANDLOCK,
    STATS,
    as_changes,
    fingerprint,
    git,
    make_repo,
    opened,
    write_files,
)

from failfirst.errors import SetupError
from failfirst.judge.outcomes import Status
from failfirst.workspace import files, process
from failfirst.workspace.files import EXECUTABLE, LINK, File, UnsafePath
from failfirst.workspace.landlock import ruleset
from failfirst.workspace.scratch import scratch_folder

PROJECT = {
    **STATS,
    ".gitignore": ".env\n*.pem\n*.so\n*.log\n*.orig\n",
    ".gitattributes": "*.txt diff\n",
    "data/crlf.txt": b"one\r\ntwo\r\n",
    "data/blob.bin": b"\0\1\2",
    "data/deep/note.txt": "note\n",
    "run.sh": "true\n",
}
IGNORED = {".env": "KEY=1\n", "stats/key.pem": "key\n", "fix.orig": "x\n", "stats/fast.so": "so\n"}
# Takes a lock that is held for as long as its daemon lives, then ends or waits.
DAEMON = """
import fcntl, os, sys, time
os.chdir(os.environ["TMPDIR"])
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        os.closerange(0, 3)
        time.sleep(120)
    os._exit(0)
os.wait()
open("started", "w").close()
time.sleep(int(sys.argv[1]))
"""
LANDLOCKS = ("landlock", "ABI 2")
ENGINES = ("podman", "docker")
CONTAINERS = [pytest.param(engine, marks=pytest.mark.container) for engine in ENGINES]


@pytest.fixture(
    scope="module", params=["overlay", "copy", "landlock", "ABI 2", "none", *CONTAINERS]
)
def flavour(request, tmp_path_factory):
    if request.param in ENGINES:
        request.getfixturevalue("image")
    elif request.param in LANDLOCKS and not HAS_LANDLOCK:
        pytest.skip("Landlock does not work here")
    elif request.param in ("overlay", "copy") and not HAS_BUBBLEWRAP:
        pytest.skip("bubblewrap does not work here")
    client = docker_client() if request.param == "docker" else contextlib.nullcontext()
    with client, pytest.MonkeyPatch.context() as patch:
        if request.param == "copy":
            old = tmp_path_factory.mktemp("old-bubblewrap") / "bwrap"
            refuse = 'case "$*" in *--overlay-src*) exit 1;; esac'
            old.write_text(f'#!/bin/sh\n{refuse}\nexec {shutil.which("bwrap")} "$@"\n')
            old.chmod(0o755)
            patch.setenv("PATH", str(old.parent), prepend=os.pathsep)
        if request.param == "ABI 2":  # the oldest that failfirst accepts
            patch.setattr(ruleset, "kernel_abi", lambda: 2)
        yield request.param


@pytest.fixture(scope="module")
def sandbox(flavour, request):
    """The settings that choose it."""
    if flavour in ENGINES:
        return {"sandbox": "container", "image": request.getfixturevalue("image"), "python": None}
    if flavour in LANDLOCKS:
        return {"sandbox": "landlock"}
    return {"sandbox": "none" if flavour == "none" else "bubblewrap"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    write_files(folder, {"diary.txt": "private\n"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        yield folder


@pytest.fixture(scope="module")
def repo(home):
    root = make_repo(home / "my, prøject", {**PROJECT, "old.txt": "history\n"})
    git(root, "rm", "-q", "old.txt")
    (root / "outside").symlink_to(home)
    git(root, "add", "outside")
    git(root, "commit", "-q", "-m", "second")
    write_files(root, IGNORED)
    return root


@pytest.fixture(scope="module")
def project(repo, flavour, sandbox):
    with opened(repo, max_memory=512, **sandbox) as project:
        if flavour == "overlay" and "copy" in project.workspaces.sandbox.description:
            pytest.skip("this bubblewrap or file system has no overlay")
        assert flavour in project.workspaces.sandbox.description
        yield project


@pytest.fixture
def workspace(project):
    with project.workspaces.open() as workspace:
        yield workspace


@pytest.fixture
def isolated(workspace, flavour):
    if flavour == "none":
        pytest.skip("`none` does not isolate")
    return workspace


def sh(workspace, script):
    done = workspace.run(["/bin/sh", "-ec", script])
    assert done.exit_code == 0, done.output
    return done.output


def python(workspace, code, *arguments, **options):
    return workspace.run(["python", "-S", "-c", code, *arguments], **options)


def is_locked(stream):
    try:
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def eventually(condition):
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.02)
    return None


def contents(root):
    paths = (path for path, _ in files.walk(root) if not path.startswith(".git/"))
    return {path: file for path in paths if (file := files.load(root, path))}


def test_the_network_is_closed_unless_allowed(isolated, repo, sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()})"
        assert "ConnectionRefusedError" in python(isolated, code).output
        with opened(repo, allow_network=True, **sandbox) as other:
            with other.workspaces.open() as workspace:
                assert python(workspace, code).exit_code == 0


def test_a_test_can_serve_itself_on_localhost(workspace):
    code = "from socket import *; s = create_server(('127.0.0.1', 0)); "
    assert python(workspace, code + "create_connection(('localhost', s.getsockname()[1]))") == (
        process.Finished(0, "")
    )


def test_a_unix_socket_fits_in_the_temporary_folder(workspace):
    manager = "import multiprocessing; print(multiprocessing.Manager().list([1]))"
    assert python(workspace, manager).output == "[1]\n"
    # As deep as pytest's `tmp_path`, which has its links resolved.
    code = """import os, socket, tempfile
folder = os.path.realpath(tempfile.gettempdir()) + "/pytest-of-somebody/pytest-0/" + "t" * 31
os.makedirs(folder)
socket.socket(socket.AF_UNIX).bind(folder + "/server.sock")"""
    assert python(workspace, code) == process.Finished(0, "")


def test_the_temporary_folder_is_private_and_ends_with_the_project(repo, sandbox):
    with opened(repo, **sandbox) as project, project.workspaces.open() as workspace:
        file, _ = workspace.hand_over("note", b"")
        assert file.parent.stat().st_mode & 0o077 == 0
    assert not file.parent.exists()


def test_keys_stay_out_of_the_environment(workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    output = sh(workspace, "env")
    assert "made-up-key" not in output
    assert "TZ=Asia/Tokyo" in output


def test_the_history_is_one_clean_commit(workspace, project):
    assert sh(workspace, "git rev-list --all --count; git status --porcelain") == "1\n"
    assert sh(workspace, "git rev-parse HEAD^{tree}").strip() == project.base.tree
    assert "history" not in sh(workspace, "git cat-file --batch-all-objects --batch")


def test_the_home_folder_is_hidden(isolated, home, repo):
    seen = sh(isolated, f"ls -A {home} 2>/dev/null || true; ls -A ~")
    assert seen == (f"{repo.name}\n" if isolated.root == repo else "")
    assert isolated.run(["cat", "outside/diary.txt"]).exit_code == 1


def test_the_interpreter_is_read_only(isolated, flavour):
    if flavour in LANDLOCKS:
        pytest.skip("access() ignores Landlock; test_landlock.py tries to write a readable folder")
    code = "import os, sys; print([os.access(p, os.W_OK) for p in (sys.prefix, sys.base_prefix)])"
    assert isolated.run(["python", "-c", code]).output == "[False, False]\n"


def test_of_ignored_files_only_build_products_are_there(workspace):
    script = f"for f in {shlex.join(IGNORED)}; do test ! -e $f || echo $f; done"
    assert sh(workspace, script) == "stats/fast.so\n"


def test_exit_codes_and_both_streams_come_back(workspace):
    done = workspace.run(["/bin/sh", "-c", "cat; echo out; echo err >&2; exit 7"])
    assert done == process.Finished(7, "out\nerr\n")
    assert python(workspace, "import os; os.kill(os.getpid(), 9)").exit_code == 128 + 9


def test_a_command_that_cannot_start_is_only_a_failed_command(workspace):
    assert workspace.run(["no-such-program"]).exit_code == 127
    assert "gone" in workspace.run(["true"], cwd="gone").output
    assert "NUL" in workspace.run(["echo", "\0"]).output
    assert "too long" in workspace.run(["echo", "x" * 3_000_000]).output


def test_memory_is_capped(workspace):
    assert "MemoryError" in python(workspace, "bytearray(600 * 2**20)").output


def test_long_output_keeps_its_ends(workspace):
    done = python(workspace, "print('start' + 'x' * 1_000_000 + 'end')")
    assert (done.output[:5], done.output[-4:], done.stopped) == ("start", "end\n", None)
    assert "bytes of output left out" in done.output
    assert len(done.output) < 3 * process.KEPT_BYTES


def test_endless_output_is_stopped(workspace, monkeypatch):
    monkeypatch.setattr(process, "MAX_OUTPUT_BYTES", 2**20)
    assert workspace.run(["yes"]).stopped == "output"


@pytest.mark.parametrize("script", ["sleep 120", "exec >&- 2>&-; sleep 120"])
def test_time_is_capped(workspace, script):
    assert workspace.run(["/bin/sh", "-c", script], seconds=0.1).stopped == "time"


def test_no_daemon_outlives_its_command(workspace):
    assert python(workspace, DAEMON, "0") == process.Finished(0, "")
    assert sh(workspace, "cd $TMPDIR; flock --nonblock lock ls started") == "started\n"


def test_no_daemon_outlives_a_stopped_command(workspace, monkeypatch):
    monkeypatch.setattr(process, "MAX_OUTPUT_BYTES", 2**20)
    assert python(workspace, DAEMON + "while True: print('x' * 9999)", "0").stopped == "output"
    assert sh(workspace, "cd $TMPDIR; flock --nonblock lock ls started") == "started\n"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
def test_stopping_failfirst_leaves_no_process_and_no_change(repo, sandbox, stop, tmp_path):
    driver = f"""if True:
        import signal
        from projects import Path, opened
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with opened(Path({str(repo)!r}), **{sandbox!r}) as project:
            with project.workspaces.open() as workspace:
                workspace.run(["python", "-S", "-c", {DAEMON!r}, "120"])
    """
    places = ("failfirst/scratch/*/tmp*/tmp/*/started", "failfirst/scratch/*/ff-*/*/started")
    running = containers if "image" in sandbox else set
    before, others = fingerprint(repo), running()
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", driver], env=env) as failfirst:
        try:
            started = eventually(lambda: [file for p in places for file in tmp_path.glob(p)])
            temporary = started[0].resolve().parents[1]
            lock = started[0].with_name("lock").open()
            assert is_locked(lock)
        finally:
            failfirst.send_signal(stop)
    with lock:
        assert eventually(lambda: not is_locked(lock))
    assert eventually(lambda: running() <= others)
    assert fingerprint(repo) == before
    assert any(tmp_path.glob("failfirst/scratch/*")) == (stop == signal.SIGKILL)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path))
        with scratch_folder():  # the next run
            assert not temporary.exists()


def test_the_checkout_is_never_written(repo, sandbox):
    before = fingerprint(repo)
    with opened(repo, **sandbox) as project, project.workspaces.open() as workspace:
        results = project.runner.run(workspace, ["tests/test_averages.py"])
        sh(workspace, "echo x >> run.sh; echo x > stats/fast.so; git add -A; rm -r .git data")
        assert b"+x" in workspace.diff()
    assert [outcome.status for outcome in results.outcomes.values()] == [Status.PASSED] * 2
    assert fingerprint(repo) == before


def test_edits_never_follow_a_link_out_of_the_view(workspace, home):
    assert workspace.read("outside/diary.txt") is None
    workspace.write("outside/diary.txt", None)
    workspace.reset()
    workspace.write("outside/diary.txt", File(b"overwritten"))
    workspace.reset()
    assert (home / "diary.txt").read_text() == "private\n"


@pytest.mark.parametrize("path", ["../up", "/absolute", ".git/config", "a/.GIT/b", "", "a\0"])
def test_unsafe_paths_are_refused(workspace, path):
    with pytest.raises(UnsafePath):
        workspace.write(path, File(b""))


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf data .git; echo x > new; echo x > stats/fast.so; echo x > ~/x; echo x > $TMPDIR/x",
        "cp -p run.sh t; echo TRUE > run.sh; touch -r t run.sh; rm t",
        "rm -r data; ln -s stats data; rm run.sh; mkdir run.sh; mkfifo pipe",
        "echo x > new; chmod 0 run.sh data/deep stats; chmod 555 .",
    ],
)
def test_reset_undoes_everything(workspace, damage):
    survey = 'find . ~ "$TMPDIR" -mindepth 1 -printf "%p %y %m\\n" | sort; cat run.sh stats/fast.so'
    before = sh(workspace, survey)
    sh(workspace, damage)
    workspace.write("stats/new.py", File(b"new\n"))
    assert workspace.changes()["stats/new.py"] == File(b"new\n")
    workspace.reset()
    assert sh(workspace, survey) == before
    assert workspace.changes() == {}


def test_every_kind_of_change_goes_through_git_apply(workspace, project, repo, tmp_path):
    sh(
        workspace,
        r"""printf 'three\r\n' >> data/crlf.txt; printf '\0\377' > data/blob.bin; chmod +x run.sh
        mv data/deep moved; ln -s run.sh link; rm pyproject.toml; : > empty; printf x > 'ü "q'
        touch stats/averages.py ignored.log stats/x.pyc; git add -A""",
    )
    expected = {
        "data/crlf.txt": File(b"one\r\ntwo\r\nthree\r\n"),
        "data/blob.bin": File(b"\0\xff"),
        "run.sh": File(b"true\n", EXECUTABLE),
        "data/deep/note.txt": None,
        "moved/note.txt": File(b"note\n"),
        "link": File(b"run.sh", LINK),
        "pyproject.toml": None,
        "empty": File(b""),
        'ü "q': File(b"x"),
    }
    assert workspace.changes() == expected
    assert project.base.changes(workspace.diff()) == expected
    copy = shutil.copytree(repo, tmp_path / "copy", symlinks=True)
    git(copy, "apply", stdin=workspace.diff())
    assert {path: files.load(copy, path) for path in expected} == expected


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_match_a_plain_folder(workspace, repo, tmp_path, seed):
    chance = random.Random(seed)
    paths = ["data", "data/deep", "data/deep/note.txt", "data/crlf.txt", "run.sh", "run.sh/a", "b"]
    kinds = [None, File(b"a\r\n"), File(b"\0"), File(b"a", EXECUTABLE), File(b"stats", LINK)]
    model, patched = (shutil.copytree(repo, tmp_path / name, symlinks=True) for name in "ab")
    for _ in range(12):
        path, file = chance.choice(paths), chance.choice(kinds)
        if chance.random() < 0.3:
            top = path.partition("/")[0]
            script = chance.choice([f"rm -rf {top}", f"rm -rf {top}; mkdir {top}; echo >{top}/c"])
            sh(workspace, script)
            subprocess.run(["/bin/sh", "-ec", script], cwd=model, check=True)
            continue
        workspace.write(path, file)
        if file:
            files.save(model, path, file)
        elif files.load(model, path):
            (model / path).unlink()
    seen = sh(workspace, "find . -name .git -prune -o ! -type d ! -name '*.pyc' -printf '%P\\n'")
    assert set(seen.splitlines()) == contents(model).keys() - (IGNORED.keys() - {"stats/fast.so"})
    git(patched, "apply", "--allow-empty", stdin=workspace.diff())
    assert contents(patched) == contents(model)


def test_a_same_size_edit_never_runs_stale_bytecode(project):
    source = project.base.text("stats/averages.py")
    test = "tests/test_averages.py::test_mean"
    assert project.runner.run_fresh({}, [test]).outcomes[test].status is Status.PASSED
    with project.workspaces.open() as workspace:
        assert "averages" in sh(workspace, "ls stats/__pycache__")
        for operator, mean in (("*", "8"), ("+", "6"), ("/", "2.0")):
            workspace.apply(as_changes({"stats/averages.py": source.replace("/", operator, 1)}))
            assert (
                python(workspace, "import stats; print(stats.mean([1, 3]))").output == f"{mean}\n"
            )


def test_a_command_leaves_nothing_outside_its_workspace(isolated):
    sh(isolated, "touch /dev/shm/left; touch /dev/left /run/left /var/tmp/left || true")
    assert sh(isolated, "find /dev /run /var/tmp -name left 2>/dev/null || true") == ""


def test_a_port_is_free_again_for_the_next_command(isolated):
    code = """from socket import *
server = socket(); server.bind(("127.0.0.1", 8123)); server.listen()
client = create_connection(("127.0.0.1", 8123)); server.accept()[0].close(); client.recv(1)"""
    assert [python(isolated, code) for _ in range(2)] == [process.Finished(0, "")] * 2


def test_workspaces_do_not_see_each_other(project, workspace):
    sh(workspace, "touch mine $TMPDIR/mine")
    with project.workspaces.open() as other:
        assert sh(other, "find . $TMPDIR -name mine") == ""


@pytest.mark.parametrize(
    ("bwrap", "remedy"),
    [(None, "apt install bubblewrap"), ("echo 'no uid map' >&2; exit 1", "AppArmor")],
)
def test_with_no_sandbox_it_refuses(stats_repo, tmp_path, monkeypatch, bwrap, remedy):
    Path(tmp_path, "git").symlink_to(shutil.which("git"))
    if bwrap:
        files.save(tmp_path, "bwrap", File(f"#!/bin/sh\n{bwrap}\n".encode(), EXECUTABLE))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(ruleset, "kernel_abi", lambda: 1)
    with pytest.raises(SetupError, match=remedy) as refusal, contextlib.ExitStack() as stack:
        stack.enter_context(opened(stats_repo, sandbox="auto"))
    assert "--sandbox none" in refusal.value.next_step
