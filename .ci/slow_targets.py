"""Print the slow `make` targets that CI has to run for the commit that is checked out.

A target runs if a file that it covers has changed since the last landed commit. That commit is:

1. `CI_BASE`, if that variable is set. `CI_BASE=all` asks for every target.
2. Otherwise where this branch left its upstream, if it is ahead of it.
3. Otherwise the last commit that passed CI on this machine, if this one descends from it.

With none of those, every target runs. `--passed` records the present commit for the third rule.
"""

import os
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

_PROSE = ("README.md", "CONTRIBUTING.md", "LICENSE", "docs/*")
_TRAINING = ("src/failfirst/train/*", "src/failfirst/cli/train/*", "tests/train/*")
_BENCH = ("src/failfirst/bench/*", "src/failfirst/cli/bench/*", "tests/bench/*")
_PROMPT = ("src/failfirst/prompt/*", "src/failfirst/cli/prompt/*", "tests/prompt/*")
_PAGES = ("src/failfirst/pages/*", "tests/pages/*")
_OTHER_LANGUAGES = tuple(
    f"{top}/languages/{language}/*"
    for top in ("src/failfirst", "tests")
    for language in ("javascript", "go", "rust")
)

# What each target does *not* cover. Listed this way round, a new file makes every target run.
NOT_COVERED = {
    "test-verdicts": (*_PROSE, *_TRAINING, *_BENCH, *_OTHER_LANGUAGES),
    "test-languages": (*_PROSE, *_TRAINING, *_BENCH, *_PROMPT, *_PAGES),
    "test-container": (*_PROSE, *_TRAINING, *_BENCH, *_PROMPT, *_PAGES, *_OTHER_LANGUAGES),
    "test-bench": (*_PROSE, *_TRAINING, *_PROMPT, *_OTHER_LANGUAGES),
    "test-slow": (*_TRAINING, *_BENCH, *_OTHER_LANGUAGES),  # it runs the manual's commands
    "test-browser": (*_PROSE, *_OTHER_LANGUAGES),
    "test-install": ("CONTRIBUTING.md", "docs/*"),
    "test-stress": (*_PROSE, *_TRAINING, *_OTHER_LANGUAGES),
    "test-train": (*_PROSE, *_PROMPT, *_OTHER_LANGUAGES),
}


def targets_for(changed_files: list[str]) -> list[str]:
    """Return the targets that cover at least one of the files."""
    return [
        target
        for target, patterns in NOT_COVERED.items()
        if not all(_matches(path, patterns) for path in changed_files)
    ]


def _matches(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def last_landed_commit() -> str | None:
    """Return the commit to compare with, or None if that cannot be told."""
    if given := os.environ.get("CI_BASE"):
        return None if given == "all" else _git("merge-base", "HEAD", given)
    head, upstream = _git("rev-parse", "HEAD"), _git("merge-base", "HEAD", "@{upstream}")
    if upstream not in (None, head):
        return upstream
    if not _record_file().is_file():
        return None
    passed = _record_file().read_text().strip()
    return passed if _git("merge-base", "HEAD", passed) == passed else None


def files_changed_since(commit: str) -> list[str] | None:
    """Return the files that differ from a commit, uncommitted ones too. None if git fails."""
    tracked = _git("diff", "--name-only", "--no-renames", "-z", commit)
    new = _git("ls-files", "--others", "--exclude-standard", "-z")
    if tracked is None or new is None:
        return None
    return [path for path in f"{tracked}\0{new}".split("\0") if path]


def record_pass() -> None:
    """Note that the present commit passed, unless the run was of anything but that commit, or
    left out targets on the caller's word."""
    head = _git("rev-parse", "HEAD")
    if head and files_changed_since(head) == [] and os.environ.get("CI_BASE") in (None, "", "all"):
        _record_file().parent.mkdir(parents=True, exist_ok=True)
        _record_file().write_text(head)


def _record_file() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "failfirst-ci", "last-passed")


def _git(*arguments: str) -> str | None:
    """Return git's output, or None if it fails."""
    done = subprocess.run(["git", *arguments], capture_output=True, text=True, check=False)
    return done.stdout.strip() if done.returncode == 0 else None


def main() -> None:
    if sys.argv[1:] == ["--passed"]:
        record_pass()
        return
    commit = last_landed_commit()
    changed = files_changed_since(commit) if commit else None
    if changed is None:
        print("No earlier commit to compare with, so every target runs.", file=sys.stderr)
        print(*NOT_COVERED)
    else:
        print(f"{len(changed)} files differ from {commit}.", file=sys.stderr)
        print(*targets_for(changed))


if __name__ == "__main__":
    main()
