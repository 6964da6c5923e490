"""A kill in the milliseconds while a sandbox starts, which a blow at a whole run seldom hits."""

import subprocess
import sys

import pytest
from ordeals import ROUNDS
from projects import HAS_BUBBLEWRAP

pytestmark = [pytest.mark.stress, pytest.mark.skipif(not HAS_BUBBLEWRAP, reason="needs bubblewrap")]
KILLER = """
import os, random, signal, sys, time
from pathlib import Path
from failfirst.workspace.bubblewrap import Bubblewrap
from failfirst.workspace.process import ProcessLimits
from failfirst.workspace.sandbox import Command, Mounts

home, blow = Path(sys.argv[1]), signal.Signals[sys.argv[2]]
signal.signal(signal.SIGINT, signal.default_int_handler)

def start(name, *argv):
    for folder in ("base", "tmp", "view"):
        (home / name / folder).mkdir(parents=True)
    sandbox = Bubblewrap.detect(home / name, network=False)
    view = sandbox.view(home / name / "base", home / name / "view")
    mounts = Mounts(view, Path("/checkout"), home / name / "tmp", ())
    sandbox.run(mounts, Command(argv, Path("/"), {}, ProcessLimits(600, 100)))

began = time.monotonic()
start("first", "true")
span = time.monotonic() - began
for number in range(int(sys.argv[3])):
    is_ready, ready = os.pipe()
    if (victim := os.fork()) == 0:
        try:
            os.close(ready)
            start(str(number), "sleep", "600")
        finally:
            os._exit(0)
    os.close(ready)
    os.read(is_ready, 1)
    os.close(is_ready)
    time.sleep(random.uniform(0, span))
    os.kill(victim, blow)
    while not os.waitpid(victim, os.WNOHANG)[0]:  # Python drops a Ctrl-C that lands in a finaliser
        time.sleep(0.05)
        os.kill(victim, blow)
"""


@pytest.mark.parametrize("number", ROUNDS)
@pytest.mark.parametrize("blow", ["SIGINT", "SIGKILL"])
def test_no_sandbox_outlives_a_kill_as_it_starts(site, tmp_path, blow, number):
    subprocess.run([sys.executable, "-c", KILLER, tmp_path, blow, "100"], check=True)
    site.require_no_trace()
