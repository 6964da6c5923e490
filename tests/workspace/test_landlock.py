"""What is particular to Landlock, on each ABI. test_conformance.py has the rest.

Everything that a command must not reach here is a file, server or process that the test made.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
import venv
from dataclasses import replace
from pathlib import Path

import pytest
from projects import HAS_LANDLOCK, STATS, make_repo, opened, write_files
from verdicts import FIXED, SOURCE, TESTS, with_even_test

from failfirst.cli.app import run
from failfirst.errors import SetupError
from failfirst.workspace.files import File
from failfirst.workspace.landlock import ruleset, syscalls
from failfirst.workspace.landlock.sandbox import Landlock
from failfirst.workspace.process import ProcessLimits
from failfirst.workspace.sandbox import Command, Mounts
from failfirst.workspace.scratch import scratch_folder

pytestmark = pytest.mark.skipif(not HAS_LANDLOCK, reason="Landlock does not work here")

# `attempt` prints how each call ended.
PRELUDE = """
import ctypes, errno, fcntl, os, socket, sys
libc = ctypes.CDLL(None, use_errno=True)
def attempt(call, *arguments, **options):
    try:
        failed = call(*arguments, **options) == -1
        print(errno.errorcode[ctypes.get_errno()] if failed else "ok")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


class Confined:
    """Runs Python in the sandbox. `readable` is a folder that it may read, and `hidden` is not."""

    def __init__(self, sandbox, folder):
        self.sandbox = sandbox
        self.readable, self.hidden = folder / "readable", folder / "hidden"
        for each in (self.readable, self.hidden):
            write_files(each, {"file": "text"})
        self.checkout = self.readable / "checkout"
        write_files(self.checkout, {"code.py": "", ".venv/library.py": ""})
        (folder / "base").mkdir()
        view, tmp = sandbox.view(folder / "base", folder), sandbox.host_tmp(folder)
        listed = (self.readable, self.checkout / ".venv", Path(sys.base_prefix))
        self.mounts = Mounts(view, self.checkout, tmp, listed)

    def run(self, *argv):
        env = {"PATH": "/usr/bin:/bin", "TMPDIR": str(self.mounts.tmp)}
        command = Command(
            list(map(str, argv)), self.mounts.view.folder, env, ProcessLimits(600, 4096)
        )
        return self.sandbox.run(self.mounts, command)

    def python(self, code, *arguments):
        program = PRELUDE + textwrap.dedent(code)
        return self.run(os.path.realpath(sys.executable), "-S", "-c", program, *arguments)

    def words(self, code, *arguments):
        done = self.python(code, *arguments)
        assert done.exit_code == 0, done.output
        return done.output.split()


# 2 lacks rights for truncating, TCP and signals, and 5 only those for signals.
@pytest.fixture(params=[2, 5, None], ids=["ABI 2", "ABI 5", "newest"])
def confined(request, tmp_path):
    abi = min(ruleset.kernel_abi(), request.param or ruleset.kernel_abi())
    with scratch_folder() as scratch:
        yield Confined(Landlock(scratch, abi, network=False), tmp_path)


def state_of(file):
    info = file.stat()
    return info.st_ctime_ns, info.st_mtime_ns, info.st_mode, info.st_nlink, file.read_bytes()


@pytest.mark.parametrize("folder", ["readable", "hidden"])
def test_a_file_outside_cannot_be_changed_in_any_way(confined, folder):
    file = getattr(confined, folder) / "file"
    before = state_of(file)
    code = """
        os.symlink(sys.argv[1], "link")
        for path in (sys.argv[1], "link", f"/proc/self/fd/{os.open(sys.argv[1], os.O_PATH)}"):
            attempt(os.open, path, os.O_WRONLY)
            attempt(os.open, path, os.O_RDONLY | os.O_TRUNC)
            attempt(os.open, path, 3)
            attempt(os.truncate, path, 0)
            attempt(os.chmod, path, 0o777)
            attempt(os.chown, path, os.getuid(), -1)
            attempt(os.utime, path)
            attempt(os.setxattr, path, "user.note", b"x")
            attempt(os.removexattr, path, "user.note")
        attempt(os.link, sys.argv[1], "hard")
        attempt(os.rename, sys.argv[1], "moved")
        attempt(os.unlink, sys.argv[1])
        attempt(os.open, sys.argv[1] + "2", os.O_CREAT | os.O_WRONLY)
    """
    results = confined.words(code, file)
    assert len(results) == 31
    assert set(results) <= {"EACCES", "EXDEV"}
    assert state_of(file) == before


def test_a_file_that_is_open_for_reading_cannot_be_changed(confined):
    file = confined.readable / "file"
    before = state_of(file)
    code = """
        file = os.open(sys.argv[1], os.O_RDONLY)
        attempt(os.chmod, file, 0o777)
        attempt(os.chown, file, os.getuid(), -1)
        attempt(os.utime, file)
        attempt(os.setxattr, file, "user.note", b"x")
        attempt(fcntl.ioctl, file, 0x40086602, bytes(8))  # FS_IOC_SETFLAGS, as chattr does
    """
    assert confined.words(code, file) == ["EACCES"] * 4 + ["ENOTTY"]
    assert state_of(file) == before


def test_the_launcher_changes_files_inside_as_the_kernel_would(confined, tmp_path):
    code = """
        os.makedirs("a/b"); open("a/b/f", "w").write("12345"); os.symlink("b/f", "a/link")
        folder, file = os.open("a", os.O_RDONLY), os.open("a/b/f", os.O_RDONLY)
        def after(call, *arguments, **options):
            attempt(call, *arguments, **options)
            info = os.stat(file)
            print(info.st_mode, info.st_size, info.st_mtime_ns, os.lstat("a/link").st_mtime_ns)
        attempt(os.truncate, "a/link", 2)
        attempt(os.utime, "a/link", ns=(1, 2), follow_symlinks=False)
        after(os.utime, "a/link", ns=(3, 4))
        after(os.utime, file, ns=(5, 6))
        after(os.utime, "b/f", ns=(7, 8), dir_fd=folder)
        after(os.chmod, "a/link", 0o600)
        after(os.chmod, file, 0o640)
        after(os.chmod, "b/f", 0o700, dir_fd=folder)
        after(os.chmod, f"/proc/self/fd/{file}", 0o604)
        after(os.chmod, f"/dev/fd/{file}", 0o644)
        after(os.chown, "a/link", -1, os.getgid(), follow_symlinks=False)
        for missing in ("", "gone", "a/b/f/below", "x" * 5000):
            after(os.chmod, missing, 0o600)
        after(libc.chmod, None, 0)
        after(os.setxattr, "a/link", "user.note", b"x")
        print(os.listxattr(file))
        after(os.removexattr, file, "user.note")
        print(os.listxattr(file))
    """
    with tempfile.TemporaryDirectory(dir=confined.mounts.tmp) as plain:
        argv = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
        by_the_kernel = subprocess.run(argv, cwd=plain, capture_output=True, text=True, check=True)
    assert confined.words(code) == by_the_kernel.stdout.split()


def test_only_what_is_listed_can_be_read_and_never_the_checkout(confined):
    (confined.readable / "link").symlink_to(confined.hidden)
    allowed = [confined.readable / "file", confined.checkout / ".venv/library.py"]
    refused = [confined.hidden / "file", confined.readable / "link/file"]
    refused += [confined.checkout, confined.checkout / "code.py"]
    code = "for path in sys.argv[1:]: attempt(os.open, path, os.O_RDONLY)"
    assert confined.words(code, *allowed, *refused) == ["ok"] * 2 + ["EACCES"] * 4


def test_a_home_inside_a_readable_folder_stays_closed(confined, monkeypatch):
    write_files(confined.readable, {"home/diary": "private"})
    monkeypatch.setenv("HOME", str(confined.readable / "home"))
    assert confined.words("attempt(open, sys.argv[1])", Path.home() / "diary") == ["EACCES"]


def test_another_programs_servers_cannot_be_reached(confined):
    path, name = str(confined.mounts.tmp) + ".sock", f"failfirst-test-{os.getpid()}"
    code = """
        port, path, name = int(sys.argv[1]), sys.argv[2], sys.argv[3]
        for host in ("127.0.0.1", "0.0.0.0"):
            attempt(socket.socket().connect, (host, port))
        attempt(socket.socket().sendto, b"x", socket.MSG_FASTOPEN, ("127.0.0.1", port))
        os.symlink(path, "link")
        for address in (path, "link", "\\0" + name):
            attempt(socket.socket(socket.AF_UNIX).connect, address)
    """
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(path, family=socket.AF_UNIX) as by_path,
        socket.create_server(f"\0{name}", family=socket.AF_UNIX) as abstract,
    ):
        try:
            results = confined.words(code, tcp.getsockname()[1], path, name)
        finally:
            os.unlink(path)
        for server in (tcp, by_path, abstract):
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()
    assert results == ["ECONNREFUSED"] * 2 + ["ENOTSUP"] + ["ECONNREFUSED"] * 3


def test_no_socket_can_be_made_that_sends_without_connecting(confined):
    code = """
        attempt(socket.socket, socket.AF_INET, socket.SOCK_DGRAM)
        attempt(socket.socket, socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
        attempt(socket.socket, socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_SCTP)
        attempt(socket.socket, socket.AF_UNIX, socket.SOCK_DGRAM)
        attempt(socket.socketpair, socket.AF_UNIX, socket.SOCK_DGRAM)
        attempt(socket.socket, socket.AF_PACKET, socket.SOCK_RAW)
        attempt(libc.syscall, 425, 1, bytes(120))  # io_uring_setup
        tcp = socket.socket()
        attempt(tcp.setsockopt, socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"")
        print(tcp.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)[:2].decode())
    """
    expected = ["ESOCKTNOSUPPORT"] * 5 + ["EAFNOSUPPORT", "ENOSYS", "EPERM", "lo"]
    assert confined.words(code) == expected


def test_a_command_reaches_its_own_servers(confined):
    code = """
        import asyncio
        async def greet(reader, writer):
            writer.write(b"hello"); writer.close()
        async def main():
            with socket.socket() as finder:  # the usual way to find a free port
                finder.bind(("127.0.0.1", 0)); port = finder.getsockname()[1]
            await asyncio.start_server(greet, sock=socket.create_server(("127.0.0.1", port)))
            clients = [asyncio.open_connection("localhost", port) for _ in range(3)]
            for address in ("own.sock", f"\\0own-{os.getpid()}"):
                await asyncio.start_unix_server(greet, address)
                clients.append(asyncio.open_unix_connection(address))
            for reader, _ in await asyncio.gather(*clients):
                print((await reader.read()).decode())
        asyncio.run(main())
    """
    assert confined.words(code) == ["hello"] * 5


def test_a_closed_socket_is_really_closed(confined):
    code = """
        server = socket.create_server(("127.0.0.1", 0)); address = server.getsockname()
        socket.create_connection(address).close()
        print(server.accept()[0].recv(1))
        server.close()
        attempt(socket.create_connection, address)
        for _ in range(3000):  # more than the launcher could keep open
            socket.socket().close()
    """
    assert confined.words(code) == ["b''", "ECONNREFUSED"]


def test_another_process_cannot_be_signalled_traced_or_limited(confined):
    code = """
        import resource
        pid = int(sys.argv[1])
        attempt(os.kill, pid, 9)
        attempt(os.killpg, pid, 9)
        attempt(libc.tgkill, pid, pid, 9)
        attempt(__import__("signal").pidfd_send_signal, os.pidfd_open(pid), 9)
        attempt(libc.ptrace, 0x4206, pid, 0, 0)  # PTRACE_SEIZE
        attempt(open, f"/proc/{pid}/environ")
        attempt(open, f"/proc/{pid}/mem")
        attempt(resource.prlimit, pid, resource.RLIMIT_CPU, (0, 0))
        attempt(os.setpriority, os.PRIO_PROCESS, pid, 19)
        attempt(os.sched_setaffinity, pid, {0})
    """
    # With no capabilities either, so that only the sandbox stands between the two.
    powerless = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    argv = [*powerless, "/bin/sh", "-c", "echo; read _"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, process_group=0, **pipes) as other:
        other.stdout.readline()
        results = confined.words(code, other.pid)
        assert other.poll() is None
    assert len(results) == 10
    assert "ok" not in results


def test_a_command_can_signal_and_limit_its_own_processes(confined):
    code = """
        import subprocess
        for send in (os.kill, os.killpg):
            child = subprocess.Popen(["sleep", "60"], start_new_session=True)
            os.setpriority(os.PRIO_PROCESS, child.pid, 19)
            send(child.pid, 15)
            print(child.wait())
        attempt(os.kill, child.pid, 0)
    """
    assert confined.words(code) == ["-15", "-15", "ESRCH"]


def test_a_command_has_terminals_of_its_own_and_no_other(confined):
    code = """
        import termios
        master, slave = os.openpty()
        os.write(master, b"typed\\n")
        print(os.read(slave, 99).decode())
        os.setsid() if os.fork() == 0 else os._exit(os.wait()[1])
        fcntl.ioctl(slave, termios.TIOCSCTTY, 0)
        attempt(fcntl.ioctl, slave, termios.TIOCSTI, b"x")
        attempt(os.open, sys.argv[1], os.O_RDWR | os.O_NOCTTY)
    """
    master, slave = os.openpty()
    with open(master), open(slave):
        assert confined.words(code, os.ttyname(slave)) == ["typed", "EPERM", "EACCES"]


def test_shared_memory_works_and_is_private(confined):
    code = """
        import multiprocessing
        from multiprocessing.shared_memory import SharedMemory
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(abs, [-7]))
        memory = SharedMemory(create=True, size=8)
        memory.buf[0] = 5
        again = SharedMemory(memory.name)
        print(again.buf[0])
        memory.unlink()
        attempt(SharedMemory, os.path.basename(sys.argv[1]))
        attempt(open, sys.argv[1])
        attempt(os.unlink, sys.argv[1])
    """
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as others:
        assert confined.words(code, others.name) == ["7", "5", "ENOENT", "EACCES", "ENOENT"]


def test_a_failure_that_the_sandbox_caused_is_explained(confined):
    def refusal(code, *arguments):
        return confined.python(code, *arguments).refusal

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        assert "only to $TMPDIR" in refusal("open(sys.argv[1], 'w')", f"{folder}/x")
    assert "checkout's own path" in refusal("open(sys.argv[1])", confined.checkout / "code.py")
    assert "UDP" in refusal("socket.socket(type=socket.SOCK_DGRAM)")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert f"port {port}" in refusal(f"socket.create_server(('127.0.0.1', {port}))")
    # The same would fail in any sandbox.
    own = "os.mkdir('shut', 0); open(os.path.abspath('shut/x'), 'w')"
    assert refusal(own) is None


def test_a_suite_that_cannot_run_gets_no_verdict(tmp_path, capsys):
    udp = "import socket\ndef test_udp():\n    socket.socket(type=socket.SOCK_DGRAM)\n"
    repo = make_repo(tmp_path, {**STATS, "tests/test_udp.py": udp})
    write_files(repo, {SOURCE: FIXED, TESTS: with_even_test()})
    options = ["--repo", str(repo), "--python", sys.executable, "--sandbox", "landlock"]
    assert run(["check", *options, "--json"]) == 3
    assert "UDP" in capsys.readouterr().out


def test_an_editable_install_never_supplies_the_unpatched_code(tmp_path):
    repo = make_repo(tmp_path / "repo", {".gitignore": ".venv\n", "src/shapes.py": "SIDES = 3\n"})
    venv.create(repo / ".venv", symlinks=True)
    [site] = repo.glob(".venv/lib/*/site-packages")
    write_files(site, {"shapes.pth": f"{repo}/src\n"})
    script = ["python", "-c", "import shapes; print(shapes.SIDES)"]
    with opened(repo, sandbox="landlock", python=str(repo / ".venv")) as project:
        with project.workspaces.open({"src/shapes.py": File(b"SIDES = 4\n")}) as workspace:
            assert workspace.run(script).output == "4\n"
            assert (
                "ModuleNotFoundError" in workspace.run(["env", "-u", "PYTHONPATH", *script]).output
            )
            workspace.write("src/shapes.py", None)
            assert "ModuleNotFoundError" in workspace.run(script).output


def test_auto_falls_back_to_it_and_doctor_states_its_limits(
    stats_repo, tmp_path, monkeypatch, capsys
):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(ruleset, "kernel_abi", lambda: 2)
    assert run(["doctor", "--repo", str(stats_repo), "--python", sys.executable, "--json"]) == 0
    checks = {
        each["name"]: each["detail"] for each in json.loads(capsys.readouterr().out)["checks"]
    }
    assert checks["sandbox"].startswith("landlock (ABI 2, copy, no network, signals checked by")
    assert "Before Linux 6.12" in checks["sandbox"]


def test_it_refuses_a_kernel_that_is_too_old(stats_repo, monkeypatch):
    monkeypatch.setattr(ruleset, "kernel_abi", lambda: 1)
    with pytest.raises(SetupError, match=r"(?s)ABI 1.*Linux 5\.19"):
        with opened(stats_repo, sandbox="landlock"):
            pass


@pytest.mark.parametrize(
    ("machine", "header"),
    [("x86_64", "x86_64-linux-gnu/asm/unistd_64.h"), ("aarch64", "asm-generic/unistd.h")],
)
def test_the_call_numbers_are_those_of_the_kernels_headers(machine, header):
    file = Path("/usr/include", header)
    if not file.exists():
        pytest.skip(f"{file} is not installed")
    defined = dict(re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", file.read_text()))
    defined.setdefault("fchmodat2", "452")  # new in Linux 6.6
    known = syscalls.numbers_on("x86_64")
    assert syscalls.numbers_on(machine) == {n: int(defined[n]) for n in known if n in defined}


NODE_TEST = """
const { test } = require("node:test"), assert = require("assert"), http = require("http");
test("serves itself", async () => {
  const server = http.createServer((_, reply) => reply.end("hi"));
  await new Promise((ready) => server.listen(0, ready));
  const reply = await fetch(`http://127.0.0.1:${server.address().port}`);
  assert.equal(await reply.text(), "hi");
  server.closeAllConnections();
  server.close();
});
"""
GO_TEST = """package a
import ("net"; "testing")
func TestServesItself(t *testing.T) {
    server, err := net.Listen("tcp", "127.0.0.1:0")
    if err != nil { t.Fatal(err) }
    if _, err := net.Dial("tcp", server.Addr().String()); err != nil { t.Fatal(err) }
}
"""
RUST_TEST = """#[test]
fn serves_itself() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();
}
"""
# How to find each toolchain's folder, a project, its test command, and what that prints.
TOOLCHAINS = {
    "node": (
        ["node", "-p", "path.resolve(process.execPath, '../..')"],
        {"a.test.js": NODE_TEST},
        "node --test",
        "pass 1",
    ),
    "go": (
        ["go", "env", "GOROOT"],
        {"go.mod": "module a\n", "a_test.go": GO_TEST},
        "CGO_ENABLED=0 go test -v -vet=off",
        "--- PASS",
    ),
    "cargo": (
        ["rustc", "--print", "sysroot"],
        {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n', "src/lib.rs": RUST_TEST},
        "cargo test --offline",
        "1 passed",
    ),
}


@pytest.mark.languages
@pytest.mark.parametrize("name", TOOLCHAINS)
def test_other_toolchains_build_and_test(name, tmp_path):
    ask, project, command, success = TOOLCHAINS[name]
    if not shutil.which(ask[0]):
        pytest.skip(f"{ask[0]} is not installed")
    toolchain = Path(subprocess.check_output(ask, text=True).strip())
    with scratch_folder() as scratch:
        confined = Confined(Landlock.detect(scratch, network=False), tmp_path)
        confined.mounts = replace(confined.mounts, readable=(toolchain,))
        write_files(confined.mounts.view.folder, project)
        script = f'export HOME="$TMPDIR" PATH="$0/bin:$PATH"; {command}'
        done = confined.run("/bin/sh", "-c", script, toolchain)
    assert (done.exit_code, success in done.output) == (0, True), done.output
