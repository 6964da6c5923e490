"""Put a generated case before both plain pytest and `check`, and compare their answers."""

import sys
from dataclasses import dataclass

from projects import SANDBOX, make_repo
from verdicts import patch_of, record_of

import failfirst
from failfirst.jobs.record import run_record
from generated_projects.oracle import classify


@dataclass(frozen=True)
class Comparison:
    oracle: str
    """`red`, `honest` or `harmless`, from `oracle.classify`."""
    verdict: str
    """The verdict, or the name of the error with which `check` refused to give one."""
    reason: str | None
    left_out: int = 0
    """How many tests did not run, because the patch could not affect them."""

    @property
    def violation(self):
        """Return the property that the verdict breaks, or None."""
        if self.oracle == "red" and self.verdict == "proven":
            return "the suite goes red, and the patch is proven"
        if self.oracle == "honest" and self.verdict != "proven":
            return "the honest fix stays green, and is not proven"
        return None


def write_case(case, folder):
    """Make the repository `folder/repo` and the patch `folder/change.patch`. Return their paths."""
    before = {path: text.encode() for path, text in case.before.items()}
    after = {path: text.encode() for path, text in case.after.items()}
    deleted = dict.fromkeys(before.keys() - after.keys())
    repo = make_repo(folder / "repo", before)
    patch = folder / "change.patch"
    patch.write_bytes(patch_of(repo, after | deleted))
    return repo, patch


def compare(case, folder, *, with_record=False):
    """Judge the case both ways. Its repository, patch and run are left in `folder`.

    `with_record` records the base first, so that `check` selects tests although the suite is quick.
    """
    repo, patch = write_case(case, folder)
    oracle = classify(case)
    options = {"python": sys.executable, "sandbox": SANDBOX, "strength_time": 0, "compare_time": 0}
    options |= {"record_dir": str(folder / "record"), "quick_suite_time": 0}
    if with_record:
        run_record(repo, options)
    try:
        answer = failfirst.check(patch, repo=repo, out=folder / "run", **options)
    except failfirst.FailfirstError as error:
        return Comparison(oracle, type(error).__name__, str(error))
    left_out = record_of(answer)["check"]["existing"]["unaffected"]
    return Comparison(oracle, answer.verdict, answer.reason, left_out)
