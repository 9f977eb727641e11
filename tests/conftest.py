import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from memstore import Store

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=1000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name in ("MEMSTORE_DB", "MEMSTORE_KEY", "MEMSTORE_KEY_FILE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def shared():
    """The study's packets, the sample stores and the corpora, which live beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "claims").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared is absent")
    return folder


@pytest.fixture
def location(tmp_path):
    """Where a new store can be made, on each back end that the tests can reach."""
    return tmp_path / "store.db"


@pytest.fixture
def open_store(location):
    """Opens the store at `location`, as often as a test likes, and closes what it opened."""
    opened = []

    def open_(**options):
        opened.append(Store(location, **options))
        return opened[-1]

    yield open_
    for store in opened:
        store.close()


@pytest.fixture
def store(open_store):
    return open_store()
