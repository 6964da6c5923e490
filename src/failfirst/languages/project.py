"""What the commands need from an open project, whatever its language."""

from typing import Protocol

from failfirst.protocols import Kind, ProjectUnderTest


class FileLayout(Protocol):
    """Says what each file of a project is for."""

    def kind(self, path: str, new_text: str = "") -> Kind:
        """`new_text` is the content of a file that the base lacks."""

    def is_source(self, path: str) -> bool:
        """Return True if the base has this file, and it is the project's own code."""

    def modules(self, kind: Kind) -> list[str]:
        """Return the base's code files of one kind, sorted."""


class Project(ProjectUnderTest, Protocol):
    """A project that is ready for test runs. `opening.open_project` makes one."""

    @property
    def folder(self) -> str:
        """Where tests are run from, relative to the checkout's root. "." outside a monorepo."""

    @property
    def layout(self) -> FileLayout: ...

    @property
    def language_name(self) -> str:
        """As people write it, such as "Go"."""

    @property
    def program(self) -> str:
        """The path of the interpreter or compiler."""

    @property
    def version(self) -> str:
        """That program's version."""
