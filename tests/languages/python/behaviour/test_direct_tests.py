from projects import make_repo, opened

from failfirst.languages.python.behaviour.changed_code import Mark
from failfirst.languages.python.behaviour.direct_tests import direct_tests
from failfirst.languages.python.behaviour.functions import PatchedSource
from failfirst.languages.python.parser import Parser

PROJECT = {
    "pyproject.toml": "[tool.pytest.ini_options]\n",
    "shop/__init__.py": "",
    "shop/prices.py": """
        def _rounded(value):
            return round(value, 2)

        def net_price(gross):
            return _rounded(gross / 1.2)

        def currency():
            return "EUR"
    """,
    "tests/test_a_page.py": "def test_page(client):\n    client.get('/prices')\n",
    "tests/test_prices.py": """
        from shop.prices import _rounded, currency, net_price

        def test_currency():
            assert currency() == "EUR"

        def test_net(gross):
            assert net_price(gross)

        def test_rounded():
            assert _rounded(1.234) == 1.23
    """,
}


def test_tests_that_name_the_change_come_before_those_that_name_its_caller(tmp_path):
    names = ["test_currency", "test_net[1]", "test_net[2]", "test_rounded"]
    tests = ["tests/test_a_page.py::test_page", *(f"tests/test_prices.py::{n}" for n in names)]
    marks = [Mark("shop/prices.py", 2, "statement", "_rounded")]
    with opened(make_repo(tmp_path, PROJECT)) as project:
        source = PatchedSource(project, Parser(project.interpreter, project.workspaces), {})
        found = direct_tests(tests, marks, source, project)
    assert [test.partition("::")[2] for test in found] == [names[3], names[1], names[2]]
