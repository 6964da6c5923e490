"""The entry point for `--runner junit`. It is never detected, because it needs a command."""

import os
from pathlib import Path

from failfirst.errors import InputError
from failfirst.languages.toolchain import Preparation, Toolchain
from failfirst.settings import Settings
from failfirst.workspace.base import Base
from failfirst.workspace.conventions import Conventions
from failfirst.workspace.environment import Environment
from failfirst.workspace.files import Changes
from failfirst.workspace.process import ProcessLimits

# Debian keeps these programs' settings in /etc. None of them holds a password.
_SYSTEM_SETTINGS = ("java*", "maven/m2.conf", "maven/logging", "perl")
_NOTES_FOR_TEST_WRITERS = (
    "Write the test as the project's other tests are written, in a file that its test command "
    "already runs. The whole suite runs each time. A test's id is `path::name`, with the name that "
    "the runner reports. It must compile against the code as it is."
)


class JUnitSupport:
    """Implements `toolchain.LanguageSupport`."""

    name = "JUnit XML"
    runners = ("junit",)
    conventions = Conventions(
        project_markers=("pom.xml", "settings.gradle", "settings.gradle.kts", "pyproject.toml"),
        environment_markers=("pyvenv.cfg",),
        # Build tools go by file times, which mean nothing in a workspace. So an old build is left
        # out, or its binaries might run in place of the tree's source.
        tool_folders=("target", "build", "_build", "obj", "out", ".gradle"),
        test_output=("*.class", "*.o", "__pycache__"),
    )

    def find_projects(self, base: Base) -> list[str]:
        return []

    def find_unsupported_projects(self, base: Base) -> list[str]:
        return []

    def shows_tests(self, path: str, text: str) -> bool:
        return True

    def starts_runner(self, base: Base, folder: str, command: str) -> bool:
        return True

    def is_dependency_change(self, base: Base, path: str, patch: Changes) -> bool:
        return False

    def prepare(self, preparation: Preparation) -> Toolchain:
        # Imported here, so that a project in another language does not wait for them.
        from failfirst.languages.junit.command import PLACEHOLDER, ReportingCommand
        from failfirst.languages.junit.rules import UnparsedRules
        from failfirst.languages.junit.runner import JUnitRunner

        base, settings = preparation.base, preparation.settings
        line = settings.test_command or ""
        if not line or (PLACEHOLDER not in line and not settings.junit_report):
            raise InputError(
                "--runner junit needs a --test-command, and has to know where its report goes.",
                "Put {junit} in the command in place of the report's path, or add --junit-report "
                "with the file or folder that it writes, such as target/surefire-reports.",
            )
        _refuse_unsupported(settings)
        command = ReportingCommand(line, preparation.folder, settings.junit_report)
        return Toolchain(
            program="/bin/sh",
            version="",
            environment=_environment(base, settings),
            rules=UnparsedRules(base, preparation.folder, line),
            make_runner=lambda workspaces: JUnitRunner(command, workspaces, preparation.emit),
            notes_for_test_writers=_NOTES_FOR_TEST_WRITERS,
        )


def rests_on(settings: Settings) -> str | None:
    """Return the sentence that tells the user what a verdict rests on. None for other runners."""
    if settings.runner not in JUnitSupport.runners:
        return None
    where = f" ({settings.junit_report})" if settings.junit_report else ""
    return (
        f"The JUnit XML that the test command wrote{where}. failfirst cannot tell whether the "
        "patch's code altered that file."
    )


def _refuse_unsupported(settings: Settings) -> None:
    report = Path(settings.junit_report or ".")
    if report.is_absolute() or ".." in report.parts:
        raise InputError(
            f"--junit-report {report} is not inside the project.",
            "Give it from the project's folder, or put {junit} in --test-command.",
        )
    for flag, value in {
        "--image": settings.image,
        "--install": settings.install,
        "--build": settings.build,
    }.items():
        if value:
            raise InputError(
                f"--runner junit does not work with {flag}.",
                "Install what the tests need on this machine, and build in --test-command.",
            )


def _environment(base: Base, settings: Settings) -> Environment:
    """Programs outside the system's folders are not visible, apart from Java and Maven's cache."""
    readable = [path for pattern in _SYSTEM_SETTINGS for path in Path("/etc").glob(pattern)]
    readable.append(Path.home() / ".m2/repository")
    if java_home := os.environ.get("JAVA_HOME"):
        readable.append(Path(java_home))
    return Environment(
        checkout=base.checkout.root,
        limits=ProcessLimits(settings.timeout, settings.max_memory),
        readable=[path for path in readable if path.exists()],
        inherited=("JAVA_HOME",),
        overrides=settings.env,
    )
