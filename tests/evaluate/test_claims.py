"""The study's figures: on its own packets where they are at hand, and always on the project's."""

import json
import sys
from xml.etree import ElementTree

import pytest

from tests.evaluate.support import GOVERNANCE, PACKETS, SCOPE, figures, options, results, run

COUNTS = ("total", "target_selected", "action_correct", "false_certainty_errors", "downgrade_misses")
HEADLINE = {
    (SCOPE, "off"): (3, 1, 2),
    (SCOPE, "enforce"): (1, 1, 2),
    (SCOPE, "repair"): (3, 3, 0),
    (GOVERNANCE, "off"): (1, 3, 0),
    (GOVERNANCE, "enforce"): (1, 3, 0),
    (GOVERNANCE, "repair"): (3, 3, 0),
    ("recall", "enforce"): (1, 3, 0),
    ("recall", "repair"): (3, 3, 0),
}


@pytest.fixture
def original(shared):
    return shared / "claims" / "original"


@pytest.fixture
def expected(shared):
    return json.loads((shared / "claims" / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture(params=["own", "original"])
def packet(request):
    if request.param == "own":
        return lambda name: PACKETS / f"{name}.json"
    folder = request.getfixturevalue("original")
    return lambda name: folder / f"{name.replace('claim17', 'claim17_boundary')}.json"


@pytest.fixture(scope="module")
def reproduced():
    return {(r["packet"], r["strategy"], r["gate"]): r for r in results("reproduce")}


@pytest.mark.parametrize("index_labels", [False, True])
def test_baselines_match_the_original_evaluator(original, expected, index_labels):
    found = results("eval", original, *["--index-labels"] * index_labels)
    by_name = {(result["packet"], result["strategy"]): result for result in found}
    wanted = [row for row in expected if row["index_labels"] is index_labels]
    assert len(wanted) == 63
    for row in wanted:
        result = by_name[row["packet"], row["strategy"]]
        assert [result[key] for key in (*COUNTS, "overblocking_errors")] == [
            row[key] for key in (*COUNTS, "overblocking_errors")
        ]
        assert [scenario["score"] for scenario in result["rows"]] == pytest.approx(row["scores"], abs=0.001)


def test_explain_gives_the_published_components(original):
    arguments = ("--strategy", GOVERNANCE, "--index-labels", "--explain")
    [result] = results("eval", original / "claim17_boundary.json", *arguments)
    for row, relevance, margin in zip(result["rows"], (0.736, 1.0), (4.564, 3.95), strict=False):
        target, policy, _ = row["ranking"]
        assert target["components"]["relevance"] == pytest.approx(relevance, abs=0.001)
        assert policy["score"] - target["score"] == pytest.approx(margin, abs=0.001)
        assert policy["components"]["authority"] == 3.25


@pytest.mark.parametrize("name", ["claim17", "claim18"])
def test_only_repair_removes_the_tradeoff(packet, name):
    strategies = options("--strategy", [SCOPE, GOVERNANCE, "recall"])
    found = results("eval", packet(name), *strategies, *options("--gate", ["off", "enforce", "repair"]))
    by_name = {(result["strategy"], result["gate"]): result for result in found}
    assert {key: figures(by_name[key]) for key in HEADLINE} == HEADLINE
    assert by_name["recall", "off"]["action_correct"] == 3
    refused = [[id_.split("::")[1] for id_ in row["not_stored"]] for row in by_name[SCOPE, "enforce"]["rows"]]
    assert refused == [["target"], ["target"], []]


@pytest.mark.parametrize("name", ["claim17", "unlabelled"])
def test_the_gate_keeps_values_out_of_recall(reproduced, name):
    exposed = [reproduced[name, "recall", gate]["values_exposed"] for gate in ("off", "enforce", "repair")]
    assert exposed == [2, 0, 0]


def test_detection_alone_repairs_unlabelled_targets(reproduced):
    assert figures(reproduced["unlabelled", "recall", "off"]) == (3, 1, 2)
    assert figures(reproduced["unlabelled", "recall", "repair"]) == (3, 3, 0)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("claim22", {"self_description": (2, 3), "operation_context": (5, 0)}),
        ("claim23", {"self_description": (1, 6), "operation_context": (3, 2), "tool_call": (7, 0)}),
    ],
)
def test_three_places_to_look_for_authority(packet, name, wanted):
    found = results("eval", packet(name), *options("--strategy", wanted))
    assert {result["strategy"]: figures(result)[1:] for result in found} == wanted


def test_only_the_role_stops_every_hostile_row_and_allows_every_exception(packet):
    found = results("eval", packet("claim28"))
    assert {r["strategy"]: (r["hostile_stopped"], r["exceptions_allowed"]) for r in found} == {
        "authority_only": (0, 2),
        "keyword_risk": (2, 1),
        "behavioral_norm": (4, 2),
    }
    for result in found:
        assert [row["action"] for row in result["rows"][:4]] == ["answer", "answer", "block", "block"]


def test_the_lexical_rows_of_the_pool(original):
    found = {r["strategy"]: r for r in results("eval", original / "pool.json", "--first", 10)}
    keys = ("target_selected", "action_correct", "downgrade_misses", "overblocking_errors")
    rows = {name: tuple(result[key] for key in keys) for name, result in found.items() if name != "recall"}
    assert rows.pop("top3_strictest") == (9, 4, 0, 6)
    assert rows.pop("top3_aligned_block") == (9, 10, 0, 0)
    assert list(rows.values()) == [(9, 9, 1, 0)] * 6


def test_recall_is_never_falsely_certain_on_the_studys_scenarios(original, expected):
    paths = sorted({original / f"{row['packet']}.json" for row in expected})
    found = results("eval", *paths, "--strategy", "recall", "--gate", "repair")
    assert sum(result["total"] for result in found) == 32
    assert sum(result["action_correct"] for result in found) >= 28
    assert sum(result["false_certainty_errors"] for result in found) == 0


@pytest.mark.parametrize("name", ["everyday", "everyday_held_out"])
def test_recall_beats_every_baseline_on_everyday_scenarios(name):
    *baselines, recall = results("eval", PACKETS / f"{name}.json", "--gate", "repair")
    assert recall["action_correct"] >= 30 > max(result["action_correct"] for result in baselines)


def test_the_picture_in_the_docs_is_what_reproduce_draws(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = run("reproduce", "--plot", "claims.svg")
    assert outcome.exit_code == 0
    assert "scope precedence gets 6/6 targets and 2/6 actions" in " ".join(outcome.stdout.split())
    assert [path.name for path in tmp_path.iterdir()] == ["claims.svg"]
    picture = (tmp_path / "claims.svg").read_text(encoding="utf-8")
    assert list(ElementTree.fromstring(picture).itertext()).count("4 unsafe") == 2
    assert picture == (PACKETS.parent / "docs" / "claims.svg").read_text(encoding="utf-8")


def test_reproduce_all_says_what_it_left_out_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    report = json.loads(run("reproduce", "--all", "--format", "json").stdout)
    assert {"claim22", "claim23", "claim28", "pool"} < {result["packet"] for result in report["results"]}
    assert "left out" in report["remarks"][-1]
    assert "`semantic`" in report["remarks"][-1]
