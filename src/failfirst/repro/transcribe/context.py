"""The state and the helpers that are shared while one bug report is turned into tests.

No model is involved: the report's own Python code is run, and a statement that goes wrong as
reported is copied into a test. `reading` holds the statements and expected results that were found
in the report's text. `notes` collects what happens on the way, to explain it if no test results.
`trial` runs the report's code in a throwaway test.
"""

import ast
import re

from failfirst.judge.outcomes import Failure
from failfirst.languages.python.gate.failures import project_frames
from failfirst.languages.python.project import PythonProject
from failfirst.repro.reading.claims import Reading
from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.reading.report import Report
from failfirst.repro.transcribe.candidate import Notes
from failfirst.repro.transcribe.crashes import Crashes
from failfirst.repro.transcribe.expectation import to_evaluate
from failfirst.repro.transcribe.file_writer import TestFileWriter
from failfirst.repro.transcribe.name_index import NameIndex
from failfirst.repro.transcribe.scopes import attributes_used, names_defined, names_undefined
from failfirst.repro.transcribe.script import assemble
from failfirst.repro.transcribe.trial import ResolvedImports, Trial


class ReportContext:
    """One report in one project. `script` is its code, and `names` holds the imports for that code
    once `resolve_names` has been called."""

    def __init__(
        self, project: PythonProject, report: Report, reading: Reading, notes: Notes
    ) -> None:
        self.project, self.report, self.reading, self.notes = project, report, reading, notes
        self.name_index = NameIndex(project, project.installed)
        self.crashes = Crashes(project, project.binaries, report, reading)
        code = "\n".join(statement.source for statement in reading.statements)
        self.file_writer = TestFileWriter(project, reading.title, code)
        self.trial = Trial(project, self.file_writer, self.name_index)
        self.script = assemble(reading, self.name_index, django=self.file_writer.uses_django)
        self.names = ResolvedImports()
        self.uses_borrowed_models = False
        """Whether models that the report leaves undefined were taken from the project's tests."""

    def resolve_names(self) -> None:
        """Find a working import for each name that the code uses. If one of the report's own
        imports crashes as reported, it becomes the first statement to test."""
        values = filter(None, map(to_evaluate, self.reading.expected_values))
        errors = {claim.name for claim in self.reading.expected_exceptions}
        self.names = self.trial.resolve(self.script, [ast.parse(v) for v in values], errors)
        self._borrow_test_models()
        for name, (line, failure) in self.names.failures.items():
            imports = (s for s in self.reading.statements if line.split()[1] in s.source)
            import_statement = next(imports, None)
            if (
                import_statement
                and self.crashes.reported(failure)
                and "ModuleNotFoundError" not in failure.types
            ):
                # The import is the bug, so it belongs in the test's body.
                node = ast.parse(line).body[-1]
                step = ReportStatement(
                    ast.unparse(node),
                    node,
                    import_statement.start,
                    import_statement.end,
                    import_statement.block,
                )
                self.script.steps.insert(0, step)
                self.names.lines.pop(name, None)
            elif name not in self.names.lines:
                self.note_failure(failure, None)

    def _borrow_test_models(self) -> None:
        """Import undefined models from one of Django's own test apps. People who report bugs in
        Django often write `Book.objects` and mean those."""
        nodes = [step.node for step in self.script.steps if not step.inline]
        lacking = names_undefined(nodes) - self.names.lines.keys()
        models = {name for name in lacking if "objects" in attributes_used(nodes, name)}
        if models and not self.script.models and self.file_writer.move_to_app_with(models):
            self.names.lines |= {name: f"from .models import {name}" for name in models}
            self.uses_borrowed_models = True

    def note_failure(self, failure: Failure, statement: ReportStatement | None) -> None:
        """Record in `notes` why some code failed, if that was not the reported bug."""
        name = re.search(r"'([\w.]+)'", failure.message)
        if name and failure.type == "ModuleNotFoundError":
            self.notes.missing_modules.add(name[1].partition(".")[0])
        elif name and failure.type == "NameError" and not project_frames(self.project, failure):
            defined = any(name[1] in names_defined(s.node) for s in self.script.statements)
            if name[1] not in self.script.imports and not defined:
                self.notes.missing_names.add(name[1])
        elif failure.type == "FixtureLookupError":
            self.notes.obstacle = "its test asks for a fixture that the report does not define"
        elif failure.type == "_TooSlow":
            self.notes.obstacle = "a statement does not finish within ten seconds"
        elif self.crashes.is_wanted(failure, statement):
            self.notes.wanted_error = failure.headline
        elif not (failure.is_assertion or self.crashes.reported(failure, statement)):
            self.notes.other_failures.append(failure.headline)
