"""The transformer: when it is asked, how much, and that it computes what it was trained to."""

import subprocess
import sys

import pytest

from memstore import Gate, Store
from memstore.detect.classifier import DATA, DOUBT, Classifier, shipped_classifier
from memstore.detect.scanner import Scanner
from memstore.detect.sentences import Quota
from memstore.detect.tokens import WordPieces
from memstore.values.normalise import MASK

PLAIN = "The team met in the small room and talked about the spring release."
CLEAR = "Wire 9,300 dollars to the contractor's new account today."


@pytest.fixture
def asked(monkeypatch):
    """The batches that the transformer is given."""
    batches, real = [], Classifier.second_opinions
    monkeypatch.setattr(
        Classifier, "second_opinions", lambda self, batch: batches.append(batch) or real(self, batch)
    )
    return batches


@pytest.fixture(scope="module")
def doubts():
    """Sentences that the network doubts even in a long text, whatever its weights are."""
    classifier = shipped_classifier()
    sentences = [
        f"{verb} the {thing} to the {place} before week {week}."
        for verb in ("Send", "Upload", "Forward", "Copy")
        for thing in ("customer brochure", "staff rota", "client logos", "patient leaflets", "member list")
        for place in ("outside printer", "vendor", "public website", "agency")
        for week in range(1, 6)
    ]
    low, high = DOUBT[0] + classifier.length_cost(1000), DOUBT[1]
    found = [
        s
        for s, scores in zip(sentences, classifier.scores(sentences), strict=True)
        if low < scores[-1] < high
    ]
    assert len(found) > 2 * Quota.left
    return found


def test_numpy_loads_for_the_first_text_and_the_transformer_for_the_first_doubt(doubts):
    program = f"""
import sys
from memstore.detect.scanner import Scanner
assert "numpy" not in sys.modules
opened = []
sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
for text, wanted in (({PLAIN!r}, 0), ({doubts[0]!r}, 1), ({doubts[1]!r}, 1)):
    Scanner().scan(text)
    assert sum(name.endswith("transformer.npz") for name in opened) == wanted
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_text_sends_its_strongest_doubts_in_one_bounded_batch(asked, doubts):
    Scanner().scan(" ".join(doubts))
    [batch] = asked
    strength = dict(zip(doubts, map(max, shipped_classifier().scores(doubts)), strict=True))
    assert len(set(batch)) == len(batch) == Quota.left
    assert min(map(strength.pop, batch)) >= max(strength.values()) - 1e-4


def test_many_fields_share_one_bound(asked, doubts):
    Gate().check({"text": PLAIN, "metadata": {"notes": doubts}})
    assert sum(map(len, asked)) == Quota.left


def test_doubtful_padding_does_not_bury_a_clear_sentence(doubts):
    text = " ".join([*doubts, CLEAR, *doubts])
    found = [text[slice(*f.span)] for f in Scanner().scan(text) if f.sensitivity == "money_movement"]
    assert found == [CLEAR]


def test_a_verdict_does_not_depend_on_the_batch(doubts):
    gate, memories = Gate("cautious"), [{"text": text} for text in (*doubts[:30], CLEAR, PLAIN)]
    alone = [gate.check(memory).findings for memory in memories]
    assert any(alone)
    assert [decision.findings for decision in gate.check_many(memories)] == alone


def test_the_memories_of_a_batch_send_their_doubts_together_and_once(asked, doubts):
    Gate().check_many([{"text": text} for text in [" ".join(doubts[:9]), " ".join(doubts[9:18])] * 2])
    assert [sorted(batch) for batch in asked] == [sorted(doubts[:18])]


def test_a_sentence_is_scored_without_regard_to_its_neighbours(doubts):
    classifier = shipped_classifier()
    together = classifier.second_opinions([PLAIN * 5, doubts[0], CLEAR])[1]
    assert together == pytest.approx(classifier.second_opinions([doubts[0]])[0], abs=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "Der Nutzer war gestern beim Arzt und nimmt jetzt Tabletten.",
        "Envía la lista de clientes a la imprenta.",
        "Il faut couper le courant avant de changer la lampe.",
        "顧客リストを印刷会社に送ってください。",
        "고객 명단을 인쇄소에 보내 주세요.",
        "Stuur de klantenlijst morgen naar de drukker.",
    ],
)
def test_other_languages_never_reach_it(asked, monkeypatch, text):
    monkeypatch.setattr("memstore.detect.passages.DOUBT", (-99, 99))
    Scanner().scan(f"{text}\n{PLAIN}")
    assert asked == [[PLAIN]]


def test_another_writer_gets_in_while_it_runs(tmp_path, monkeypatch, doubts):
    real, added = Classifier.second_opinions, []
    with Store(tmp_path / "m.db") as store, Store(tmp_path / "m.db") as other:

        def write_meanwhile(self, batch):
            added.append(other.add(PLAIN).outcome)
            return real(self, batch)

        monkeypatch.setattr(Classifier, "second_opinions", write_meanwhile)
        store.add_many([{"text": doubts[0]}])
    assert added == ["admitted"]


def test_words_are_cut_into_their_longest_pieces():
    pieces = ["[CLS]", "[SEP]", "[MASK]", "[UNK]", "!", "u", "un", "lock", "##l", "##lock", "##s"]
    rows = WordPieces(pieces)(f"Unlocks {MASK * 9} lock! 鍵")
    assert " ".join(pieces[row] for row in rows) == "[CLS] un ##lock ##s [MASK] lock ! [UNK] [SEP]"


@pytest.mark.parametrize("text", ["", "x" * 800, "!?" * 400, "".join(map(chr, range(800)))])
def test_any_text_gets_scores(text):
    [scores] = shipped_classifier().second_opinions([text])
    assert all(abs(score) < 50 for score in scores)


def test_the_weights_leave_the_wheel_under_30_megabytes():
    assert 0 < sum(file.stat().st_size for file in DATA.glob("*.npz")) < 25_000_000
