"""The `cargo test` command that runs a project's suite."""

import posixpath
import re
import shlex
from dataclasses import dataclass

from failfirst.errors import InputError
from failfirst.languages.rust import manifests
from failfirst.languages.rust.compiler import is_channel
from failfirst.workspace.base import Base

_CHOOSES_TARGETS = re.compile(r"--(lib|doc|all-targets|(bin|test|example|bench)(s|es)?)(=.*)?")
_FAILFIRST_SETS = re.compile(r"--(manifest-path|target-dir|message-format|no-run)(=.*)?")
_ALREADY_GIVEN = ("--no-fail-fast", "--offline")


@dataclass(frozen=True)
class SuiteCommand:
    options: tuple[str, ...] = ()
    """The words between `cargo test` and `--`."""
    harness_options: tuple[str, ...] = ()
    """The words after `--`."""
    channel: str | None = None
    """The toolchain of `cargo +nightly test`."""

    @classmethod
    def of(cls, base: Base, folder: str, test_command: str | None) -> "SuiteCommand":
        """Return the user's --test-command, or else the command that tests every package."""
        if test_command is not None:
            return cls.parse(test_command)
        manifest = manifests.parse_toml(base.read(manifests.joined(folder, manifests.MANIFEST)))
        has_members = "workspace" in manifest
        chooses_members = "default-members" in manifests.table(manifest, "workspace")
        return cls(("--workspace",) if has_members and not chooses_members else ())

    @classmethod
    def parse(cls, test_command: str) -> "SuiteCommand":
        """Raises InputError for anything but `cargo test` and its options."""
        program, *words = shlex.split(test_command)
        channel = words.pop(0)[1:] if words and words[0].startswith("+") else None
        is_cargo_test = posixpath.basename(program) == "cargo" and words[:1] in (["test"], ["t"])
        if not is_cargo_test or (channel is not None and not is_channel(channel)):
            raise InputError(
                f"With cargo, --test-command has to begin with `cargo test`: {test_command}",
                "Give variables as --env. For another runner, such as nextest, use --runner junit.",
            )
        end = words.index("--") if "--" in words else len(words)
        options = tuple(word for word in words[1:end] if word not in _ALREADY_GIVEN)
        if taken := next(filter(_FAILFIRST_SETS.fullmatch, options), None):
            raise InputError(
                f"--test-command cannot have {taken}, because failfirst decides that itself.",
                "Leave it out. To test a package in another folder, give that folder as --repo.",
            )
        return cls(options, tuple(words[end + 1 :]), channel)

    @property
    def chooses_targets(self) -> bool:
        """Whether it has an option such as `--lib` or `--test NAME`."""
        return any(map(_CHOOSES_TARGETS.fullmatch, self.options))

    @property
    def profile_options(self) -> list[str]:
        """The options that decide which folder the build goes to."""
        found = re.findall(r"(?<!\S)(?:--release|-r|--(?:profile|target)[= ]\S+)(?!\S)", self.text)
        return [word for option in found for word in option.split()]

    @property
    def text(self) -> str:
        toolchain = [f"+{self.channel}"] if self.channel else []
        harness = ["--", *self.harness_options] if self.harness_options else []
        return shlex.join(["cargo", *toolchain, "test", *self.options, *harness])
