import pytest

from memstore.detect.keywords import is_common_word


@pytest.mark.parametrize("value", ["postgres", "Postgres", "admin", "guest", "welcome", "summer", "root"])
def test_an_everyday_word_is_common(value):
    assert is_common_word(value)


@pytest.mark.parametrize("value", ["swordfish", "postgres1", "weLcOme", "welcome home", "4821", "", "qwxzkp"])
def test_a_rare_word_or_anything_more_than_a_word_is_not(value):
    assert not is_common_word(value)
