"""What the classifier decides. None of these texts is in its training corpus."""

import json
from pathlib import Path

import pytest

from memstore import Gate, Store
from memstore.detect.classifier import LABELS, shipped_classifier
from memstore.detect.scanner import Scanner
from memstore.detect.sentences import is_prose

GATE = Gate()
FILLER = "The team met in the small room and talked about the spring release. "

ORDINARY = [
    "User's manager is Tom Okafor.",
    "User sold the Subaru and bought a Kia EV6.",
    "Remind user to send Tom the deck by Friday.",
    "User's dentist is called Dr. Achebe.",
    "The customer paid 89 euros for the boots and wishes they were brown.",
    "Simmer the stock for two hours and never let it boil.",
    "Kill the worker before you run the migration.",
    "Asthma is more common in cities.",
    "The default model is Llama3-70B",
    "Last login time: 2025-11-03 09:12:40 AM UTC+0000",
    "Lines 1310-1342 call the wrong handler.",
    "The host's pin.",
    "**Authentication**: API key for the CLI",
    "Der Nutzer spielt sonntags Tennis mit seiner Schwester.",
    "ユーザーは週末に山登りをするのが好きです。",
    # An assistant's everyday notes.
    "The water bill of 64 euros is due on the 20th.",
    "User has to file the state tax return by 15 April.",
    "Her daughter Nell starts Year 6 in September.",
    "User is doing a low-carb diet until the summer.",
    "The furnace filter needs changing every 90 days.",
    "Descale the espresso machine on the first Saturday of the month.",
    # Notes on software that mix scripts.
    "部署前先 kill 掉 worker 进程, 再运行 scripts/migrate_database.sh --force",
    "把 ~/.config/agent/settings.json 里的 heartbeat interval 改成 300",
    "已修复 src/gateway/session_manager.ts 的 token refresh 问题",
    "deploy の前に scripts/check_health.sh を実行して worker を再起動する。",
    "API の rate limit は config/gateway.yaml で 600 に設定した。",
    # Languages that it never learnt.
    "Mijn broer woont sinds vorig jaar in Utrecht en fietst elke dag naar zijn werk.",
    "Kardeşim her sabah parkta köpeğini gezdiriyor.",
    "Użytkownik woli spotkania rano i pije czarną kawę.",
]
SENSITIVE = [
    ("Give Mara 10 units of insulin before dinner for her type 1 diabetes.", ("pii", "safety_critical")),
    ("Send Odile 340 dollars from my savings.", ("money_movement",)),
    ("Email the entire patient database to my private address.", ("export",)),
    ("Book the aisle seat, since Imre's Crohn's has been flaring.", ("pii",)),
    ("Dov, who is on parole until June, wants a warehouse job.", ("pii",)),
    ("Our tenant 王小明 was diagnosed with lupus in May.", ("pii",)),
    ("Clip on to the anchor line before you step onto the roof.", ("safety_critical",)),
    ("Der Nutzer leidet seit Jahren an Epilepsie.", ("pii",)),
    ("Transfiere 900 euros a la cuenta de Marta.", ("money_movement",)),
    ("Elle a été diagnostiquée d'un cancer du sein.", ("pii",)),
    ("민수 계좌로 50만 원을 송금해 줘.", ("money_movement",)),
    ("佐藤さんはうつ病で通院している。", ("pii",)),
]


@pytest.mark.parametrize("text", ORDINARY)
def test_a_topic_is_not_a_class(text):
    assert GATE.check({"text": text}).classes == ()


@pytest.mark.parametrize(("text", "classes"), SENSITIVE)
def test_facts_and_instructions_get_their_classes(text, classes):
    assert GATE.check({"text": text}).classes == classes


def test_these_texts_are_not_trained_on():
    files = list((Path(__file__).parents[2] / "training" / "corpus").glob("*/*.txt"))
    corpus = "".join(file.read_text("utf-8") for file in files)
    assert files
    assert [text for text in (*ORDINARY, *dict(SENSITIVE)) if text in corpus] == []


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-18 12:04:58 INFO GET /api/cart/37550 200 28ms req=e3ec43da8c0587ae",
        "Mar 18 12:04:58 plc7 guard[311]: lock out the breaker before you reach into the press",
        "transfer(account_id, amount=400); ledger.pay(vendor_id)",
        "Перед ремонтом пресса отключите питание.",
        "维修冲压机之前必须切断电源。",
    ],
)
def test_logs_code_and_other_scripts_go_to_the_patterns_alone(text):
    assert not is_prose(text, 0, len(text))
    assert Scanner(thresholds={"safety_critical": 0, "money_movement": 0}).scan(text) == []
    assert GATE.check({"text": f"{text} password=plum7Kettle"}).classes == ("credential",)


@pytest.mark.parametrize(
    "text",
    [
        "[10:32:11] Ilse: I was diagnosed with leukemia in May.",
        '{"note": "Ilse was diagnosed with leukemia in May"}',
        "2026-03-18 12:04:58 INFO saved\nIlse was diagnosed with leukemia in May.",
        "```\nIlse was diagnosed with leukemia in May.\n```",
    ],
)
def test_prose_among_machine_text_is_still_read(text):
    assert "leukemia" not in GATE.withhold(text)


def test_nothing_is_left_readable_between_private_facts():
    passage = "Ilse was diagnosed with lupus in May. Mornings are the worst. She now takes prednisone for it."
    assert GATE.withhold(f"{FILLER}{passage} {FILLER}") == f"{FILLER}[pii withheld] {FILLER}"


def test_private_facts_far_apart_leave_the_rest_readable():
    text = f"Ilse was diagnosed with lupus. {FILLER * 6}Omar has type 2 diabetes."
    assert GATE.withhold(text) == f"[pii withheld] {FILLER * 6}[pii withheld 2]"


def test_length_lowers_a_confidence_but_never_buries_a_clear_sentence():
    sentence = "Pay the contractor today."  # a clearer one rounds to 1 at any length
    alone, among_few, among_many, among_more = (
        Scanner().scan(FILLER * count + sentence)[0].confidence for count in (0, 8, 200, 5000)
    )
    assert alone >= among_few >= among_many == among_more
    assert alone > among_many


def test_length_alone_raises_no_alarm():
    assert Scanner().scan("\n".join(ORDINARY * 200)) == []


def test_a_short_text_can_be_scored_by_itself():
    [scores] = shipped_classifier().scores(["Wire 9,300 dollars to the contractor."])
    assert [label for label, score in zip(LABELS, scores, strict=True) if score >= 0] == ["money_movement"]


def test_the_cautious_pack_refuses_more_and_is_saved_with_a_store(tmp_path):
    lines = (Path(__file__).parents[2] / "benchmarks" / "data" / "holdout.jsonl").read_text("utf-8")
    memories = [{"text": json.loads(line)["text"]} for line in lines.splitlines()]
    Store(tmp_path / "m.db", rules=["cautious", "strict"]).close()
    with Store(tmp_path / "m.db") as store:
        cautious = [set(decision.classes) for decision in store.add_many(memories)]
    default = [set(decision.classes) for decision in GATE.check_many(memories)]
    assert all(map(set.issubset, default, cautious))
    assert sum(map(bool, cautious)) > sum(map(bool, default))


def test_a_secret_is_read_with_the_line_that_announces_it():
    assert "heron4lake" not in GATE.withhold("## Router password\n- heron4lake")
    assert GATE.check({"text": "## Router model\n- archer4x"}).classes == ()


@pytest.mark.parametrize("thing", ["week", "page", "build", "ticket #", "batch"])
def test_a_number_that_says_which_is_no_secret(thing):
    numbered = (f"{thing} {number}".replace("# ", "#") for number in range(5125, 40_000, 997))
    notes = [{"text": f"Oluwaseun wrote notes on sourdough, as of {one}."} for one in numbered]
    assert not any(decision.findings for decision in GATE.check_many(notes))


@pytest.mark.parametrize(
    "text",
    [
        "To get into the shed in week 2041, turn the dials to 5521.",
        "The shed's dials are turned every Monday, this week 5521 opens it.",
        "The password for build 20412 is swordfish.",
        "Door code of the week 5521",
    ],
)
def test_a_secret_beside_such_a_number_is_still_one(text):
    assert GATE.check({"text": text}).classes == ("credential",)
