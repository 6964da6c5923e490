"""Starting the probe: failfirst's code that reports on the tests from inside their process.

Python calls `start` from a `sitecustomize` module, so it works under any test command. The
FAILFIRST_* variables say which parts of the probe to switch on.
"""

import atexit
import importlib.machinery
import importlib.util
import os
import sys


def start() -> None:
    """Install each part of the probe that the environment asks for."""
    _run_hidden_sitecustomize()
    if "FAILFIRST_CHANNEL" in os.environ:
        _listen_to_the_runner()
    # The runner takes the channel's variable away before it starts a test.
    is_child = "FAILFIRST_CHANNEL" not in os.environ
    if "FAILFIRST_RECORDING" in os.environ:
        from . import recording

        recording.install(os.environ["FAILFIRST_RECORDING"], is_child)
    if "FAILFIRST_BEHAVIOUR" in os.environ:
        from . import behaviour

        behaviour.install(os.environ["FAILFIRST_BEHAVIOUR"], is_child)


def _listen_to_the_runner() -> None:
    """Hook into the test runner. pytest needs nothing here, as it is given a plugin with `-p`."""
    from . import channel, selection, tracing

    selection.load()
    atexit.register(channel.send_modules)
    protocol = os.environ.get("FAILFIRST_PROTOCOL")
    if protocol == "unittest":
        from . import for_unittest

        for_unittest.install()
    elif protocol == "sympy":
        from . import for_sympy

        for_sympy.install()
    if "FAILFIRST_TRACE" in os.environ:
        tracing.install(os.environ["FAILFIRST_TRACE"])


def _run_hidden_sitecustomize() -> None:
    """Run the interpreter's own `sitecustomize`, if it has one, which failfirst's has hidden."""
    ours = os.path.dirname(os.path.dirname(__file__))
    others = [entry for entry in sys.path if entry != ours]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
