"""Putting together a project in JavaScript, Go, Rust or any language but Python.

The language's own folder supplies a `Toolchain`: rules for reading its files, and a test runner.
`prepare_project` adds the shared parts. `base` is the project's code without the patch, and
`workspaces` hands out throwaway copies of it in which tests run.
"""

from dataclasses import dataclass
from functools import cached_property

from failfirst.languages.common.comparer import NoComparison
from failfirst.languages.common.for_agents import (
    CommonPromptFacts,
    CommonRepairerSupport,
    CommonTesterSupport,
)
from failfirst.languages.common.gate import CommonGateRules
from failfirst.languages.common.language import CommonLanguage, NoSeparateBuild
from failfirst.languages.common.layout import RulesLayout
from failfirst.languages.common.read_source import CommonSourceReader
from failfirst.languages.common.read_tests import CommonTestReader
from failfirst.languages.common.selector import WholeSuiteSelector
from failfirst.languages.common.symbols import CommonSymbolFinder
from failfirst.languages.toolchain import LanguageSupport, Preparation, Toolchain
from failfirst.protocols import TestRunner
from failfirst.settings import Settings
from failfirst.workspace.base import Base
from failfirst.workspace.pool import WorkspacePool


@dataclass(frozen=True)
class CommonProject:
    """The parts that `prepare_project` made. It satisfies `languages.project.Project`."""

    base: Base
    folder: str
    settings: Settings
    toolchain: Toolchain
    layout: RulesLayout
    workspaces: WorkspacePool
    language: CommonLanguage
    runner: TestRunner
    selector: WholeSuiteSelector
    comparer: NoComparison

    @property
    def language_name(self) -> str:
        return self.toolchain.rules.name

    @property
    def program(self) -> str:
        return self.toolchain.program

    @property
    def version(self) -> str:
        return self.toolchain.version

    @property
    def symbols(self) -> CommonSymbolFinder:
        return CommonSymbolFinder(self.toolchain.rules)

    @cached_property
    def for_prompts(self) -> CommonPromptFacts:
        return CommonPromptFacts(self)

    @property
    def for_testers(self) -> CommonTesterSupport:
        return CommonTesterSupport(self)

    @property
    def for_repairers(self) -> CommonRepairerSupport:
        return CommonRepairerSupport(self)


def prepare_project(support: LanguageSupport, preparation: Preparation) -> CommonProject:
    """Make one project ready for test runs. Raises SetupError if something is missing."""
    base, settings, sandbox = preparation.base, preparation.settings, preparation.sandbox
    toolchain = support.prepare(preparation)
    rules = toolchain.rules
    is_isolated = sandbox.confines and not settings.allow_network
    workspaces = WorkspacePool(
        base, sandbox, toolchain.environment, preparation.scratch, is_isolated=is_isolated
    )
    layout = RulesLayout(base, preparation.folder, rules, settings)
    tests, source = CommonTestReader(rules, layout), CommonSourceReader(rules)
    gate = CommonGateRules(base, rules, layout, tests, settings.allow_network)
    return CommonProject(
        base=base,
        folder=preparation.folder,
        settings=settings,
        toolchain=toolchain,
        layout=layout,
        workspaces=workspaces,
        language=CommonLanguage(base, rules, layout, tests, source, NoSeparateBuild(), gate),
        runner=toolchain.make_runner(workspaces),
        selector=WholeSuiteSelector(base, source),
        comparer=NoComparison(rules.name, source),
    )
