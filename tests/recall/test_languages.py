import pytest
import Stemmer
from hypothesis import given
from hypothesis import strategies as st

from memstore.model.errors import InvalidInput
from memstore.recall import languages as module
from memstore.recall.analyzer import memory_terms, query_terms
from memstore.recall.languages import check_languages
from memstore.recall.policies import QueryScope, policy_keys

ALL = check_languages(module.word_lists("languages"))

# A language, a word, and other forms of it.
INFLECTIONS = [
    ("ru", "пятница", "пятницу пятницей пятницам"),
    ("ru", "возврат", "возврата возвратом возвратов ВОЗВРАТЫ"),
    ("ru", "новый", "новая новой новыми"),
    ("ru", "музей", "музея музеи"),
    ("ru", "подарок", "подарка подарками"),
    ("ru", "платёж", "платежа платежей"),
    ("el", "επιστροφή", "επιστροφές επιστροφής ΕΠΙΣΤΡΟΦΩΝ"),
    ("ar", "كتاب", "الكتاب بالكتاب والكتاب كتابها"),
    ("ar", "سيارة", "السيارة سيارات السيارات"),
    ("he", "החזר", "ההחזר החזרים וההחזר"),
    ("hi", "किताब", "किताबें किताबों"),
    ("ta", "புத்தகம்", "புத்தகங்கள் புத்தகத்தை"),
    ("hy", "դպրոց", "դպրոցը դպրոցներ դպրոցում"),
    ("fa", "کتاب", "کتاب\u200cها کتابهای"),
    ("sr", "књига", "књиге knjigama"),
    ("de", "Überweisung", "Überweisungen Ueberweisungen uberweisungen"),
    ("de", "Haus", "Häuser Häusern Hauses"),
    ("pt", "devolução", "devoluções devolucoes"),
    ("pt", "cartão", "cartões cartoes"),
    ("pt", "informação", "informações informar"),
    ("es", "canción", "canciones"),
    ("es", "comer", "comió comieron"),
    ("fr", "rembourser", "remboursé remboursées remboursements"),
    ("fr", "journal", "journaux"),
    ("it", "pagamento", "pagamenti"),
    ("nl", "betaling", "betalingen"),
    ("sv", "lösenord", "lösenordet lösenorden"),
    ("pl", "książka", "książki książkę ksiazke"),
    ("cs", "kniha", "knihy knihách"),
    ("tr", "ödeme", "ödemeler ödemeyi"),
    ("tr", "kitap", "kitapları KİTAPLARI"),
    ("fi", "päivä", "päivässä paivassa"),
    ("hu", "könyv", "könyvből könyvek"),
]
FORMS = [(code, word, form) for code, word, forms in INFLECTIONS for form in forms.split()]
SPELLINGS = [
    ("كتب", "كَتَبَ"),
    ("كتاب", "كتـــاب"),
    ("احمد", "أحمد"),
    ("اسلام", "إسلام"),
    ("مدرسه", "مدرسة"),
    ("مستشفي", "مستشفى"),
    ("كريم", "کریم"),
    ("2024", "٢٠٢٤"),
    ("שלום", "שָׁלוֹם"),
    ("जरूरी", "ज़रूरी"),
    ("елка", "Ёлка"),
    ("замок", "за\u0301мок"),
    ("новый", "новыи\u0306"),
    ("οδος", "ΟΔΌΣ"),
    ("lodz", "Łódź"),
    ("soren", "Søren"),
    ("dakovo", "Đakovo"),
    ("strasse", "Straße"),
    ("isik", "Işık"),
    ("istanbul", "İstanbul"),
    ("oeuvre", "œuvre"),
    ("informacao", "informação"),
    ("comio", "comió"),
    ("nguyen", "Nguyễn"),
    ("refund", "re\u2066fund"),
]


def matches(query, text, languages=()):
    return not set(query_terms(query, languages)).isdisjoint(memory_terms(text, languages))


def covers(query, languages=(), **governs):
    """As a store decides it: by key, and then by scope."""
    scope = QueryScope(query, languages)
    return not policy_keys(governs, languages).isdisjoint(scope.keys()) and scope.is_covered_by(governs)


@pytest.mark.parametrize(("code", "word", "form"), FORMS)
def test_a_form_of_a_word_finds_it_and_falls_under_its_policy(code, word, form):
    for languages in (check_languages([code]), ALL):
        for one, other in ((word, form), (form, word)):
            assert matches(one, other, languages)
            assert covers(f"now {one}, please", languages, any_terms=[other])


@pytest.mark.parametrize(("one", "other"), SPELLINGS)
@pytest.mark.parametrize("languages", [(), ALL], ids=["none", "all"])
def test_marks_and_variants_of_a_letter_make_no_difference(one, other, languages):
    assert matches(one, other, languages) and matches(other, one, languages)
    assert covers(one, languages, any_terms=[other]) and covers(other, languages, any_terms=[one])


@pytest.mark.parametrize(
    ("code", "one", "other"),
    [
        ("ru", "возврат", "возраст"),
        ("ru", "пятница", "пятно"),
        ("ar", "كتاب", "كباب"),
        ("hi", "काम", "कम"),
        ("de", "Haus", "Haut"),
        ("pt", "cartão", "carro"),
        ("en", "Häuser", "Haus"),
    ],
)
def test_another_word_does_not_match(code, one, other):
    assert not matches(one, other, check_languages([code]))
    assert not covers(one, check_languages([code]), any_terms=[other])


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("ru", "Что это и где её"),
        ("el", "Τι είναι αυτό"),
        ("ar", "ما هو الذي في إلى الى"),
        ("he", "מה זה של עם"),
        ("hi", "यह क्या है"),
        ("de", "Wo ist das für mich"),
        ("pt", "Onde está o meu, não"),
    ],
)
def test_stop_words_are_no_terms(code, words):
    assert query_terms(words, check_languages([code])) == []


@pytest.mark.parametrize("word", ["die", "war", "hat", "son", "car", "men", "van", "pour", "thé", "MIT"])
def test_a_stop_word_of_one_language_does_not_hide_a_word_of_another(word):
    assert matches(word, word, ALL)


def test_languages_mix_in_one_text():
    note, languages = "Bought Häuser, cartões и подарки", check_languages(["de", "pt"])
    assert all(matches(query, note, languages) for query in ("buying", "Haus", "cartão", "подарок"))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("retry", "RetryPolicy"),
        ("policies", "RetryPolicy"),
        ("retrypolicy", "RetryPolicy"),
        ("RetryPolicy", "the retry policy"),
        ("server", "HTTPServer"),
        ("http", "parseHTTPHeader"),
        ("bucket", "S3Bucket"),
        ("id", "userId"),
        ("возврат", "ОформитьВозвраты"),
        ("größe", "neueGrößeÄndern"),
    ],
)
def test_a_name_in_camel_case_is_also_its_parts(query, text):
    assert matches(query, text)
    assert covers(text, any_terms=[query])


def test_capitals_alone_do_not_split_a_word():
    assert [len(memory_terms(word)) for word in ("URLs", "IPv6", "NASA", "Wi-Fi")] == [1, 1, 1, 3]


@pytest.mark.parametrize(
    ("phrase", "query", "covered"),
    [
        ("возврат денег", "о возврате денег", True),
        ("банковский перевод", "сделай банковским переводом", True),
        ("банковский перевод", "перевод не банковский", False),
        ("große Überweisung ins Ausland", "bei großen Überweisungen ins Ausland", True),
        ("cancel Überweisung cartão", "cancelled Überweisungen cartões", True),
        ("wire transfer", "sendWireTransfers", True),
        ("wire transfer", "transfer-wire", False),
        ("send money", "She sent money", True),
        ("win", "It won't", False),
    ],
)
def test_a_phrase_is_consecutive_words_in_any_form(phrase, query, covered):
    assert covers(query, ("de", "pt"), any_terms=[phrase]) is covered
    assert covers(query, ("de", "pt"), all_terms=[phrase]) is covered


@pytest.mark.parametrize(
    ("excluded", "query", "covered"),
    [
        ("test", "refund tests", False),
        ("test", "refund the tester", True),  # one word to the German stemmer
        ("kind", "refund Kinder", True),
        ("проверка", "refund для проверки", False),
        ("система", "refund сист", True),
        ("preview", "refundPreview", False),
        ("dry run", "refund it, noDryRun", True),
    ],
)
def test_only_a_sure_match_exempts(excluded, query, covered):
    assert covers(query, ALL, any_terms=["refund"], excluded_terms=[excluded]) is covered


WORDS = st.sampled_from(
    [*(word for _, *pair in FORMS for word in pair), "test", "tester", "testRun", "e-mail", "paid", "导出"]
)


@given(st.data(), st.lists(WORDS, min_size=1, max_size=4), st.sets(st.sampled_from(ALL), max_size=4))
def test_more_languages_lift_no_block(data, words, codes):
    relatives = [other for _, *pair in FORMS if set(pair) & set(words) for other in pair]
    phrases = st.lists(st.sampled_from([*words, *relatives, "test"]), min_size=1, max_size=2).map(" ".join)
    governs = {
        name: data.draw(st.lists(phrases, max_size=2))
        for name in ("any_terms", "all_terms", "excluded_terms")
    }
    query, some = " ".join(words), check_languages(codes)
    assert covers(query, **governs) <= covers(query, some, **governs) <= covers(query, ALL, **governs)
    assert covers(query, some, **governs) == QueryScope(query, some).is_covered_by(governs)


def test_every_language_of_snowball_has_a_code():
    used = {entry.get("stemmer") for entry in module.word_lists("languages").values()} - {None}
    assert used == set(Stemmer.algorithms()) - {"english", "porter", "dutch_porter"}


def test_settings_that_mean_the_same_are_equal():
    assert (
        check_languages(["pt-BR", "DE", "en", "ru", "de_CH"]) == check_languages({"de", "pt"}) == ("de", "pt")
    )


@pytest.mark.parametrize(
    ("given_", "message"),
    [
        (["xx"], "unknown language 'xx'.*de, el, en"),
        (["german"], "unknown language 'german'"),
        ([None], "unknown language None"),
        ("de", "a list of codes"),
        (5, "a list of codes"),
    ],
)
def test_a_bad_setting_is_named(given_, message):
    with pytest.raises(InvalidInput, match=message):
        check_languages(given_)
