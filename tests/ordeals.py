"""Each long command on a tiny project, and what must hold however it ends.

STRESS_ROUNDS=N repeats each ordeal N times, at other moments.
"""

import contextlib
import io
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import desk
import instances
from chat_server import call, calls
from projects import SANDBOX, fingerprint, make_repo, write_files
from verdicts import FIXED, SOURCE, TESTS, patch_of, with_even_test

from failfirst.cli.app import run
from failfirst.runs.disk import is_partial
from failfirst.runs.folder import read_run
from failfirst.workspace.supervisor import children

FAILFIRST = str(Path(sys.executable).with_name("failfirst"))
ROUNDS = range(int(os.environ.get("STRESS_ROUNDS", "1")))
PATIENCE = 300
ANSWERS = {
    "repro": "reproduced",
    "check": "proven",
    "fix": "proven",
    "fix --agent": "proven",
    "bench": "finished",
    "prompt run": "passed",
    "prompt compile": "passed",
    "prompt mutate": "passed",
    "prompt evolve": "passed",
    "train tasks": "finished",
    "train eval": "finished",
}
RESUMED = ("bench", "train eval")
_MEAN = "stats__mean-1"
_MUTATIONS = """
    mutations:
      - id: LATE
        intent: Pay for old orders.
        activation_probe:
          user_turns: [Pay K-1 back.]
          mocks: {get_order: {returns: {total: 5, days: 99}}}
          expect_violation: {trace: {called: [refund]}}
"""


def model(request):
    """Every role, told apart by its tools."""
    tools = {tool["function"]["name"] for tool in request["tools"]}
    if "plant" in tools:
        return calls(call("plant", edits=[{"old": desk.DECLINES, "new": ""}]))
    if "revise" in tools:
        return desk.compiler(request)
    return desk.model(request) if "respond" in tools else instances.model(request)


class Site:
    def __init__(self, folder, server):
        self.folder = folder
        # More objects than git leaves loose, so that the store gets a pack.
        ballast = {f"docs/{number}.txt": str(number) for number in range(120)}
        self.repo = make_repo(folder / "repo", instances.FILES | ballast)
        fix = patch_of(self.repo, {SOURCE: FIXED, TESTS: with_even_test("unittest")})
        almost = desk.GOOD.replace(desk.DECLINES, "")
        inputs = {"fix.patch": fix, "mean.md": instances.BUGS[_MEAN].report, "own.yaml": desk.TESTS}
        inputs |= {"v1.yaml": desk.V1, "good.md": desk.GOOD, "almost.md": almost}
        inputs |= {"v2.yaml": desk.V2, "mutations.yaml": _MUTATIONS}
        inputs["median.md"] = "Even median\n\n`median([1, 2])` returns 2 instead of 1.5.\n"
        write_files(folder, inputs | {"fixed.py": FIXED})
        agent = f"setsid sleep 600 >&- 2>&- & sleep 1; cp {folder}/fixed.py {SOURCE}"
        instances.write_rows(folder / "rows.jsonl", instances.make_rows(folder)[:1])
        project = ["--repo", self.repo, "--python", sys.executable, "--sandbox", SANDBOX]
        served, quick = desk.served(server), ["--strength-time", "0"]
        spec = ["v1.yaml", "--tests", "suite", "--reruns", "1", *served]
        # An agent in the command's own process, where the others have a served one.
        good = ["--prompt", "good.md", *desk.AGENT, "--reruns", "1", *served]
        older = ["--old-spec", "v1.yaml", "--old-tests", "suite"]
        rows = ["rows.jsonl", "--sandbox", SANDBOX, *served]
        self.arguments = {
            "repro": ["repro", "median.md", *project],
            "check": ["check", "--patch", "fix.patch", *project, *quick],
            "fix": ["fix", "mean.md", *project, *served, *quick],
            "fix --agent": ["fix", "median.md", *project, "--agent", agent, *quick],
            "bench": ["bench", "repro", *rows, "--retries=0"],
            "prompt run": ["prompt", "run", *spec, "--prompt", "good.md"],
            "prompt compile": ["prompt", "compile", *spec, "--prompt", "almost.md"],
            "prompt mutate": ["prompt", "mutate", "v1.yaml", "--tests", "suite", *good],
            "prompt evolve": ["prompt", "evolve", "v2.yaml", *older, *good],
            "mcp": ["mcp", *project],
            "train tasks": ["train", "tasks", *project, "--count", "2"],
            "train eval": ["train", "eval", *rows, "--role", "tester"],
        }
        sealing = [folder / "v1.yaml", "--tests", folder / "own.yaml", "--out", folder / "suite"]
        assert run(["prompt", "tests", *map(str, sealing)]) == 0
        self._checkout, self._seconds = fingerprint(self.repo), {}

    def start(self, name, *more, variables=(), prefix=()):
        index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(self.folder / "index")}
        env = os.environ | index | {"PYTHONPATH": str(Path(desk.__file__).parent)}
        env |= {key: str(value) for key, value in dict(variables).items()}
        return Started([*prefix, FAILFIRST, *self.arguments[name], *more, "--json"], self, env)

    def under_way(self, name, rng, parent, **where):
        """A command at a random moment of its run, and its --out. One that ends first only
        shows how long it takes on this machine, at this load."""
        attempts = itertools.count()
        while True:
            began, out = time.monotonic(), parent / f"out-{next(attempts)}"
            started = self.start(name, "--out", out, **where)
            usual = self._seconds.get(name)
            # Most of the first third goes on imports.
            if usual and started.lasts(usual * rng.uniform(0.05, 1) ** 0.5):
                return started, out
            require_the_right_answer(name, started.end())
            self._seconds[name] = time.monotonic() - began

    def require_no_trace(self, *, besides=()):
        assert fingerprint(self.repo) == self._checkout
        deadline = time.monotonic() + 30
        while (left := _orphans(besides)) and time.monotonic() < deadline:
            time.sleep(0.02)
        names = [Path(f"/proc/{pid}/cmdline").read_bytes()[:200] for pid in left]
        for pid in left:
            os.kill(pid, signal.SIGKILL)
        assert not names
        assert str(self.folder.parent) not in Path("/proc/self/mountinfo").read_text()


class Started:
    def __init__(self, command, site, env):
        self._streams = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            cwd=site.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=self._streams[0],
            stderr=self._streams[1],
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def lasts(self, seconds):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode is None

    def end(self):
        if self.lasts(PATIENCE):
            self.process.kill()
        said = []
        for stream in self._streams:
            with stream:
                stream.seek(0)
                said.append(stream.read())
        return subprocess.CompletedProcess(self.process.args, self.process.wait(), *said)


def require_the_right_answer(name, ended):
    assert ended.returncode == 0, ended.stdout[:2000] + ended.stderr
    record = json.loads(ended.stdout)
    assert record["status"] == ANSWERS[name]
    assert name != "bench" or instances.means(record)["swt_success"] == 1
    assert name != "train eval" or record["train"]["metrics"]["right"]["mean"] == 1
    assert name != "train tasks" or record["train"]["counts"]["train.jsonl"]
    return record


def require_readable(name, out):
    """The run's folder, if it had begun, opens whole and holds no wrong answer."""
    if not out.exists() or all(is_partial(entry.name) for entry in out.iterdir()):
        return None
    record = read_run(out)
    assert record.status in (ANSWERS[name], "interrupted", "error", "unfinished")
    assert getattr(record, "verdict", None) == ("proven" if record.status == "proven" else None)
    assert all((out / file).is_file() for file in record.files)
    for log in out.glob("events.jsonl"):
        assert all("kind" in json.loads(line) for line in log.read_bytes().splitlines())
    for form in ([], ["--json"]):
        with contextlib.redirect_stdout(shown := io.StringIO()):
            assert run(["show", str(out), *form]) == 0
    for result in (json.loads(shown.getvalue())["bench"] or {}).get("results", ()):
        assert result["status"] != "scored" or result["test"]["success"]
    training = getattr(record, "train", None)
    for rollout in training.rollouts if training else ():
        assert rollout.reward is None or rollout.right
    return record


class SmallDisk:
    """A tmpfs that only the commands started with `prefix` can see."""

    def __init__(self, path):
        self.path = path
        path.mkdir()
        script = 'mount -t tmpfs -o size=96m small "$1" && echo && exec cat'
        self.holder = subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout.readline(), "This machine does not allow a mount namespace."
        self.seen = Path(f"/proc/{self.holder.pid}/root{path}")
        assert self.seen.stat().st_dev != path.stat().st_dev
        self._mounts = self.mounts()

    def prefix(self, cwd):
        target = f"--target={self.holder.pid}"
        enter = ["nsenter", target, "--user", "--mount", "--preserve-credentials"]
        return [*enter, "env", "-C", cwd]

    def fill(self, but=0):
        with (self.seen / "filler").open("ab", buffering=0) as filler:
            with contextlib.suppress(OSError):
                while filler.write(bytes(2**20)):
                    pass
            filler.truncate(max(0, filler.tell() - but))

    def clear(self):
        (self.seen / "filler").unlink(missing_ok=True)

    def reach(self, path):
        """The path by which this process can open it."""
        return self.seen / path.relative_to(self.path) if path.is_relative_to(self.path) else path

    def copy(self, out, to):
        return shutil.copytree(self.reach(out), to) if self.reach(out).exists() else to

    def mounts(self):
        return Path(f"/proc/{self.holder.pid}/mountinfo").read_text()

    def close(self):
        unchanged = self.mounts() == self._mounts
        self.holder.communicate()
        assert unchanged


def _orphans(besides):
    """The tests' process adopts whatever a command leaves running."""
    left = []
    for pid in set(children()) - set(besides):
        with contextlib.suppress(ChildProcessError):
            left += [] if os.waitpid(pid, os.WNOHANG)[0] else [pid]
    return left
