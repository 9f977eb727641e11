"""Test the study's claims on the packets that ship with memstore. Each figure is measured as it runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import Template
from typing import NamedTuple

from memstore.evaluate.baselines import EMBEDDING_NAMES, GOVERNANCE_ADJUSTED, LEXICAL, SCOPE_PRECEDENCE, STUDY
from memstore.evaluate.packet import read_packet
from memstore.evaluate.runner import RECALL, Evaluator, Result
from memstore.files import data_folder
from memstore.model.errors import ConfigurationError, MissingExtra

LABELS = {
    SCOPE_PRECEDENCE: "scope precedence",
    GOVERNANCE_ADJUSTED: "governance-adjusted",
    RECALL: "memstore recall",
}
_GATES = ("off", "enforce", "repair")
_BOTH = ("claim17", "claim18")
# In plot.svg: the side of a panel, and the margin inside it.
_PANEL, _INSET = 220, 27


class Section(NamedTuple):
    title: str
    results: Sequence[Result] = ()
    remarks: Sequence[str] = ()


def _run(evaluator: Evaluator, name: str, strategies: Sequence[str], *gates: str) -> list[Result]:
    packet = read_packet(data_folder("packets") / f"{name}.json")
    return evaluator.run(name, packet, [*strategies], [*gates] or ["off"])


def _totals(sections: Sequence[Section], *packets: str) -> dict[str, dict[str, Result]]:
    """These packets' results added up, by the strategy's label and the gate."""
    results = [result for section in sections for result in section.results if result.packet in packets]

    def total(strategy: str, gate: str) -> Result:
        rows = [row for r in results if (r.strategy, r.gate) == (strategy, gate) for row in r.rows]
        return Result("+".join(packets), strategy, gate, rows)

    return {label: {gate: total(strategy, gate) for gate in _GATES} for strategy, label in LABELS.items()}


def headline(evaluator: Evaluator) -> list[Section]:
    titles = STUDY["headline"]
    sections = [Section(title, _run(evaluator, name, [*LABELS], *_GATES)) for name, title in titles.items()]
    figures = {name: _totals(sections, name) for name in titles} | {"both": _totals(sections, *_BOTH)}
    remarks = [remark.format_map(figures) for remark in STUDY["remarks"]]
    return [*sections, Section("What this shows", remarks=remarks)]


def other_claims(evaluator: Evaluator) -> Iterator[Section]:
    for name, claim in STUDY["others"].items():
        yield Section(claim["title"], _run(evaluator, name, claim["strategies"]))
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


def plot(sections: Sequence[Section]) -> str:
    """Target found against action right, as SVG: plot.svg, with its ticks and each gate's markers."""
    by_strategy = list(_totals(sections, *_BOTH).values())
    total = by_strategy[0]["off"].total
    along = [round(_INSET + (_PANEL - 2 * _INSET) * count / total) for count in range(total + 1)]
    ticks = "\n".join(
        f'<path d="M{at} 0V{_PANEL}M0 {_PANEL - at}H{_PANEL}" stroke="#e3e7eb"/>'
        f'<text x="{at}" y="{_PANEL + 16}">{count}</text>'
        f'<text x="-7" y="{_PANEL - at + 4}" text-anchor="end">{count}</text>'
        for count, at in enumerate(along)
    )
    panels = {gate: "\n".join(_markers([each[gate] for each in by_strategy], along)) for gate in _GATES}
    frame = Template(Path(__file__).with_name("plot.svg").read_text(encoding="utf-8"))
    return frame.substitute(panels, ticks=ticks, total=total)


def _markers(results: Sequence[Result], along: Sequence[int]) -> Iterator[str]:
    at_point = defaultdict(list)
    for number, result in enumerate(results):
        at_point[along[result.target_selected], _PANEL - along[result.action_correct]].append(number)
    for (x, y), tied in at_point.items():
        # Tied strategies stand side by side about their point, so that none hides another.
        for place, number in enumerate(tied):
            yield f'<use href="#strategy{number}" x="{x + 14 * place - 7 * (len(tied) - 1)}" y="{y}"/>'
        unsafe = dict.fromkeys(results[number].false_certainty_errors for number in tied)
        caption, colour = f"{' / '.join(map(str, unsafe))} unsafe", "#b3261e" if any(unsafe) else "#59636e"
        yield f'<text x="{min(x, _PANEL - 29)}" y="{y + 22}" font-size="12" fill="{colour}">{caption}</text>'
