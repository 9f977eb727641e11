import pytest

from memstore.web import create_app
from tests.web.support import NAME, TOKEN, Reviewer


@pytest.fixture
def store(open_store):
    return open_store(mode="quarantine")


@pytest.fixture
def sign_in():
    def sign_in_to(store):
        reviewer = Reviewer(create_app(store, {NAME: TOKEN}))
        assert reviewer.sign_in().status == 200
        return reviewer

    return sign_in_to


@pytest.fixture
def reviewer(store, sign_in):
    return sign_in(store)
