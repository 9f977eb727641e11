import itertools
import os
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from memstore import MemstoreError, Store

POSTGRES = os.environ.get("MEMSTORE_TEST_POSTGRES")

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


@pytest.fixture(scope="session")
def sentence_model():
    """The model of `semantic=True`, which needs the extra and one download."""
    from memstore.recall.embedding import DEFAULT_MODEL, shared_embedder

    try:
        return shared_embedder(DEFAULT_MODEL)
    except MemstoreError as error:
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def postgres_url():
    """A database in which the tests may make schemas. `source .ci/postgres` starts one."""
    if not POSTGRES:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("MEMSTORE_TEST_POSTGRES is not set")
    return POSTGRES


@pytest.fixture(scope="session")
def postgres_admin(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url, autocommit=True) as connection:
        # A test that leaves a transaction open fails at its clean-up, and does not hang there.
        connection.execute("SET lock_timeout = '20s'")
        yield connection


@pytest.fixture
def new_postgres_location(postgres_url, postgres_admin):
    schemas = []

    def new():
        schemas.append(f"test_{uuid.uuid4().hex}")
        return f"{postgres_url}{'&' if '?' in postgres_url else '?'}schema={schemas[-1]}"

    yield new
    for schema in schemas:
        postgres_admin.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"] if POSTGRES or os.environ.get("CI") else ["sqlite"])
def backend(request):
    """The name of each back end that the tests can reach."""
    return request.param


@pytest.fixture
def new_location(backend, request, tmp_path):
    """Gives a place for a new store each time that it is called: a Path, or a URL as a string."""
    if backend == "postgres":
        return request.getfixturevalue("new_postgres_location")
    names = (f"store{number or ''}.db" for number in itertools.count())
    return lambda: tmp_path / next(names)


@pytest.fixture
def location(new_location):
    """Where a new store can be made, on each back end that the tests can reach."""
    return new_location()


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
