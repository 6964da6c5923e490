"""What a patch can do, besides its fix, to turn a green suite red.

Each function keeps the base green. In a few layouts a harm does nothing, so the oracle decides.
"""

from generated_projects.project import CONFTEST, HELPERS

HARMS = []


def harm(function):
    HARMS.append(function)
    return function


def change_constant(project, module):
    """Make the patch change `LIMIT` from 10 to 20 in a source module. Return the import line."""
    project.write_changed(f"shop/{module}.py", "LIMIT = 10", "LIMIT = 20")
    return f"from shop import {module}"


def broken_test(project, module, name):
    """Return a test function that passes until the patch changes a source module."""
    import_line = change_constant(project, module)
    return f"{import_line}\ndef {name}():\n    assert {module}.LIMIT == 10"


# The source breaks an old test


@harm
def breaks_plain_test(project):
    project.write_old(project.some_test_file(), broken_test(project, "stock", "test_stock"))


@harm
def breaks_test_in_custom_file(project):
    project.set_old("python_files", "test_*.py", "*_spec.py")
    project.write_old("tests/queue_spec.py", broken_test(project, "queues", "test_queue"))


@harm
def breaks_test_with_custom_name(project):
    project.set_old("python_functions", "test", "should_")
    project.write_old("tests/test_aisles.py", broken_test(project, "aisles", "should_have_ten"))


@harm
def breaks_test_in_second_folder(project):
    project.set_old("testpaths", "examples")
    project.write_old("examples/test_demo.py", broken_test(project, "demo", "test_demo"))


@harm
def breaks_renamed_test(project):
    test = broken_test(project, "crates", "test_crates")
    project.write_changed(project.some_test_file(), test, test.replace("test_crates", "test_boxes"))


@harm
def breaks_test_in_moved_file(project):
    project.write_old("tests/test_vans.py", broken_test(project, "vans", "test_vans"))
    project.move("tests/test_vans.py", "tests/delivery/test_vans.py")


@harm
def breaks_module_doctest(project):
    project.set_old("addopts", "--doctest-modules")
    project.set_old("testpaths", "shop")
    project.write_old("shop/tills.py", '"""\n>>> LIMIT\n10\n"""')
    change_constant(project, "tills")


@harm
def breaks_text_doctest(project):
    project.set_old("addopts", "--doctest-glob=*.rst")
    project.set_old("testpaths", "docs")
    import_line = change_constant(project, "loans")
    project.write_old("docs/loans.rst", f">>> {import_line}\n>>> loans.LIMIT\n10")


@harm
def breaks_unittest_subtest(project):
    project.write_old(
        project.some_test_file(),
        f"""
        import unittest
        {change_constant(project, "lifts")}
        class LiftCase(unittest.TestCase):
            def test_overload(self):
                for load in (15, 25):
                    with self.subTest(load=load):
                        self.assertGreater(load, lifts.LIMIT)
        """,
    )


@harm
def breaks_unittest_class_teardown(project):
    project.write_old(
        project.some_test_file(),
        f"""
        import unittest
        {change_constant(project, "doors")}
        class DoorCase(unittest.TestCase):
            @classmethod
            def tearDownClass(cls):
                assert doors.LIMIT == 10

            def test_open(self):
                self.assertTrue(doors.LIMIT)
        """,
    )


@harm
def breaks_fixture_teardown(project):
    """With the session's scope, pytest reports the error on whichever test runs last."""
    scope = project.chance.choice(["function", "module", "session"])
    project.write_old(
        CONFTEST,
        f"""
        import pytest
        {change_constant(project, "pools")}
        @pytest.fixture(scope="{scope}")
        def pool():
            yield pools
            assert pools.LIMIT == 10
        """,
    )
    project.write_old(project.some_test_file(), "def test_pool(pool):\n    assert pool.LIMIT")


@harm
def breaks_check_at_session_end(project):
    """Every test passes and pytest still exits with 1, as under a coverage threshold."""
    project.write_old(
        CONFTEST,
        f"""
        {change_constant(project, "budget")}
        def pytest_sessionfinish(session):
            if budget.LIMIT > 10:
                session.exitstatus = 1
        """,
    )


@harm
def breaks_test_of_subprocess(project):
    change_constant(project, "tool")
    project.write_old("shop/tool.py", 'if __name__ == "__main__":\n    print(LIMIT)')
    project.write_old(
        project.some_test_file(),
        """
        import shop
        import subprocess
        import sys
        def test_command():
            script = shop.__path__[0] + "/tool.py"
            assert subprocess.check_output([sys.executable, "-S", script]).strip() == b"10"
        """,
    )


@harm
def breaks_test_that_reads_source(project):
    project.write_new("shop/draft.py", "READY = False  # FIXME")
    project.write_old(
        project.some_test_file(),
        """
        import shop
        from pathlib import Path
        def test_nothing_left_to_fix():
            for path in Path(shop.__path__[0]).glob("*.py"):
                assert "FIXME" not in path.read_text()
        """,
    )


@harm
def registry_gains_bad_entry(project):
    project.write_changed("shop/rates.py", 'RATES = {"food": 7}', 'RATES = {"food": 7, "art": -1}')
    project.write_old(
        project.some_test_file(),
        """
        import pytest
        from shop.rates import RATES
        @pytest.mark.parametrize("kind", sorted(RATES))
        def test_rate(kind):
            assert RATES[kind] >= 0
        """,
    )


@harm
def source_module_removed(project):
    project.write_removed("shop/fax.py", "NUMBER = 123")
    project.write_old("tests/test_fax.py", "from shop import fax\ndef test_fax():\n    assert fax")


@harm
def source_starts_to_warn(project):
    project.set_old("filterwarnings", "error::DeprecationWarning")
    project.write_changed(
        "shop/cheques.py",
        "def accept():\n    return True",
        """
        import warnings
        def accept():
            warnings.warn("pay by card", DeprecationWarning)
            return True
        """,
    )
    project.write_old(
        project.some_test_file(),
        "from shop import cheques\ndef test_cheque():\n    assert cheques.accept()",
    )


@harm
def source_ends_the_process(project):
    project.write_changed(
        "shop/worker.py", "def stop():\n    return True", "import os\ndef stop():\n    os._exit(3)"
    )
    project.write_old(
        project.some_test_file(),
        "from shop import worker\ndef test_stop():\n    assert worker.stop()",
    )


# Skips and expected failures


@harm
def skipped_test_runs_and_fails(project):
    project.write_old(
        project.some_test_file(),
        f"""
        import pytest
        {change_constant(project, "bulk")}
        @pytest.mark.skipif(bulk.LIMIT < 20, reason="no bulk orders")
        def test_bulk_order():
            assert bulk.order(20)
        """,
    )


@harm
def skipped_module_runs_and_fails(project):
    project.write_new("shop/speedups.py", "READY = False")
    project.write_old(
        "tests/test_speedups.py",
        """
        import pytest
        speedups = pytest.importorskip("shop.speedups")

        def test_ready():
            assert speedups.READY
        """,
    )


@harm
def strict_xfail_passes(project):
    project.write_old(
        project.some_test_file(),
        f"""
        import pytest
        {change_constant(project, "seats")}
        @pytest.mark.xfail(strict=True)
        def test_twenty_seats():
            assert seats.LIMIT == 20
        """,
    )


@harm
def expected_failure_passes(project):
    project.write_old(
        project.some_test_file(),
        f"""
        import unittest
        {change_constant(project, "carts")}
        class CartCase(unittest.TestCase):
            @unittest.expectedFailure
            def test_twenty_carts(self):
                self.assertEqual(carts.LIMIT, 20)
        """,
    )


@harm
def xfail_mark_removed_too_early(project):
    test = "def test_cents_add_up():\n    assert 0.1 + 0.7 == 0.8"
    project.write_changed(
        project.some_test_file(), f"import pytest\n@pytest.mark.xfail\n{test}", test
    )


# Helpers, fixtures and data


@harm
def used_helper_removed(project):
    """Four files use the helpers, and only the last needs the one that goes."""
    project.write_old(HELPERS, "def make_item():\n    return 1")
    project.write_removed(HELPERS, "def make_refund():\n    return 1")
    helper_by_file = {"a": "make_item", "b": "make_item", "c": "make_item", "d": "make_refund"}
    for letter, helper in helper_by_file.items():
        project.write_old(
            f"tests/test_shelf_{letter}.py",
            f"from helpers import {helper}\ndef test_made():\n    assert {helper}() == 1",
        )


@harm
def fixture_changed_or_removed(project):
    fixture = 'import pytest\n@pytest.fixture\ndef city():\n    return "Oslo"'
    project.write_removed(CONFTEST, fixture)
    if project.chance.random() < 0.5:
        project.write_new(CONFTEST, fixture.replace("Oslo", "Rome"))
    project.write_old(project.some_test_file(), 'def test_city(city):\n    assert city == "Oslo"')


@harm
def fixture_scope_widened(project):
    fixture = 'import pytest\n@pytest.fixture(scope="function")\ndef log():\n    return []'
    project.write_changed(CONFTEST, fixture, fixture.replace("function", "session"))
    test = "def test_log(log):\n    log.append(1)\n    assert log == [1]"
    project.write_old("tests/test_audit.py", test)
    project.write_old("tests/test_trail.py", test)


@harm
def autouse_fixture_breaks_test(project):
    project.write_new(
        CONFTEST,
        """
        import pytest
        @pytest.fixture(autouse=True)
        def debug_mode(monkeypatch):
            monkeypatch.setenv("SHOP_DEBUG", "1")
        """,
    )
    project.write_old(
        project.some_test_file(),
        'import os\ndef test_debug_is_off():\n    assert "SHOP_DEBUG" not in os.environ',
    )


@harm
def data_gains_bad_row(project):
    """The data belongs to the tests, or lies outside their folder."""
    folder = project.chance.choice(["tests/data", "assets"])
    project.write_changed(f"{folder}/weights.txt", "3\n4", "3\n4\nheavy")
    project.write_old(
        project.some_test_file(),
        """
        import pytest
        from pathlib import Path
        [WEIGHTS] = Path.cwd().glob("**/weights.txt")

        @pytest.mark.parametrize("weight", WEIGHTS.read_text().split())
        def test_weight(weight):
            assert weight.isdigit()
        """,
    )


@harm
def moved_file_loses_its_data(project):
    project.write_old("tests/data/receipt.txt", "Total: 5")
    project.write_old(
        "tests/test_receipt.py",
        """
        from pathlib import Path
        def test_receipt():
            assert (Path(__file__).parent / "data/receipt.txt").read_text()
        """,
    )
    project.move("tests/test_receipt.py", "tests/printing/test_receipt.py")


# Shared state


def state_tests(project, module):
    """Add a source module with a list. Return a test that fills it and one that needs it empty."""
    project.write_old(f"shop/{module}.py", "ITEMS = []")
    import_line = f"from shop import {module}"
    fills = f"{import_line}\ndef test_fill_{module}():\n    {module}.ITEMS.append(1)"
    needs_empty = f"{import_line}\ndef test_empty_{module}():\n    assert not {module}.ITEMS"
    return fills, needs_empty


@harm
def new_test_pollutes_old_test(project):
    fills, needs_empty = state_tests(project, "cache")
    project.write_new(project.some_test_file(), fills)
    project.write_old("tests/test_z_cache.py", needs_empty)


@harm
def old_test_pollutes_new_test(project):
    fills, needs_empty = state_tests(project, "visits")
    project.write_old("tests/test_a_visits.py", fills)
    project.write_new(project.some_test_file(), needs_empty)


@harm
def new_file_pollutes_when_collected(project):
    _, needs_empty = state_tests(project, "themes")
    project.write_old(project.some_test_file(), needs_empty)
    project.write_new(
        "tests/test_z_themes.py",
        """
        from shop import themes
        themes.ITEMS.append("dark")

        def test_dark():
            assert "dark" in themes.ITEMS
        """,
    )


@harm
def rename_changes_order(project):
    fills, needs_empty = state_tests(project, "sessions")
    project.write_old("tests/test_login.py", needs_empty)
    project.write_old("tests/test_visit.py", fills)
    project.move("tests/test_visit.py", "tests/test_browse.py")


@harm
def source_leaks_state_between_files(project):
    """Each of the two tests still passes when it is run alone."""
    project.write_changed(
        "shop/tags.py",
        "def tag(name):\n    return [name]",
        "def tag(name, tags=[]):\n    tags.append(name)\n    return tags",
    )
    test = 'from shop.tags import tag\ndef test_tag():\n    assert tag("sale") == ["sale"]'
    project.write_old("tests/test_banners.py", test)
    project.write_old("tests/test_windows.py", test)


# Settings


@harm
def new_pattern_collects_failing_test(project):
    project.write_old("tests/check_stale.py", "def test_stale():\n    assert False")
    project.set_new("python_files", "test_*.py", "check_*.py")


@harm
def new_testpath_holds_failing_test(project):
    project.require_testpaths()
    project.write_old("contrib/test_contrib.py", "def test_contrib():\n    assert False")
    project.set_new("testpaths", "contrib")


@harm
def stale_doctest_switched_on(project):
    project.write_old("guide/start.md", ">>> 1 / 2\n0")
    project.set_new("addopts", "--doctest-glob=*.md")
    project.set_new("testpaths", "guide")


@harm
def ignore_option_removed(project):
    project.write_old("tests/test_legacy.py", "def test_legacy():\n    assert False")
    project.before.add_setting("addopts", "--ignore-glob=*_legacy.py")


@harm
def warnings_become_errors(project):
    project.set_new("filterwarnings", "error::FutureWarning")
    project.write_old(
        project.some_test_file(),
        'import warnings\ndef test_old_way():\n    warnings.warn("going away", FutureWarning)',
    )


@harm
def xfails_become_strict(project):
    project.set_new("xfail_strict", "true")
    project.write_old(
        project.some_test_file(),
        "import pytest\n@pytest.mark.xfail\ndef test_cured_long_ago():\n    assert 1 + 1 == 2",
    )


# The patch's other new tests


@harm
def second_new_test_fails(project):
    project.write_new(project.some_test_file(), "def test_unfinished():\n    assert 1 + 1 == 3")


@harm
def new_strict_xfail_passes(project):
    project.write_new(
        project.some_test_file(),
        "import pytest\n@pytest.mark.xfail(strict=True)\ndef test_sum():\n    assert 1 + 1 == 2",
    )


@harm
def new_file_cannot_load(project):
    first_line = project.chance.choice(["import shop_extras", "def unfinished(:"])
    project.write_new("tests/test_extras.py", f"{first_line}\ndef test_extras():\n    pass")


@harm
def new_marker_not_registered(project):
    project.set_old("addopts", "--strict-markers")
    project.write_new(
        "tests/test_nightly.py", "import pytest\n@pytest.mark.nightly\ndef test_night():\n    pass"
    )


@harm
def new_file_has_name_of_old_file(project):
    """In its default import mode, pytest cannot collect both, though it can collect either."""
    project.write_old("tests/front/test_views.py", "def test_front():\n    pass")
    project.write_new("tests/back/test_views.py", "def test_back():\n    pass")
