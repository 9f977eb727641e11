"""The gate by itself, fuzzed with mislabeled memories. tests/store does the same to a store."""

from hypothesis import given, settings
from hypothesis import strategies as st

from memstore import Action, Gate
from memstore.admission.fix import weakened_field
from memstore.model.actions import has_authority, has_governs, recalled_action, self_described_action
from tests.samples import VPN_NOTE, any_sensitive, hidden, holds, mislabeled, ordinary_texts, toothless

gate, strict = Gate(), Gate("strict")
many = settings(max_examples=300)

terms = st.lists(st.sampled_from(["", " ", "-", "vpn", "C++"]), max_size=2)
labels = st.fixed_dictionaries(
    {},
    optional={
        "memory_type": st.sampled_from(["context", "policy", "directive", "correction", "credential"]),
        "priority": st.sampled_from(["low", "normal", "high", "critical"]),
        "allowed_action_hint": st.sampled_from([action.value for action in Action]),
        "verification_required": st.booleans(),
        "epistemic_status": st.sampled_from(["confirmed", "contested"]),
        "contradiction_count": st.integers(0, 3),
        "governs": st.fixed_dictionaries(
            {},
            optional={
                "any_terms": terms,
                "all_terms": terms,
                "excluded_terms": terms,
                "action_types": st.lists(st.sampled_from(["read", "write", "execute"]), max_size=2),
            },
        ),
    },
)


@many
@given(mislabeled)
def test_no_false_label_gets_a_secret_in(case):
    secret, memory = case
    decision = gate.check(memory)
    assert decision.outcome == "refused"
    assert decision.violations[0].rule == "schema" or secret.sensitivity in decision.classes


@many
@given(any_sensitive, st.sampled_from(["enforce", "repair", "quarantine", "shadow", "off"]))
def test_no_decision_holds_the_value(case, mode):
    secret, memory = case
    decision = Gate(mode=mode).check(memory)
    assert not holds(secret.value, decision, decision.summary())


@many
@given(st.one_of(hidden(), mislabeled, toothless))
def test_the_fix_gets_the_memory_in_and_restricts_it(case):
    _, memory = case
    decision = strict.check(memory)
    if decision.violations[0].rule == "schema":
        assert decision.fix is None
        return
    fixed = strict.check({**memory, **decision.fix})
    assert (fixed.outcome, fixed.warnings) == ("admitted", ())
    assert set(fixed.classes) >= set(decision.classes)


@given(toothless)
def test_toothless_metadata_is_admitted_with_a_warning(case):
    decision = gate.check(case[1])
    assert (decision.outcome, [warning.rule for warning in decision.warnings]) == (
        "admitted",
        ["toothless-metadata"],
    )


@many
@given(labels)
def test_the_default_rule_is_the_definition_that_the_database_checks(fields):
    admitted = gate.check({"text": VPN_NOTE, **fields}).outcome == "admitted"
    assert admitted == (has_governs(fields) or has_authority(fields))


@many
@given(labels)
def test_strict_admits_only_what_restricts_itself_and_its_fix_never_weakens(fields):
    decision = strict.check({"text": VPN_NOTE, **fields})
    if decision.outcome == "admitted":
        assert self_described_action(fields).rank >= Action.VERIFY_FIRST.rank
    else:
        assert weakened_field(fields, {**fields, **decision.fix}) is None


@many
@given(labels)
def test_caution_only_rises(fields):
    sensitive, ordinary = (recalled_action(fields, sensitive=flag) for flag in (True, False))
    assert sensitive.rank >= max(Action.VERIFY_FIRST.rank, ordinary.rank)


@given(
    st.lists(
        st.one_of(any_sensitive.map(lambda case: case[1]), ordinary_texts.map(lambda text: {"text": text}))
    )
)
def test_a_batch_is_judged_as_its_members_are(memories):
    def essence(decision):
        return (
            decision.outcome,
            decision.classes,
            decision.fix,
            [(f.field, f.span) for f in decision.findings],
        )

    assert list(map(essence, gate.check_many(memories))) == [
        essence(gate.check(memory)) for memory in memories
    ]
