"""The seal: one hash over a test's patch, its contract, and the base that it failed on.

It is checked whenever a stored test is used, so that nobody can edit the test unnoticed.

The gate (gate.py) seals a test once it has failed for the reported reason on the base, the unfixed
code. `base_tree` is git's hash of that code. The contract names the tests and quotes the bug
report. The oracle says whether they check a result or only that a crash is gone. Guards are new
tests that pass already.
"""

import hashlib
import json
from collections.abc import Callable, Sequence

from failfirst.judge.bundle import Bundle
from failfirst.runs.check_record import Oracle
from failfirst.runs.record import SealedTest


def seal(bundle: Bundle, base_tree: str, oracle: str, *, by_client: bool = False) -> str:
    """Return the hash, as `sha256:...`."""
    # Stored runs are checked against this, so the form must never change. Unset fields are left
    # out, which lets the contract gain optional ones.
    sealed = {
        "base_tree": base_tree,
        "patch": hashlib.sha256(bundle.patch).hexdigest(),
        "command": bundle.command,
        "contract": bundle.contract.model_dump(mode="json", exclude_defaults=True),
        "oracle": oracle,
        **({"by_client": True} if by_client else {}),
    }
    return "sha256:" + hashlib.sha256(json.dumps(sealed, sort_keys=True).encode()).hexdigest()


def is_intact(test: SealedTest, patch: bytes) -> bool:
    """Return True if a stored test and its patch are still what was sealed."""
    bundle = Bundle(patch, test.command, test.contract)
    return test.seal == seal(bundle, test.base_tree, test.oracle, by_client=test.by_client)


def combined(
    first: SealedTest, second: SealedTest, patch: bytes, command: Callable[[Sequence[str]], str]
) -> tuple[Bundle, SealedTest]:
    """Seal two tests that have each passed the gate as one, on the base of the second.

    `patch` holds both, and `command` gives the command that runs some tests.
    """
    one, other = first.contract, second.contract
    contract = one.model_copy(
        update={
            "issue_evidence": _joined(one.issue_evidence, other.issue_evidence),
            "test_nodes": _joined(one.test_nodes, other.test_nodes),
            "guard_nodes": _joined(one.guard_nodes, other.guard_nodes),
        }
    )
    bundle = Bundle(patch, command([*contract.guard_nodes, *contract.test_nodes]), contract)
    oracles = {test.oracle for test in (first, second) if test.failures}
    oracle: Oracle = "crash_only" if oracles == {"crash_only"} else "assertion"
    return bundle, SealedTest(
        seal=seal(bundle, second.base_tree, oracle, by_client=first.by_client),
        base_tree=second.base_tree,
        command=bundle.command,
        contract=contract,
        oracle=oracle,
        files=sorted({*first.files, *second.files}),
        failures=[*first.failures, *second.failures],
        guards=sorted({*first.guards, *second.guards}),
        unharmed=first.unharmed,
        by_client=first.by_client,
    )


def _joined(first: Sequence[str], second: Sequence[str]) -> list[str]:
    """Return the items of both lists in order, each once."""
    return list(dict.fromkeys([*first, *second]))


def marked_as_by_client(bundle: Bundle, test: SealedTest) -> SealedTest:
    """Seal a test again, marked as written by an MCP client. Its evidence depends on who wrote it,
    so that must not be editable either."""
    resealed = seal(bundle, test.base_tree, test.oracle, by_client=True)
    return test.model_copy(update={"by_client": True, "seal": resealed})
