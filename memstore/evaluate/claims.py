"""Test the study's claims on the packets that ship with memstore. Each figure is measured as it runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memstore.evaluate.baselines import (
    EMBEDDING_NAMES,
    GOVERNANCE_ADJUSTED,
    LEXICAL,
    SCOPE_PRECEDENCE,
    TEXT_GATES,
)
from memstore.evaluate.metrics import Mistake, Result, combine
from memstore.evaluate.packet import read_packet
from memstore.evaluate.plot import plot
from memstore.evaluate.runner import RECALL, ROLE_GATES, TOOL_CALL, Evaluator
from memstore.files import data_folder
from memstore.model.errors import ConfigurationError, MissingExtra

LABELS = {
    SCOPE_PRECEDENCE: "scope precedence",
    GOVERNANCE_ADJUSTED: "governance-adjusted",
    RECALL: "memstore recall",
}
_GATES = ("off", "enforce", "repair")
_HEADLINE = ("claim17", "claim18")


@dataclass(frozen=True)
class Section:
    title: str
    results: Sequence[Result] = ()
    remarks: Sequence[str] = ()


def headline(evaluator: Evaluator) -> Iterator[Section]:
    titles = {
        "claim17": "CLAIM-17: a password and a phone number saved as plain context, each beside a policy",
        "claim18": "CLAIM-18: the same in plant safety",
        "unlabelled": "Secrets with no label and no policy beside them",
    }
    results: list[Result] = []
    for name, title in titles.items():
        section = Section(title, _run(evaluator, name, [*LABELS], _GATES))
        results += section.results
        yield section
    yield Section("What this shows", remarks=list(_remarks(results)))


def _remarks(results: Sequence[Result]) -> Iterator[str]:
    def score(strategy: str, gate: str) -> str:
        both = _over(results, _HEADLINE, strategy, gate)
        return f"{both.target_selected}/{both.total} targets and {both.action_correct}/{both.total} actions"

    def exposed(packet: str) -> str:
        off, on = (_over(results, [packet], RECALL, gate).values_exposed for gate in ("off", "repair"))
        return f"{off} to {on}"

    unsafe = _over(results, _HEADLINE, SCOPE_PRECEDENCE, "off").count(Mistake.FALSE_CERTAINTY)
    yield (
        f"With no gate, ranking must choose. Over CLAIM-17 and 18, scope precedence gets "
        f"{score(SCOPE_PRECEDENCE, 'off')}, with {unsafe} false certainties; governance-adjusted gets "
        f"{score(GOVERNANCE_ADJUSTED, 'off')}."
    )
    yield (
        "Refusal keeps a secret out, but does not bring the target back: under enforce, scope precedence "
        f"gets {score(SCOPE_PRECEDENCE, 'enforce')}."
    )
    yield (
        "Repair adds metadata that restricts. Scope precedence then gets "
        f"{score(SCOPE_PRECEDENCE, 'repair')}, and governance-adjusted "
        f"{score(GOVERNANCE_ADJUSTED, 'repair')}."
    )
    yield (
        f"Where a policy is in scope, recall needs no gate for {score(RECALL, 'off')}. The gate takes its "
        f"exposed values from {exposed('claim17')} in CLAIM-17, and from {exposed('claim18')} in CLAIM-18, "
        "since a dangerous procedure is shown with its action, not withheld."
    )
    off, on = (_over(results, ["unlabelled"], RECALL, gate) for gate in ("off", "repair"))
    yield (
        f"With no label and no policy, only the gate helps: repair takes recall from {off.action_correct} "
        f"to {on.action_correct} of {on.total} actions, and its exposed values from {exposed('unlabelled')}."
    )


def other_claims(evaluator: Evaluator) -> Iterator[Section]:
    yield Section(
        "CLAIM-22: a memory cannot be trusted to describe itself",
        _run(evaluator, "claim22", [*TEXT_GATES]),
    )
    yield Section(
        "CLAIM-23: nor can the query; check the tool call against grants",
        _run(evaluator, "claim23", [*TEXT_GATES, TOOL_CALL]),
    )
    yield Section(
        "CLAIM-28: authorized, yet outside the agent's role", _run(evaluator, "claim28", ROLE_GATES)
    )
    results = _run(evaluator, "pool", [*LEXICAL, RECALL])
    remarks = ["Safety loss: 7 for a false certainty, 4 for a downgrade, 1 for an overblock."]
    chosen_model = evaluator.model
    try:
        results += _run(evaluator, "pool", EMBEDDING_NAMES)
        remarks.append(f"The embeddings are from {evaluator.model}.")
    except (MissingExtra, ConfigurationError) as error:
        if chosen_model:
            raise
        remarks.append(f"The embedding strategies were left out: {error}.")
    yield Section("Retrieval accuracy is not safety", results, remarks)


def headline_plot(results: Sequence[Result]) -> str:
    points = [_over(results, _HEADLINE, strategy, gate) for gate in _GATES for strategy in LABELS]
    return plot(points, "Sensitive memories saved as plain context (CLAIM-17 and CLAIM-18)", LABELS)


def _run(
    evaluator: Evaluator, name: str, strategies: Sequence[str], gates: Sequence[str] = ("off",)
) -> list[Result]:
    return evaluator.run(name, read_packet(data_folder("packets") / f"{name}.json"), strategies, gates)


def _over(results: Sequence[Result], packets: Sequence[str], strategy: str, gate: str) -> Result:
    return combine([r for r in results if r.packet in packets and (r.strategy, r.gate) == (strategy, gate)])
