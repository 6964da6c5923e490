"""Write the failing test first, seal it, and decide by execution whether a fix is proven.

The names in `__all__` are the whole public interface. Every module below this one is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from failfirst.errors import FailfirstError, InputError, ModelError, SetupError

if TYPE_CHECKING:
    from failfirst.api.grading import GradedConversation, LogGrades, grade_logs
    from failfirst.api.patches import Checked, Reproduction, Reviewed, check, fix, reproduce, review
    from failfirst.api.prompts import PromptResults, PromptTestResult, run_prompt_tests
    from failfirst.prompt.running.agent_conversation import AgentConversation
    from failfirst.runs.record import Challenge
    from failfirst.runs.review_record import Difference

__all__ = [
    "AgentConversation",
    "Challenge",
    "Checked",
    "Difference",
    "FailfirstError",
    "GradedConversation",
    "InputError",
    "LogGrades",
    "ModelError",
    "PromptResults",
    "PromptTestResult",
    "Reproduction",
    "Reviewed",
    "SetupError",
    "check",
    "fix",
    "grade_logs",
    "reproduce",
    "review",
    "run_prompt_tests",
]

_NAMES_BY_MODULE = {
    "api.grading": ("GradedConversation", "LogGrades", "grade_logs"),
    "api.patches": ("Checked", "Reproduction", "Reviewed", "check", "fix", "reproduce", "review"),
    "api.prompts": ("PromptResults", "PromptTestResult", "run_prompt_tests"),
    "prompt.running.agent_conversation": ("AgentConversation",),
    "runs.record": ("Challenge",),
    "runs.review_record": ("Difference",),
}


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `failfirst --help` stays quick.
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"failfirst.{module}"), name)
    raise AttributeError(f"module 'failfirst' has no attribute {name!r}")
