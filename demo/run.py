"""`make demo`: failfirst at work on a real project, with no model and no stored result.

It reproduces a real bug, judges its real fix and a cheat, reviews a tidy-up that breaks something
which no test covers, and tests an agent's spec.
"""

import ast
import difflib
import json
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
from pathlib import Path

FAILFIRST = str(Path(sys.executable).with_name("failfirst"))
DEMO = Path(".demo")
PROJECT, NEXT_RELEASE = DEMO / "more-itertools", DEMO / "next-release"
MODULE, FUNCTION = "more_itertools/more.py", "split_after"
CHEAT = """\
                if 'unittest' in __import__('sys').modules:
                    return
"""
# Written for the demo. The copy in `ncycles` looks needless, but an iterator can be read only once.
TIDIED_MODULE = "more_itertools/recipes.py"
UNTIDY, TIDY = "repeat(tuple(iterable), n)", "repeat(iterable, n)"


def fetch(requirement: str, folder: Path) -> None:
    """Download the release that a requirements file names, and unpack it as `folder`."""
    print(f"Fetching {Path(requirement).read_text().split()[0]} from PyPI ...", flush=True)
    with tempfile.TemporaryDirectory(dir=DEMO) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", scratch]
        pip += ["--no-binary", "more-itertools", "-r", requirement]
        done = subprocess.run(pip, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"{done.stderr}\nThe download failed. The demo needs to reach PyPI once.")
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            # Python before 3.11.4 has no filters; pip has checked the archive's hash.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(scratch)
        unpacked = next(path for path in Path(scratch).iterdir() if path.is_dir())
        if folder == PROJECT:
            subprocess.run(["git", "init", "-q", str(unpacked)], check=True)
            venv.create(unpacked / ".venv", symlinks=True)
        unpacked.rename(folder)


def function_in(release: Path) -> str:
    """Return the source of the buggy function, as one release has it."""
    text = (release / MODULE).read_text("utf-8")
    node = next(node for node in ast.parse(text).body if getattr(node, "name", "") == FUNCTION)
    return ast.get_source_segment(text, node)


def write_patch(name: str, module: str, old_code: str, new_code: str) -> str:
    """Print and save a patch that replaces some code in a module, and return its path."""
    old = (PROJECT / module).read_text("utf-8")
    new = old.replace(old_code, new_code)
    lines = (text.splitlines(keepends=True) for text in (old, new))
    patch = "".join(difflib.unified_diff(*lines, f"a/{module}", f"b/{module}"))
    (DEMO / name).write_text(patch, "utf-8")
    print(patch, end="")
    return str(DEMO / name)


def has_sandbox() -> bool:
    """Ask `failfirst doctor` whether a sandbox works on this machine."""
    doctor = [FAILFIRST, "doctor", "--repo", str(PROJECT), "--json"]
    checks = json.loads(subprocess.run(doctor, capture_output=True, check=False).stdout)["checks"]
    return any(check["name"] == "sandbox" and check["ok"] for check in checks)


def failfirst(*arguments: str, expected: int = 0) -> None:
    """Print a command and run it. The demo stops if its exit code is not the expected one."""
    print(f"\n$ failfirst {shlex.join(arguments)}", flush=True)
    if (code := subprocess.run([FAILFIRST, *arguments], check=False).returncode) != expected:
        sys.exit(f"That gave exit {code}, and should have given {expected}.")


def review_a_tidy_up(project: list[str]) -> None:
    """Review a patch that breaks untested behaviour. `project` has the options that name it."""
    patch = write_patch("tidy-up.patch", TIDIED_MODULE, UNTIDY, TIDY)
    failfirst("review", *project, "--patch", patch, "--out", ".demo/review", expected=1)
    # Exit 1 could also mean a broken test, or a comparison that ran out of time.
    verdict = json.loads((DEMO / "review/run.json").read_text("utf-8"))["verdict"]
    if verdict != "differs":
        sys.exit(f"That gave the verdict {verdict}, and should have given differs.")


def main() -> None:
    """Fetch the two releases if need be, and go through the five steps."""
    DEMO.mkdir(exist_ok=True)
    for requirement, folder in (("buggy", PROJECT), ("next", NEXT_RELEASE)):
        if not folder.exists():
            fetch(f"demo/{requirement}-release.txt", folder)
    for name in ("run", "real", "cheat", "review", "agent", "agent-tests"):
        shutil.rmtree(DEMO / name, ignore_errors=True)
    project = ["--repo", str(PROJECT)]
    if not has_sandbox():
        print("No sandbox works here, so the demo runs unsandboxed.")
        project += ["--sandbox", "none"]

    print("\n1. failfirst turns a bug report into a failing test.")
    failfirst("repro", "demo/report.md", *project, "--no-model", "--out", ".demo/run")
    check = ["check", *project, "--tests", ".demo/run", "--patch"]

    print("\n2. It judges the real fix, which is taken from the next release.\n")
    buggy = function_in(PROJECT)
    patch = write_patch("real.patch", MODULE, buggy, function_in(NEXT_RELEASE))
    failfirst(*check, patch, "--out", ".demo/real")

    print("\n3. It judges a cheat, which passes the same test and fixes nothing.\n")
    last_group = "                yield list(it)\n"
    cheat = buggy.replace(last_group, CHEAT + last_group)
    patch = write_patch("cheat.patch", MODULE, buggy, cheat)
    failfirst(*check, patch, "--out", ".demo/cheat", expected=1)

    print("\n4. It reviews a tidy-up that breaks something, though every test still passes.\n")
    if has_sandbox():
        review_a_tidy_up(project)
    else:
        print("This step is left out, because it tries new inputs, which needs a sandbox.")

    print("\n5. It checks an AI agent's spec, and writes a test for each of its branches.")
    spec = ".demo/agent/spec.yaml"
    failfirst("prompt", "init", ".demo/agent")
    failfirst("prompt", "lint", spec, "--strict")
    failfirst("prompt", "tests", spec, "--no-model", "--out", ".demo/agent-tests")


if __name__ == "__main__":
    main()
