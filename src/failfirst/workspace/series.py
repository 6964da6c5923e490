"""Cutting a saved patch into steps that are applied one after another.

Given several commits at once, `git apply` reads renames and deletions against the first tree, so
a file that one commit adds and the next deletes stays. A step is what git can safely take at once.
"""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from failfirst.workspace.diffs import FileDiff, parse_diffs
from failfirst.workspace.git import GitError, git
from failfirst.workspace.store import PatchError

# Any mail at the very start, or one from `git format-patch` further down.
_FIRST_MAIL = re.compile(
    rb"\A(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*)*Subject:"
    rb"|^From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001$",
    re.MULTILINE,
)
_COVER_LETTER = re.compile(r"\[[^]]*\b0+/\d+\]")
# The end of the list of files that `git format-patch` puts between the message and the diff.
_END_OF_DIFFSTAT = re.compile(rb"(?m)^ \d+ files? changed.*\n(?: .*\n)*\n+(?=diff --git )")


@dataclass(frozen=True)
class SeriesCommit:
    """File diffs that all start from the same tree, as those of one commit do."""

    diffs: list[FileDiff]
    has_prefix: bool
    """Whether their paths begin with `a/` and `b/`, or the like."""

    def paths(self) -> set[str]:
        """Every path that the step reads or writes."""
        return {path for diff in self.diffs for path in diff.paths(has_prefix=self.has_prefix)}


def possible_orders(data: bytes, top_folders: set[str], scratch: Path) -> list[list[SeriesCommit]]:
    """Return the patch's steps, once for each order in which they may be meant.

    Mails come oldest first. Other text may be `git log -p`, which is newest first unless it had
    `--reverse`, and does not say which. `top_folders` are those at the root of the project.
    """
    text = _with_plain_newlines(data)
    first_mail = _FIRST_MAIL.search(text)
    if first_mail:
        steps = _steps(parse_diffs(text[: first_mail.start()]), top_folders)
        for diffs in _commits(text[first_mail.start() :], scratch):
            steps += _steps(diffs, top_folders)
        return [steps]
    steps = _steps(parse_diffs(text), top_folders)
    paths = [path for step in steps for path in step.paths()]
    does_order_matter = len(set(paths)) < len(paths)
    return [steps, steps[::-1]] if does_order_matter else [steps]


def _with_plain_newlines(text: bytes) -> bytes:
    """Undo an editor's or a mailer's conversion to CRLF."""
    # git ends no header with CRLF. The other lines have it whenever the patched file does.
    headers = re.findall(rb"(?m)^(?:diff --git |@@ -|Subject:).*\n", text)
    if headers and all(header.endswith(b"\r\n") for header in headers):
        return text.replace(b"\r\n", b"\n")
    return text


def _steps(diffs: list[FileDiff], top_folders: set[str]) -> list[SeriesCommit]:
    """Begin a new step after any other text, and where a file is changed for a second time."""
    steps: list[SeriesCommit] = []
    changed: set[str] = set()
    just_deleted = None
    for diff in diffs:
        has_prefix = diff.has_prefix(top_folders)
        source, target = diff.paths(has_prefix=has_prefix)
        paths = {target} if diff.field("copy from") else {source, target}
        # git writes a file that becomes a link as a deletion and a creation, in one commit.
        changes_type = diff.creates and target == just_deleted
        is_repeat = bool(paths & changed) and not changes_type
        if not steps or diff.follows_text or is_repeat or has_prefix != steps[-1].has_prefix:
            steps.append(SeriesCommit([], has_prefix))
            changed = set()
        steps[-1].diffs.append(diff)
        changed |= paths
        just_deleted = source if diff.deletes else None
    return steps


def _commits(mailbox: bytes, scratch: Path) -> list[list[FileDiff]]:
    """The diffs of each mail, without those that its message only quotes."""
    mails = [mail for mail in _decoded_mails(mailbox, scratch) if not _COVER_LETTER.match(mail[0])]
    has_diffstats = any(_END_OF_DIFFSTAT.search(body) for _, body in mails)
    commits = []
    for subject, body in mails:
        diffstats = list(_END_OF_DIFFSTAT.finditer(body))
        diffs = parse_diffs(body[diffstats[-1].end() :] if diffstats else body)
        is_interrupted = any(diff.follows_text for diff in diffs[1:])
        may_be_empty_commit = has_diffstats and not diffstats
        if diffs and (is_interrupted or may_be_empty_commit):
            raise PatchError(
                f'The mail "{subject}" has a diff that may be only a quotation in its message.'
            )
        commits.append(diffs)
    return commits


def _decoded_mails(mailbox: bytes, scratch: Path) -> list[tuple[str, bytes]]:
    """Each mail's subject, and its body from the first line that looks like a patch."""
    mails = []
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder = Path(name).resolve()
        message, patch = folder / "message", folder / "patch"
        try:
            git(folder, "mailsplit", "-b", "--keep-cr", "-d9", f"-o{folder}", stdin=mailbox)
            for file in sorted(folder.iterdir()):
                # -k keeps "[PATCH 0/2]" in the subject, and -n leaves the character set alone.
                headers = git(
                    folder, "mailinfo", "-k", "-n", message, patch, stdin=file.read_bytes()
                )
                subject = re.search(r"(?m)^Subject: (.*)", headers.decode(errors="replace"))
                body = _with_plain_newlines(patch.read_bytes())
                mails.append((subject[1] if subject else "", body))
        except GitError as error:
            raise PatchError(f"git cannot read it as mail: {error.complaint}") from error
    return mails
