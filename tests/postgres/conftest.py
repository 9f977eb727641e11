import os

import pytest

from tests.postgres.cluster import Cluster

os.environ["LANGSMITH_TRACING"] = "false"

# Without a server there may be no psycopg to import either. In CI its absence fails every test here.
if not (os.environ.get("MEMSTORE_TEST_POSTGRES") or os.environ.get("CI")):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture
def url(new_postgres_location):
    return new_postgres_location()


@pytest.fixture(scope="session")
def cluster(postgres_url):
    """A server of this test process's own, to restart or to make roles and databases in."""
    with Cluster() as running:
        yield running
