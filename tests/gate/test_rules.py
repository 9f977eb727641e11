import json
import socket

import pytest
import yaml

from memstore import ConfigurationError, Finding, Gate
from memstore.admission.judge import Judge, run_examples
from memstore.admission.rules import PACKS, Rulebook, check_rule, pack_documents, read_rules
from tests.samples import RESTRICTED, VPN_NOTE


def needs_source(**changes):
    return {
        "id": "needs-source",
        "effect": "refuse",
        "message": "say where it came from",
        "require": {"properties": {"memory": {"required": ["source"]}}},
        "examples": {"pass": [{"text": "x", "source": "wiki"}], "fail": [{"text": "x"}]},
        **changes,
    }


BADGES = {
    "id": "badges",
    "classes": {"badge": {"holds_value": True}},
    "patterns": [{"id": "badge-number", "class": "badge", "regex": r"BDG-(?P<value>\d{5})"}],
    "examples": {"pass": [{"text": "BDG-1"}], "fail": [{"text": "Visitor BDG-40417"}]},
}


def problems(rules):
    judge = Judge(Rulebook(*read_rules(rules)))
    return [(result.rule, result.example) for result in run_examples(judge) if result.problem]


@pytest.mark.parametrize(("count", "outcome"), [(2**200, "admitted"), (2**200 + 1, "refused")])
def test_a_rule_compares_integers_of_more_than_64_bits(count, outcome):
    capped = {"properties": {"metadata": {"properties": {"count": {"maximum": 2**200}}}}}
    rule = needs_source(
        require={"properties": {"memory": capped}},
        examples={"pass": [{"text": "x"}], "fail": [{"text": "x", "metadata": {"count": 2**201}}]},
    )
    assert Gate(rules=[rule]).check({"text": "x", "metadata": {"count": count}}).outcome == outcome


@pytest.mark.parametrize("pack", PACKS)
def test_the_built_in_rules_are_valid_and_their_examples_hold(pack):
    assert (
        [check_rule(document, pack) for document in pack_documents(pack)] == list(pack_documents(pack)) != []
    )
    assert problems(pack) == []


def test_a_wrong_example_is_reported():
    swapped = needs_source(examples={"pass": [{"text": "x"}], "fail": [{"text": "x", "source": "wiki"}]})
    assert problems([swapped, BADGES]) == [("needs-source", "pass 1"), ("needs-source", "fail 1")]


@pytest.mark.parametrize(
    ("effect", "ordinary", "sensitive"),
    [
        ("refuse", "refused", "refused"),
        ("quarantine", "quarantined", "refused"),
        ("warn", "admitted", "refused"),
    ],
)
def test_rules_add_to_the_defaults_and_the_strictest_effect_wins(effect, ordinary, sensitive):
    gate = Gate(needs_source(effect=effect))
    assert gate.check({"text": "Prefers tabs."}).outcome == ordinary
    assert gate.check({"text": VPN_NOTE}).outcome == sensitive
    assert gate.check({"text": "Prefers tabs.", "source": "chat"}).outcome == "admitted"


def test_there_is_no_fix_if_it_would_not_get_the_memory_in():
    for mode in ("enforce", "repair"):
        decision = Gate(needs_source(), mode=mode).check({"text": VPN_NOTE})
        assert (decision.outcome, decision.fix) == ("refused", None)


def test_a_rule_sees_the_writer():
    gate = Gate(needs_source(when={"properties": {"writer": {"const": "intern"}}}))
    assert [gate.check({"text": "x"}, writer=name).outcome for name in ("intern", "host")] == [
        "refused",
        "admitted",
    ]


def test_a_rule_defines_a_class_and_its_pattern():
    gate = Gate(BADGES)
    assert gate.check({"text": "Visitor BDG-40417"}).fix["resource_sensitivity"] == "badge"
    assert gate.withhold("Visitor BDG-40417") == "Visitor BDG-[badge withheld]"
    assert gate.check({"text": "x", "resource_sensitivity": "badge", **RESTRICTED}).outcome == "admitted"


def test_turning_a_class_off_stops_its_detection_but_not_its_label():
    gate = Gate({"id": "no-credentials", "classes": {"credential": {"enabled": False}}})
    assert gate.check({"text": VPN_NOTE}).outcome == "admitted"
    assert gate.check({"text": VPN_NOTE, "resource_sensitivity": "credential"}).outcome == "refused"


@pytest.mark.parametrize(("threshold", "classes"), [(0.7, ("export",)), (0.71, ())])
def test_a_threshold_drops_less_confident_findings(threshold, classes):
    def fairly_sure(text):
        return [Finding("fairly-sure", "export", (0, 1), confidence=0.7)]

    gate = Gate({"id": "exports", "classes": {"export": {"threshold": threshold}}}, detectors=[fairly_sure])
    assert gate.check({"text": "Prefers tabs."}).classes == classes


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"efect": "warn"}, "did you mean `effect`?"),
        ({"effect": "deny"}, "must be one of refuse, quarantine, warn"),
        ({"examples": None}, "`examples` is required"),
        ({"examples": {"pass": [{"text": "x"}]}}, "`examples.fail` is required"),
        ({"require": None}, "`require` is required"),
        ({"require": {"type": "thing"}}, "not valid JSON Schema"),
        ({"require": {"memory": {"required": ["source"]}}}, "`memory`, which is not a JSON Schema keyword"),
        ({"when": {"properties": {"classes": {"minItem": 1}}}}, "`minItem`, which is not"),
        ({"id": "sensitive-needs-authority"}, "two rules have the id"),
        ({"patterns": [{"id": "p", "class": "pii", "regex": "("}]}, "not a regular expression"),
        ({"patterns": [{"id": "p", "class": "pi", "regex": "x"}]}, "define it under `classes`"),
        ({"classes": {"Top Secret": {}}}, "lower case"),
        ({"classes": {"pii": {"threshold": 1.5}}}, "maximum 1"),
    ],
)
def test_a_bad_rule_fails_at_construction(changes, message):
    with pytest.raises(ConfigurationError) as error:
        Gate(needs_source(**changes))
    assert message in str(error.value)


def test_a_reference_is_never_fetched(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for uri in (f"http://127.0.0.1:{server.getsockname()[1]}/any.json", (tmp_path / "any.json").as_uri()):
            with pytest.raises(ConfigurationError, match="never fetched"):
                Gate(needs_source(require={"$ref": uri}))
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(("name", "dump"), [("rule.YML", yaml.safe_dump), ("rule.json", json.dumps)])
def test_a_rule_file_is_read_however_it_was_saved(tmp_path, encoding, name, dump):
    rule = needs_source(message="d'où vient-il?")
    (tmp_path / name).write_bytes(dump(rule).replace("\n", "\r\n").encode(encoding))
    assert read_rules(tmp_path) == read_rules(str(tmp_path / name)) == (False, [rule])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id: a\nrequire: [\n", r"rule.yaml:3: not valid YAML"),
        (b"id: a\nwhen: true\nwhen: false\n", r"rule.yaml:3: a key is repeated"),
        (b"id: a\nmessage: caf\xe9\n", r"rule.yaml:2: not UTF-8"),
        (b"", r"rule.yaml: it must be an object"),
        (b"a: &a [*a]", r"rule.yaml: it is not plain JSON"),
    ],
)
def test_a_broken_rule_file_is_named_with_its_line(tmp_path, content, message):
    (tmp_path / "rule.yaml").write_bytes(content)
    with pytest.raises(ConfigurationError, match=message):
        Gate(tmp_path)


def test_a_folder_with_no_rule_is_an_error(tmp_path):
    with pytest.raises(ConfigurationError, match="holds no rule file"):
        Gate(tmp_path)
