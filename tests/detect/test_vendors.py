import subprocess
import sys

import pytest

from memstore.detect.pattern import PATTERNS
from memstore.detect.scanner import Scanner
from memstore.detect.vendors import find_tokens, vendors
from memstore.values.normalise import Normalised
from tests.detect.samples import expand, tokens_of

SCANNER = Scanner()
FORMATS = vendors().formats
each_format = pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)


def found(text):
    return [(finding.detector, text[slice(*finding.span)]) for finding in SCANNER.scan(text, prose=False)]


@each_format
def test_a_token_is_found_with_no_cue(form):
    for template in tokens_of(form):
        for seed, around in enumerate(["{}", "Moved the job to {}.", '["{}"]', "({}), at last"]):
            token = expand(template, seed)
            assert found(around.format(token)) == [(form.id, token)]


@each_format
def test_a_look_alike_a_bare_prefix_and_a_stand_in_are_not(form):
    prefix = form.prefixes[0]
    for text in (expand(form.miss), f"they all have {prefix} somewhere", prefix + "x" * 48):
        assert find_tokens(Normalised(f"Moved the job to {text} at last")) == []


@pytest.mark.parametrize("before", ["done\\n", "a\\t", "q=a%20", "next%3D", "\\u003e"])
@pytest.mark.parametrize("template", ["AKIA<u16>", "m0-<a40>", "hf_<a34>"])
def test_a_token_is_found_after_an_escape(before, template):
    token = expand(template)
    assert [value for _, value in found(before + token)] == [token]


def test_ids_are_distinct_and_the_vendors_are_many():
    assert not FORMATS.keys() & PATTERNS.keys()
    assert len(FORMATS) >= 190


def test_an_ordinary_note_does_not_load_the_formats():
    code = (
        "from memstore.detect.scanner import Scanner; from memstore.detect import vendors;"
        "Scanner().scan('Ana likes tea at 4.', prose=False);"
        "print(vendors.vendors.cache_info().misses)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "0\n"
