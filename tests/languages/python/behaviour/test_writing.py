import ast
from types import SimpleNamespace

import pytest

from failfirst.languages.python.behaviour.functions import functions_in
from failfirst.languages.python.behaviour.messages import Input
from failfirst.languages.python.behaviour.writing import call_text


@pytest.mark.parametrize(
    ("receiver", "expected"),
    [
        ("x + 1", "(x + 1).expand()"),
        ("-x", "(-x).expand()"),
        ("Poly(x + 1)", "Poly(x + 1).expand()"),
        ("<Poly>", "<Poly>.expand()"),
    ],
)
def test_a_method_is_shown_as_called_on_the_whole_object(receiver, expected):
    [method] = functions_in("lib.py", ast.parse("class Poly:\n    def expand(self): ..."))
    step = SimpleNamespace(inputs=[Input(key="0#0:self", kind="object", text=receiver)])
    assert call_text(method, "lib", step) == expected
