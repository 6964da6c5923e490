"""Taking the text of a package.json script apart into commands."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""\d?[<>]+&?\s*[^\s;&|]+|&&|\|\||[;|&\n]"""
    r"""|(?:\$\([^()]*\)|`[^`]*`|[^\s'"\\&|;<>]|\\.|'[^']*'|"(?:\\.|[^"\\])*")+"""
)
_SEPARATORS = ("&&", "||", ";", "|", "&", "\n")
_KEYWORDS = ("if", "for", "while", "case", "{")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_SETS_VARIABLES = ("env", "cross-env", "export")
_LAUNCHERS = (("npx",), ("pnpx",), ("npm", "exec"), ("pnpm", "exec"), ("yarn", "exec"))
_LAUNCHER_FLAGS = ("--", "-y", "--yes", "--no", "--no-install")


@dataclass(frozen=True)
class ShellCommand:
    """Words keep their quotes, so that the shell still expands what it would have."""

    assignments: tuple[str, ...]
    """The variables that are set for it, such as `TZ=UTC`."""
    words: tuple[str, ...]

    @property
    def text(self) -> str:
        return " ".join([*self.assignments, *self.words])


def split_commands(script: str) -> list[ShellCommand]:
    """Return a script's commands in order, without `cross-env`, `npx` and the like."""
    commands: list[list[str]] = [[]]
    for token in _TOKEN.findall(script):
        if token in _SEPARATORS:
            commands.append([])
        else:
            commands[-1].append(token)
    return [_command(words) for words in commands if words]


def split_parts(script: str) -> list[str]:
    """Split a script at `&&`, `;` and line breaks. From the first part with a keyword such as `if`,
    or with a bracket, the rest stays together."""
    parts = []
    start = 0
    for token in _TOKEN.finditer(script):
        if token[0] in ("&&", ";", "\n"):
            part = script[start : token.start()]
            if _opens_a_block(part):
                break
            parts.append(part)
            start = token.end()
    return [part.strip() for part in [*parts, script[start:]] if part.strip()]


def is_plain_sequence(script: str) -> bool:
    """Return True if running a script's commands one by one does what the script does."""
    has_branches = any(token in ("||", "|", "&") for token in _TOKEN.findall(script))
    return not has_branches and not _opens_a_block(script)


def _opens_a_block(script: str) -> bool:
    first_words = (word for command in split_commands(script) for word in command.words[:1])
    return any(word in _KEYWORDS or word.startswith("(") for word in first_words)


def unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def without_flags(words: Sequence[str], flags: Sequence[str], valued: Sequence[str]) -> list[str]:
    """Remove these flags from a command. One of `valued` takes the next word with it."""
    kept = []
    remaining = iter(words)
    for word in remaining:
        if word in valued:
            next(remaining, None)
        elif word.partition("=")[0] not in (*flags, *valued):
            kept.append(word)
    return kept


def _command(words: list[str]) -> ShellCommand:
    assignments = []
    while words and (words[0] in _SETS_VARIABLES or _ASSIGNMENT.fullmatch(words[0])):
        if words[0] not in _SETS_VARIABLES:
            assignments.append(words[0])
        words = words[1:]
    for launcher in _LAUNCHERS:
        if tuple(words[: len(launcher)]) == launcher:
            words = words[len(launcher) :]
            while words and words[0] in _LAUNCHER_FLAGS:
                words = words[1:]
            words = [word for word in words if word != "--"]
    return ShellCommand(tuple(assignments), tuple(words))
