"""As much of GitHub's runner as it takes to execute action.yml's own shell steps."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parent.parent
ACTION = YAML(typ="safe").load(ROOT / "action.yml")
EXAMPLES = {
    file.stem: YAML(typ="safe").load(file) for file in (ROOT / "examples/workflows").iterdir()
}
PLACEHOLDER = "YOUR_ORG/failfirst@COMMIT_SHA"


@dataclass
class Outcome:
    code: int
    log: str
    summary: str
    outputs: dict

    @property
    def commands(self):
        """The lines of the log that the runner would obey."""
        heard = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", self.log)
        return [line for line in heard.splitlines() if re.search(r"^\s*::|##\[", line)]


def evaluate(text, context):
    """Replace each expression with what `context` has under its exact text, or with nothing."""
    return re.sub(r"\$\{\{ (.+?) \}\}", lambda name: context.get(name[1], ""), text)


def run_step(step, folder, temp, context, variables):
    files = Path(tempfile.mkdtemp(dir=temp))
    (files / "step.sh").write_text(step["run"])
    (files / "output").touch()
    (files / "summary").touch()
    env = {k: v for k, v in os.environ.items() if not k.startswith(("GH_", "GITHUB_", "RUNNER_"))}
    # As self-hosted, the Action leaves this machine's packages and kernel alone.
    env |= {"RUNNER_OS": "Linux", "RUNNER_ENVIRONMENT": "self-hosted", "RUNNER_TEMP": str(temp)}
    env |= {"GITHUB_ACTION_PATH": str(ROOT), "GITHUB_WORKSPACE": str(folder)}
    env |= {"GITHUB_OUTPUT": str(files / "output"), "GITHUB_STEP_SUMMARY": str(files / "summary")}
    env |= variables | {name: evaluate(v, context) for name, v in step.get("env", {}).items()}
    done = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", files / "step.sh"],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    entry = r"(?ms)^(\w+)(?:=([^\n]*)$|<<(\w+)\n(.*?)\n\3$)"
    found = re.findall(entry, (files / "output").read_text())
    outputs = {name: line or lines for name, line, _, lines in found}
    return Outcome(done.returncode, done.stdout, (files / "summary").read_text(), outputs)


def run_action(inputs, folder, temp, context, variables):
    """A step whose outputs `context` has already is not run, and it gains those of the others."""
    for name, declared in ACTION["inputs"].items():
        context[f"inputs.{name}"] = evaluate(inputs.get(name, declared.get("default")), context)
    context["steps.python.outputs.python-path"] = sys.executable
    log = summary = ""
    for step in ACTION["runs"]["steps"]:
        prefix = f"steps.{step.get('id')}.outputs."
        # GitHub's cache is stood in for by `temp`, which a test can give to two runs.
        if "uses" in step or any(key.startswith(prefix) for key in context):
            continue
        done = run_step(step, folder, temp, context, variables)
        context |= {prefix + name: value for name, value in done.outputs.items()}
        log, summary = log + done.log, summary + done.summary
        if done.code:
            break
    outputs = {name: evaluate(each["value"], context) for name, each in ACTION["outputs"].items()}
    return Outcome(done.code, log, summary, outputs)
