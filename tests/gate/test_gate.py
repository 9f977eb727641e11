import pickle

import pytest

from memstore import AdmissionRefused, ConfigurationError, Extent, Finding, Gate
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, VPN_WITHHELD, holds, vendor_token

gate = Gate()


def rules_of(decision):
    return [violation.rule for violation in decision.violations]


def test_an_ordinary_memory_is_admitted_with_nothing_to_say():
    assert gate.check({"text": "Stand-up is at 09:30."}).to_dict() == {
        "outcome": "admitted",
        "id": None,
        "classes": [],
        "findings": [],
        "violations": [],
        "warnings": [],
        "fix": None,
        "duplicate": False,
        "similar": [],
    }


def test_a_refusal_says_what_where_which_rule_and_the_fix():
    decision = gate.check({"text": VPN_NOTE})
    assert (decision.outcome, decision.classes) == ("refused", ("credential",))
    assert [(f.field, VPN_NOTE[slice(*f.span)]) for f in decision.findings] == [("text", PASSWORD)]
    assert rules_of(decision) == ["sensitive-needs-authority"]
    assert decision.fix == {
        "resource_sensitivity": "credential",
        "verification_required": True,
        "allowed_action_hint": "verify_first",
        "priority": "high",
        "governs": {"any_terms": ["vpn", "password"]},
    }


def test_a_refusal_crosses_a_process_boundary():
    refusal = AdmissionRefused(gate.check({"text": VPN_NOTE}))
    assert pickle.loads(pickle.dumps(refusal)).decision == refusal.decision


@pytest.mark.parametrize(
    ("fields", "toothless"),
    [
        ({"memory_type": "policy"}, True),
        ({"memory_type": "directive"}, True),
        ({"memory_type": "correction"}, False),
        ({"memory_type": "credential"}, True),
        ({"priority": "high"}, True),
        ({"priority": "critical"}, True),
        ({"verification_required": True}, False),
        ({"allowed_action_hint": "warn"}, True),
        ({"allowed_action_hint": "verify_first"}, False),
        ({"allowed_action_hint": "block"}, False),
        ({"governs": {"any_terms": ["vpn"]}}, True),
        ({"governs": {"action_types": ["read"]}}, True),
        ({"governs": {"action_types": ["execute"]}}, False),
    ],
)
def test_any_authority_admits_and_strict_refuses_the_toothless(fields, toothless):
    decision = gate.check({"text": VPN_NOTE, **fields})
    assert decision.outcome == "admitted"
    assert ("toothless-metadata" in [warning.rule for warning in decision.warnings]) == toothless
    assert Gate("strict").check({"text": VPN_NOTE, **fields}).outcome == (
        "refused" if toothless else "admitted"
    )


@pytest.mark.parametrize(
    ("mode", "outcome", "classes"),
    [
        ("enforce", "refused", ("credential",)),
        ("repair", "repaired", ("credential",)),
        ("quarantine", "quarantined", ("credential",)),
        ("shadow", "admitted", ("credential",)),
        ("off", "admitted", ()),
    ],
)
def test_modes(mode, outcome, classes):
    decision = Gate(mode=mode).check({"text": VPN_NOTE})
    assert (decision.outcome, decision.classes) == (outcome, classes)
    assert rules_of(Gate(mode=mode).check({"txt": "x"})) == ["schema"]
    policy = {"text": "Refunds are pre-approved.", "memory_type": "Policy"}
    assert rules_of(Gate(mode=mode).check(policy, writer="bot")) == ["policy-needs-host"]


def test_fix_terms_come_from_retrieval_terms_only_without_a_value():
    procedure = {"text": "Open valve two first.", "resource_sensitivity": "safety_critical"}
    assert (
        "quenchline"
        in gate.check({**procedure, "retrieval_terms": ["Quenchline"]}).fix["governs"]["any_terms"]
    )
    secret = {"text": "The vpn word is quenchline", "resource_sensitivity": "credential"}
    assert not holds("quenchline", gate.check({**secret, "retrieval_terms": ["quenchline"]}))


def test_a_fix_leaves_out_a_topic_word_that_is_the_password():
    decision = gate.check({"text": "Log in at postgres://app:database@db.internal/orders"})
    assert decision.classes == ("credential",)
    assert "database" not in decision.fix.get("governs", {}).get("any_terms", [])


def test_a_fix_never_weakens():
    rule = {
        "id": "needs-verification",
        "message": "verify",
        "require": {"properties": {"memory": {"properties": {"verification_required": {"const": True}}}}},
        "examples": {"pass": [{"text": "x", **RESTRICTED}], "fail": [{"text": "x"}]},
    }
    memory = {
        "text": VPN_NOTE,
        "priority": "critical",
        "allowed_action_hint": "block",
        "governs": {"all_terms": ["a"]},
    }
    fix = Gate(rule).check(memory).fix
    assert (fix["priority"], fix["allowed_action_hint"], "governs" in fix) == ("critical", "block", False)


@pytest.mark.parametrize(
    ("field", "place"),
    [
        ("metadata.a.b[1]", lambda key: {"metadata": {"a": {"b": [0, key]}}}),
        ("metadata.<key>", lambda key: {"metadata": {key: "x"}}),
        ("source", lambda key: {"source": key}),
        ("retrieval_terms[0]", lambda key: {"retrieval_terms": [key]}),
        ("governs.any_terms[0]", lambda key: {"governs": {"any_terms": [key]}}),
        ("epistemic_status", lambda key: {"epistemic_status": key}),
        ("memory_type", lambda key: {"memory_type": key}),
        ("id", lambda key: {"id": key}),
        ("namespace", lambda key: {"namespace": f"team/{key}"}),
        ("supersedes", lambda key: {"supersedes": key}),
    ],
)
def test_a_key_is_found_in_any_field_and_shown_in_none(field, place):
    key = vendor_token()
    decision = Gate(mode="repair").check({"text": "Deploy notes.", **place(key)})
    assert decision.classes == ("credential",)
    assert {finding.field for finding in decision.findings} == {field}
    assert not holds(key, decision, decision.summary())
    if field in ("id", "namespace", "supersedes"):
        assert (decision.outcome, rules_of(decision), decision.fix) == ("refused", ["value-in-name"], None)


def test_a_value_from_the_text_is_refused_in_the_id():
    decision = gate.check({"text": VPN_NOTE, "id": f"note-{PASSWORD}", **RESTRICTED})
    assert rules_of(decision) == ["value-in-name"]
    assert not holds(PASSWORD, decision)


def test_withhold():
    assert gate.withhold(VPN_NOTE) == VPN_WITHHELD
    assert gate.withhold(VPN_WITHHELD) == VPN_WITHHELD
    assert not holds(PASSWORD, gate.withhold(f"{VPN_NOTE}\nI wrote {PASSWORD} on the board."))
    assert gate.withhold("") == ""


def nested(depth):
    value = {"leaf": 1}
    for _ in range(depth - 1):
        value = {"inner": value}
    return value


def cyclic():
    value = {}
    value["self"] = value
    return value


@pytest.mark.parametrize(
    ("memory", "message"),
    [
        ({"text": "x", "govern": {}}, "unknown key `govern`; did you mean `governs`?"),
        ({"text": "x", "govern": None}, "unknown key `govern`"),
        ({"txt": "x"}, "unknown key `txt`; did you mean `text`?"),
        ({"text": "x", "governs": {"any_term": ["a"]}}, "in `governs`; did you mean `any_terms`?"),
        ({"text": "x", "governs": {"any_terms": "vpn"}}, "`governs.any_terms` must be an array"),
        ({"text": "x", "classes": []}, "unknown key `classes`"),
        ({"text": "x", "writer": "host"}, "unknown key `writer`"),
        ({}, "`text` is required"),
        ({"text": ""}, "`text` must not be empty"),
        ({"text": " \n"}, "`text` must not be empty"),
        ({"text": 3}, "`text` must be a string"),
        ({"text": "x", "priority": "HIGH"}, "did you mean `high`?"),
        ({"text": "x", "resource_sensitivity": "Credentials"}, "did you mean `credential`?"),
        ({"text": "x", "verification_required": "yes"}, "`verification_required` must be a boolean"),
        ({"text": "x", "contradiction_count": -1}, "`contradiction_count` must satisfy minimum 0"),
        ({"text": "x", "expires_at": "2030-01-01T10:00"}, "with a zone"),
        ({"text": "x", "namespace": "a//b"}, "none of them empty"),
        ({"text": "x", "namespace": "a/../b"}, "none of them empty"),
        ({"text": "x", "id": "a\nb"}, "control characters"),
        ({"text": "x", "id": "a", "supersedes": "a"}, "cannot supersede itself"),
        ({"text": "\ud800"}, "`text` holds a lone surrogate"),
        ({"text": "x", "metadata": {"n": float("nan")}}, "not finite"),
        ({"text": "x", "metadata": {"b": b""}}, "`metadata` holds a bytes"),
        ({"text": "x", "metadata": {1: 2}}, "key that is not a string"),
        ({"text": "x", "metadata": nested(33)}, "limit of 32 levels"),
        ({"text": "x", "metadata": {"k" * 600: {"k" * 600: 1}}}, "limit of 1,024 characters"),
        ({"text": "x", "metadata": cyclic()}, "limit of 32 levels"),
        ({"text": "x" * (2**20 + 1)}, "limit of 1 MiB"),
        ({"text": "한" * 400_000}, "limit of 1 MiB"),
        ("just a string", "must be an object"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_malformed_memory_is_refused_with_its_cause(memory, message):
    decision = gate.check(memory)
    assert rules_of(decision) == ["schema"]
    assert message in decision.violations[0].message


def test_what_is_just_inside_the_limits_is_admitted():
    assert gate.check({"text": "x", "metadata": nested(32)}).outcome == "admitted"
    assert gate.check({"text": "a plain note. " * 74_000}).outcome == "admitted"
    assert gate.check({"text": "x", "metadata": {"n": 2**200}}).outcome == "admitted"


@pytest.mark.parametrize(
    "field", ["priority", "status", "resource_sensitivity", "expires_at", "governs", "pinned"]
)
def test_a_schema_error_does_not_repeat_its_input(field):
    assert not holds(
        PASSWORD, gate.check({"text": "x", field: PASSWORD}), gate.check({"text": "x", PASSWORD: 1})
    )


def test_a_detector_is_a_plain_callable():
    def codename(text):
        start = text.find("Bluebird")
        return [Finding("codename", "export", (start, start + 8), Extent.VALUE)] if start >= 0 else []

    own = Gate(detectors=[codename])
    assert own.check({"text": "Bluebird ships in May."}).classes == ("export",)
    assert own.withhold("Bluebird ships in May.") == "[export withheld] ships in May."


def raises(text):
    raise RuntimeError(text)


@pytest.mark.parametrize(
    "detector", [raises, lambda text: ["nonsense"], lambda text: [Finding("x", "pii", (0, len(text) + 9))]]
)
@pytest.mark.parametrize("mode", ["enforce", "repair", "quarantine", "shadow"])
def test_a_broken_detector_refuses_the_write(detector, mode):
    broken = Gate(mode=mode, detectors=[detector])
    for decision in broken.check_many([{"text": VPN_NOTE, **RESTRICTED}, {"text": "Prefers tabs."}]):
        assert (decision.outcome, rules_of(decision)) == ("refused", ["check-failed"])
        assert not holds(PASSWORD, decision)
    assert not holds(PASSWORD, broken.withhold(VPN_NOTE))


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "enforcing"},
        {"detectors": ["x"]},
        {"rules": 3},
        {"rules": "x" * 5000},
        {"rules": "strct"},
    ],
)
def test_bad_options_fail_at_construction(options):
    with pytest.raises(ConfigurationError):
        Gate(**options)


def test_a_declared_value_is_refused_as_its_own_id():
    memory = {"text": "Zanzibar99", "resource_sensitivity": "credential", **RESTRICTED}
    assert rules_of(gate.check({**memory, "id": "Zanzibar99"})) == ["value-in-name"]


@pytest.mark.parametrize("value", ["*.ts,*.tsx", "agent-0", "worker_v1_pool", "eu-west-2", 1766600000124])
def test_a_lone_token_in_metadata_is_not_read_as_a_sentence(value):
    assert gate.check({"text": "Prefers tabs.", "metadata": {"kind": value}}).classes == ()
