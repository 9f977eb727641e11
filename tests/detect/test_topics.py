import pytest

from memstore.detect.keywords import WORDS, Keywords, listed
from memstore.detect.topics import searchable_words, topic_words
from memstore.values.normalise import Normalised


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The VPN passwords for the lab: see the VPN page", ["vpn", "passwords", "lab"]),
        ("DB_PASSWORD=Garage#77", ["db", "password"]),
        ("try garage-pelican-door", []),
        ("La contraseña del servidor", ["contraseña", "servidor"]),
        ("서버 비밀번호를 바꿨다", ["서버", "비밀번호"]),
        ("[credential withheld]", []),
    ],
)
def test_topic_words(text, words):
    assert topic_words(text) == words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Ilse Brandt was diagnosed with Crohn's disease", ["ilse", "brandt", "diagnosed"]),
        ("Patient Zoë Okafor takes Keppra", ["patient", "zoë", "okafor", "takes"]),
        ("Parkinson's runs in Omar's family", ["omar", "family"]),
        ("Zoloft is what Omar takes", ["omar", "takes"]),
        ("Omar is Muslim and attends Alcoholics Anonymous", ["omar"]),
        ("Heron Lane is where Omar lives", ["omar", "lives"]),
        ("박지훈 씨는 당뇨병 진단을 받았다", ["박지훈", "진단"]),
    ],
)
def test_a_withheld_private_fact_is_found_by_its_person_and_topic_only(text, words):
    assert searchable_words(text, "pii") == words


def test_a_withheld_credential_gives_up_no_name_and_no_word_of_a_phrase():
    assert searchable_words("Omar's vault phrase is garage door camera", "credential") == ["vault", "phrase"]


def test_a_topic_word_may_name_a_kind_of_private_fact_but_never_the_fact():
    private = Keywords({"private": "{health}, {private_life}".format_map(WORDS)})
    named = {word for word in listed(WORDS["english_topics"]) if private.find(Normalised(word))}
    assert named == {"compensation", "income", "medication", "medicine", "meds", "religion", "salary"}
