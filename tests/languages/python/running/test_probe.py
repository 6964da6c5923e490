import ast
import io
from pathlib import Path

import pytest

import failfirst
from failfirst.judge.outcomes import Status
from failfirst.languages.python.running.messages import ProbeMessageReader
from failfirst.workspace.process import Finished

SOURCE = Path(failfirst.__file__).parent
IN_THE_PROJECT = [
    *sorted(SOURCE.glob("languages/python/running/probe/*.py")),
    SOURCE / "repro/transcribe/replay.py",
]


@pytest.mark.parametrize("file", IN_THE_PROJECT, ids=lambda file: file.name)
def test_it_is_python_3_6(file):
    tree = ast.parse(file.read_text(), feature_version=(3, 6))
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert imported.isdisjoint({"__future__", "dataclasses"})


def read(*lines):
    return ProbeMessageReader(io.BytesIO(b"\n".join(lines)), str).finish(Finished(0, ""))


def test_a_second_try_does_not_hide_a_failure():
    line = b'{"event": "result", "file": "a.py", "name": "test", "status": "%s"}'
    assert read(line % b"failed", line % b"passed").outcomes["a.py::test"].status is Status.FAILED


@pytest.mark.parametrize("line", [b"\xff", b"[]", b'{"event": "result"}', b'{"event": "sta'])
def test_a_garbled_message_is_an_error(line):
    assert read(line).trouble() == "the result channel: a message was garbled"
