"""Finding the place in a file that each hunk of a patch is about.

`git apply` takes the nearest lines that match a hunk, wherever they are. When two functions have
the same few lines, it may patch the wrong one, and `git apply --reverse` may find the corrected
lines in the wrong one. So the place is chosen here first, and git is pointed at it.
"""

import hashlib
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from failfirst.workspace.checkout import Checkout
from failfirst.workspace.diffs import DiffHunk, FileDiff
from failfirst.workspace.files import File
from failfirst.workspace.git import GitError, git
from failfirst.workspace.store import PatchError, Store

FindBlob = Callable[[str], bytes | None]
"""Gives the contents of a file from git's hash of it, or None if they are not at hand."""


@dataclass(frozen=True)
class _Match:
    """Lines of the file that equal one side of a hunk."""

    start: int
    """Counts from 0."""
    is_patched: bool
    """Whether they equal the new side."""


def blob_finder(checkout: Checkout, store: Store | None) -> FindBlob:
    """Look for files among failfirst's stored bases, and then in the checkout's history."""

    def find(name: str) -> bytes | None:
        stored = store.blob(name) if store else None
        if stored is not None or not checkout.is_repository:
            return stored
        try:
            # Given a whole hash, a partial clone would go to the network for it.
            return git(checkout.root, "cat-file", "blob", name[:16], users_config=True)
        except GitError:
            return None

    return find


def placed(
    diff: FileDiff, path: str, file: File | None, find_blob: FindBlob, *, reverse: bool = False
) -> bytes:
    """Return the diff with line numbers that lead `git apply` to the right places in `file`.

    Raises PatchError unless each hunk's own place has the hunk's old lines, or with `reverse`,
    its new lines.
    """
    if file is None or diff.creates or diff.deletes or not diff.hunks:
        return diff.text()  # it is about a whole file, so git cannot mistake the place
    old_blob, new_blob = diff.blobs or (None, None)
    expected, opposite = (new_blob, old_blob) if reverse else (old_blob, new_blob)
    if _has_hash(file.data, expected):
        return diff.text()
    if _has_hash(file.data, opposite):
        raise PatchError(f"{path} {'lacks its changes' if reverse else 'has its changes already'}.")

    original = find_blob(old_blob) if old_blob else None
    has_only_crlf = 0 < file.data.count(b"\r\n") == file.data.count(b"\n")
    if has_only_crlf and b"\r\n" not in diff.text():
        # With core.autocrlf, `git diff` writes LF for files that have CRLF.
        diff = replace(diff, hunks=tuple(map(_with_crlf, diff.hunks)))
        original = original and re.sub(rb"\r?\n", b"\r\n", original)

    lines, original_lines = _lines(file.data), _lines(original or b"")
    hunks = []
    growth = 0  # git looks for each hunk in the file as the hunks before it have left it
    offset = 0  # how far the hunk before this one was from its stated line
    for hunk in diff.hunks:
        match = _own_place(hunk, path, lines, original_lines, offset)
        offset = _offset(match, hunk)
        if match.is_patched != reverse:
            state = "lacks the change" if reverse else "has the change already"
            raise PatchError(f"{path}:{match.start + 1} {state}.")
        start = match.start + 1 + growth
        if reverse:
            hunks.append(replace(hunk, old_start=start))
            growth += len(hunk.old) - len(hunk.new)
        else:
            hunks.append(replace(hunk, new_start=start))
            growth += len(hunk.new) - len(hunk.old)
    return replace(diff, hunks=tuple(hunks)).text()


def _own_place(
    hunk: DiffHunk, path: str, lines: list[bytes], original: list[bytes], offset: int
) -> _Match:
    """Choose the match that the hunk is about. `original` is the file that it was made from."""
    everywhere = _matches(hunk, lines)
    if not everywhere:
        raise PatchError(f"{path}:{hunk.old_start}: the file does not have this hunk's lines.")
    start = hunk.old_start - 1
    if hunk.old and original[start : start + len(hunk.old)] == hunk.old:
        matches = _chosen_by_original(everywhere, hunk, lines, original)
    else:
        matches = _chosen_by_header(everywhere, hunk, lines, offset)
    if len(matches) == 1:
        return matches[0]
    numbers = ", ".join(str(start + 1) for start in sorted({m.start for m in everywhere})[:5])
    raise PatchError(
        f"{path}:{hunk.old_start}: lines like this hunk's are at line {numbers}, but they may "
        "be other code that only looks the same."
    )


def _matches(hunk: DiffHunk, lines: list[bytes]) -> list[_Match]:
    """Every place where git would accept the hunk, forwards or in reverse."""
    sides = [(False, hunk.old, hunk.old_start), (True, hunk.new, hunk.new_start)]
    found = []
    for is_patched, side, stated_line in sides:
        if side:
            starts = [index for index, line in enumerate(lines) if line == side[0]]
        else:  # with no lines to match, the number is that of the line before
            starts = [stated_line]
        if stated_line <= 1:
            starts = [start for start in starts if start == 0]
        if not hunk.lines[-1].startswith(b" "):  # no context follows, so it ends the file
            starts = [start for start in starts if start + len(side) == len(lines)]
        found += [_Match(s, is_patched) for s in starts if lines[s : s + len(side)] == side]
    return found


def _chosen_by_original(
    matches: list[_Match], hunk: DiffHunk, lines: list[bytes], original: list[bytes]
) -> list[_Match]:
    """Keep the matches that have the same code above them as the hunk had in the original.

    A line that each file has just once, such as `def total(items):`, tells look-alikes apart
    however far they have moved.
    """
    unique = _unique(lines) & _unique(original)
    context = next((i for i, line in enumerate(hunk.lines) if not line.startswith(b" ")), 0)
    above_hunk = original[: hunk.old_start - 1 + context]

    def nearest_unique(above: list[bytes]) -> bytes | None:
        return next((line for line in reversed(above) if line in unique), None)

    lines_in_common = {}
    for match in matches:
        above = lines[: match.start + context]
        if nearest_unique(above) == nearest_unique(above_hunk):
            lines_in_common[match] = _common_ending(above, above_hunk)
    most = max(lines_in_common.values(), default=0)
    return [match for match, count in lines_in_common.items() if count == most]


def _chosen_by_header(
    matches: list[_Match], hunk: DiffHunk, lines: list[bytes], offset: int
) -> list[_Match]:
    """Without the original, go by the function that the `@@` line names, then by its numbers.

    The hunk may be at its stated line, or as far from it as the hunk before it was.
    """
    named = [match for match in matches if _is_under_heading(match, hunk, lines)]
    if len(named) == 1:
        return named
    return [match for match in named or matches if _offset(match, hunk) in (0, offset)]


def _offset(match: _Match, hunk: DiffHunk) -> int:
    """Return how many lines the match is below the line that the hunk states."""
    stated_line = hunk.new_start if match.is_patched else hunk.old_start
    return match.start + 1 - stated_line


def _is_under_heading(match: _Match, hunk: DiffHunk, lines: list[bytes]) -> bool:
    """Whether the match is in the definition that the hunk names. Returns True when unsure."""
    is_definition = b"(" in hunk.heading or hunk.heading.endswith((b":", b"{"))
    headings = [line for line in lines if line.lstrip().startswith(hunk.heading)]
    if not is_definition or not headings or headings[0] in hunk.old:
        return True
    # The next definition begins with the same indentation and the same word, such as `def`.
    indentation = headings[0].removesuffix(headings[0].lstrip())
    opening = indentation + hunk.heading.split()[0]
    definitions = [line for line in lines[: match.start] if line.startswith(opening)]
    return bool(definitions) and definitions[-1] in headings


def _common_ending(first: list[bytes], second: list[bytes]) -> int:
    """How many lines the two end with alike."""
    count = 0
    for one, other in zip(reversed(first), reversed(second), strict=False):
        if one != other:
            break
        count += 1
    return count


def _unique(lines: list[bytes]) -> set[bytes]:
    """Return the lines that occur just once, less blank ones."""
    return {line for line, count in Counter(lines).items() if count == 1 and line.strip()}


def _lines(data: bytes) -> list[bytes]:
    """Split as git does. `splitlines` would also split at a lone carriage return."""
    return io.BytesIO(data).readlines()


def _with_crlf(hunk: DiffHunk) -> DiffHunk:
    return replace(hunk, lines=tuple(line.replace(b"\n", b"\r\n") for line in hunk.lines))


def _has_hash(data: bytes, abbreviated: str | None) -> bool:
    """Return True if git's hash of a file with these contents begins with `abbreviated`."""
    if abbreviated is None:
        return False
    blob = b"blob %d\0" % len(data) + data
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest().startswith(abbreviated)
