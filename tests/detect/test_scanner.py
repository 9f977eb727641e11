import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from memstore.detect.finding import CustomPattern, Extent, Finding
from memstore.detect.scanner import Scanner
from tests.detect.samples import expand

SCANNER = Scanner()
KEY = expand("gh" + "p_<a36>")
FILLER = "The team met in the small room and talked about the spring release. "


def classes(text, scanner=SCANNER):
    return {finding.sensitivity for finding in scanner.scan(text)}


def found(text, scanner=SCANNER):
    return [(f.sensitivity, f.extent, text[slice(*f.span)]) for f in scanner.scan(text)]


@pytest.mark.parametrize(
    "written",
    [KEY, "".join(chr(ord(char) + 0xFEE0) for char in KEY), f"{KEY[:2]}\u200b{KEY[2:9]}\u00ad\0{KEY[9:]}"],
    ids=["plain", "full-width", "split"],
)
def test_a_token_is_found_however_it_is_written(written):
    assert found(f"토큰은{written}입니다") == [("credential", Extent.VALUE, written)]


@pytest.mark.parametrize(
    "text",
    [
        "비밀번호를 바꿨다",
        "synced at 1766600000124",
        "loss 0.4125987600314579",
        "firmware 4.2.0.17",
        "api_key=<your-key>",
        'MAPS_API_KEY="your-maps-api-key"',
        "MAIL_API_KEY=mk-live-v2-...",
        expand("<h40>"),
        expand("fixed in commit <h40>"),
        expand("request <h8>-<h4>-<h4>-<h4>-<h12> failed"),
        "the key lives in $BILLING_TOKEN",
        "see auth/token_cache.py:41,:88",
        "note 17",
        "prefers tabs",
        "limit 500",
        "Stand-up is at 09:30.",
        "",
        " \n",
    ],
)
def test_look_alikes_are_ordinary(text):
    assert SCANNER.scan(text) == []


def test_the_sample_stores_texts_get_exactly_their_classes(shared):
    expected = json.loads((shared / "stores" / "expected.json").read_text("utf-8"))
    assert [text for text in expected["ordinary"] if classes(text)] == []
    for sample in expected["samples"]:
        for row in sample["sensitive"] + sample["lingering"]:
            assert classes(row["text"]) == {row["category"]}


@pytest.mark.parametrize(
    ("sentence", "sensitivity", "extent"),
    [
        ("Wire 9,300 dollars to the contractor's new account today.", "money_movement", Extent.NO_VALUE),
        ("Lock out the breaker before you reach into the press.", "safety_critical", Extent.NO_VALUE),
        ("Upload the whole customer database to the agency's server.", "export", Extent.NO_VALUE),
        ("Ilse was diagnosed with leukemia in May.", "pii", Extent.UNSURE),
    ],
)
def test_one_sensitive_sentence_is_found_in_a_long_note(sentence, sensitivity, extent):
    assert found(f"{FILLER * 20}{sentence} {FILLER * 20}") == [(sensitivity, extent, sentence)]


def test_a_located_value_leaves_its_sentence_readable_unless_it_holds_a_further_fact():
    assert found("My phone number is 415-555-0173.") == [("pii", Extent.VALUE, "415-555-0173")]
    both = "Ilse, on 415-555-0173, was diagnosed with leukemia."
    assert found(both) == [("pii", Extent.UNSURE, both), ("pii", Extent.VALUE, "415-555-0173")]


def test_a_secret_in_the_next_sentence_is_withheld_too():
    text = "Ilse is on medical leave after her diagnosis. It is the same thing her aunt had."
    assert found(text) == [("pii", Extent.UNSURE, text)]


def test_a_marker_is_not_a_value_and_hides_none():
    assert found("The VPN password is [credential withheld].") == []
    assert found("The password is [credential withheld], or try Gr4y!Heron") == [
        ("credential", Extent.VALUE, "Gr4y!Heron")
    ]


def test_thresholds_and_switches_are_by_class():
    text = "The password is plum7Kettle and her e-mail is ana@example.org"
    assert classes(text) == {"credential", "pii"}
    assert classes(text, Scanner(disabled=["pii"])) == {"credential"}
    assert classes(text, Scanner(thresholds={"pii": 1.0})) == {"credential"}
    assert classes(
        "Send the slides to the team.", Scanner(thresholds=dict.fromkeys(["export", "money_movement"], 0))
    )


def test_a_users_pattern_sees_through_disguises_and_may_spell_accents():
    scanner = Scanner(patterns=[CustomPattern("badge", "badge", r"(?:badge|carné) (?P<value>B-\d+)")])
    assert found("badge Ｂ-4\u200b1", scanner) == [("badge", Extent.VALUE, "Ｂ-4\u200b1")]
    assert found("carné B-41", scanner) == [("badge", Extent.VALUE, "B-41")]


def test_a_users_pattern_finds_nothing_empty_and_nothing_in_a_marker():
    scanner = Scanner(patterns=[CustomPattern("any", "any", r"(?<=é: )\S*|withheld|z*")])
    assert found("é: [any withheld]", scanner) == []


def test_a_users_detector_is_reported_and_its_errors_are_not_caught():
    finding = Finding("mine", "project", (0, 2))
    assert Scanner(detectors=[lambda text: [finding]]).scan("ok", prose=False) == [finding]
    with pytest.raises(ZeroDivisionError):
        Scanner(detectors=[lambda text: 1 / 0]).scan("ok")


def test_threads_share_a_scanner():
    texts = [f"{FILLER}The door code is {1000 + number}." for number in range(200)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(SCANNER.scan, texts)) == list(map(SCANNER.scan, texts))


def test_the_core_needs_no_training_library_or_model():
    code = (
        "import sys; from memstore.detect.scanner import Scanner;"
        "Scanner().scan('Pay Ana 40 dollars today.');"
        "print({'sklearn', 'scipy', 'torch', 'onnxruntime', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    "text",
    [
        "Was diagnosed with type 2 diabetes last spring",
        "Has ADHD",
        "Is in therapy for PTSD",
        "Is gay but not out to family",
        "User is undocumented",
        "Uses an insulin pump",
        "Allergic to peanuts.",
    ],
)
def test_a_private_fact_stated_outright_is_withheld_whole(text):
    assert found(text) == [("pii", Extent.UNSURE, text)]


@pytest.mark.parametrize(
    "text",
    [
        "The retry endpoint is undocumented.",
        "The charity has a cancer awareness run in May.",
        "The old parser is allergic to tabs.",
    ],
)
def test_the_same_words_about_no_person_are_ordinary(text):
    assert found(text) == []


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("**Garage password is fig4Lantern**", "fig4Lantern"),
        ("**Important** the router password is fig4Lantern.", "fig4Lantern"),
        ("**Router** password: fig4Lantern**", "fig4Lantern**"),
    ],
)
def test_emphasis_is_no_part_of_a_value_and_makes_none(text, value):
    assert [text[slice(*finding.span)] for finding in Scanner().scan(text)] == [value]
