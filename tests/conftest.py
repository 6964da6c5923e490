import os

import pytest
from projects import HAS_BUBBLEWRAP, STATS, make_repo


def pytest_configure():
    if os.environ.get("CI") and not HAS_BUBBLEWRAP:
        raise pytest.UsageError("bubblewrap does not work here, and CI must not skip its tests.")


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    """Keep the tests away from the developer's own runs, settings and keys."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("FAILFIRST_") or name.endswith("_API_KEY"):
                patch.delenv(name)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        # Loading the plugins that happen to be installed would double the time of each inner run.
        patch.setenv("FAILFIRST_ENV", '{"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}')
        # It would add several runs to every `check`. The tests of `review` turn it on again.
        patch.setenv("FAILFIRST_COMPARE_TIME", "0")
        yield


@pytest.fixture
def installed_plugins(monkeypatch):
    monkeypatch.delenv("FAILFIRST_ENV")


@pytest.fixture
def stats_repo(tmp_path):
    return make_repo(tmp_path / "stats project", STATS)
