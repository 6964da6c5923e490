"""The entry point for JavaScript and TypeScript. The other modules are imported only when a project
needs them."""

import re

from failfirst.languages.toolchain import Preparation, Toolchain
from failfirst.workspace.base import Base
from failfirst.workspace.conventions import Conventions
from failfirst.workspace.files import Changes

_NOT_A_PROJECT = re.compile(
    r"(^|/)(examples?|samples?|demos?|templates?|(__)?fixtures?(__)?|testdata|tests?|vendor"
    r"|third[_-]party|playgrounds?|benchmarks?)(/|$)"
)
_TEST_PATH = re.compile(r"(^|[/._-])(tests?|specs?)[/._-]")
# A runner's settings can make a test of a file with any name.
_SIGN_OF_TESTS = re.compile(
    r"""(?m)^\s*(test|it|describe)(\.\w+)*[(`]|["']node:test["']|import\.meta\.vitest"""
)


class JavaScriptSupport:
    """Implements `toolchain.LanguageSupport`."""

    name = "JavaScript"
    runners = ("vitest", "jest", "node")
    conventions = Conventions(
        project_markers=("package.json",),
        package_markers=("index.js", "index.ts"),
        tool_folders=("node_modules", ".pnpm-store", ".turbo", ".nx", ".next"),
        test_output=(".vite", ".vite-temp", ".nyc_output", ".eslintcache", "*.tsbuildinfo"),
        added_caches=("node_modules/",),
        source_suffixes=(".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"),
        runner_files=re.compile(r"(vitest|vite|jest|babel)\.(config|workspace)\.\w+|\.babelrc"),
    )

    def find_projects(self, base: Base) -> list[str]:
        if not any(path.endswith("package.json") for path in base.paths):
            return []
        from failfirst.languages.javascript.packages import NpmPackages
        from failfirst.languages.javascript.running.suite import find_test_command

        packages = NpmPackages(base.read, base.paths)
        projects: list[str] = []
        covered: set[str] = set()
        for package in sorted(packages.all, key=lambda package: package.folder != "."):
            if package.folder in covered or _NOT_A_PROJECT.search(package.folder):
                continue
            if command := find_test_command(packages, package.folder):
                projects.append(package.folder)
                covered.update(step.folder for step in command.suite(packages).runs)
                covered.update(member.folder for member in packages.members(package.folder))
        return projects

    def find_unsupported_projects(self, base: Base) -> list[str]:
        if not any(path.endswith("package.json") for path in base.paths):
            return []
        from failfirst.languages.javascript.packages import NpmPackages
        from failfirst.languages.javascript.running.suite import has_only_unknown_runner

        packages = NpmPackages(base.read, base.paths)
        folders = [each.folder for each in packages.all if not _NOT_A_PROJECT.search(each.folder)]
        return [folder for folder in folders if has_only_unknown_runner(packages, folder)]

    def shows_tests(self, path: str, text: str) -> bool:
        return bool(_TEST_PATH.search(path) or _SIGN_OF_TESTS.search(text))

    def starts_runner(self, base: Base, folder: str, command: str) -> bool:
        from failfirst.languages.javascript.packages import NpmPackages
        from failfirst.languages.javascript.running.suite import TestCommand

        return bool(TestCommand(folder, command).suite(NpmPackages(base.read, base.paths)).runs)

    def is_dependency_change(self, base: Base, path: str, patch: Changes) -> bool:
        from failfirst.languages.javascript.dependencies import is_dependency_change

        return is_dependency_change(base, path, patch)

    def prepare(self, preparation: Preparation) -> Toolchain:
        from failfirst.languages.javascript.preparing import prepare

        return prepare(preparation)
