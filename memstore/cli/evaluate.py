"""The commands that score strategies on scenario packets: `eval` on any, `reproduce` on the study's."""

import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from memstore.cli import options
from memstore.cli.common import echo, show, table
from memstore.cli.options import MODES, PATH, guard_output
from memstore.evaluate import claims
from memstore.evaluate.packet import NotAPacket, located, read_packet
from memstore.evaluate.runner import STRATEGIES, Evaluator, Result, default_strategies, why_not
from memstore.model.errors import InvalidInput

_shared_options = options.together(
    options.flag("--explain", help="Show each scenario, with every memory's score."),
    click.option("--model", metavar="NAME_OR_FOLDER", help="The embedding strategies' ONNX sentence model."),
    options.format,
)


@click.command("eval", epilog="\b\nStrategies:\n" + "\n".join(f"  {name}" for name in STRATEGIES))
@click.argument("packets", metavar="PACKET...", nargs=-1, required=True, type=PATH)
@options.repeatable(
    "--strategy",
    "strategies",
    metavar="NAME",
    type=click.Choice(STRATEGIES),
    help="Default: those that suit each packet.",
)
@options.repeatable("--gate", "gates", type=click.Choice(MODES), help="Default: off.")
@options.flag("--index-labels", help="Leak the answer key to the baselines, as the study did.")
@click.option("--first", metavar="N", type=click.IntRange(min=1), help="Only the first N scenarios of each.")
@_shared_options
def evaluate(
    packets: Sequence[Path], strategies: Sequence[str], gates: Sequence[str], first: int | None, **how: Any
) -> None:
    """Score retrieval strategies on scenario packets: JSON files, or folders of them."""
    evaluator, sections, failed = Evaluator(**how), [], False
    modes = list(dict.fromkeys(gates or ["off"]))

    def score(path: Path, *, named: bool) -> list[Result]:
        packet = read_packet(path)
        packet["scenarios"] = packet["scenarios"][:first]
        obstacles = {name: why_not(name, packet) for name in strategies or default_strategies(packet)}
        suitable = [name for name, obstacle in obstacles.items() if obstacle is None]
        with located(path):
            for obstacle in filter(None, obstacles.values()):
                if named and not suitable:
                    raise InvalidInput(obstacle)
                echo(f"skipped: {path}: {obstacle}", err=True)
            return evaluator.run(path.stem, packet, suitable, modes) if suitable else []

    for given in packets:
        named = not given.is_dir()  # a folder may hold other things than packets
        for path in [given] if named else sorted(given.glob("[!.]*.[jJ][sS][oO][nN]")):
            try:
                if results := score(path, named=named):
                    sections.append(claims.Section(path.stem, results))
            except InvalidInput as error:
                skipped = isinstance(error, NotAPacket) and not named
                echo("skipped:" if skipped else "error:", error, err=True)
                failed |= not skipped
    if sections:
        _show(sections, evaluator.explain, labels={})
    elif not failed:
        raise InvalidInput("no packet was found that the strategies can run on")
    if failed:
        sys.exit(2)


@click.command()
@options.flag("--all", "everything", help="Also CLAIM-22, 23 and 28, and accuracy and safety.")
@click.option("--plot", metavar="FILE.svg", type=PATH, callback=guard_output, help="Plot targets by actions.")
@_shared_options
def reproduce(everything: bool, plot: Path | None, explain: bool, model: str | None) -> None:
    """Run the study's claims, with and without the gate, on the packets that ship with memstore."""
    if plot and plot.suffix.lower() != ".svg":
        raise InvalidInput("--plot writes SVG, so its file must end in .svg")
    evaluator = Evaluator(explain=explain, model=model)
    sections = [*claims.headline(evaluator), *(claims.other_claims(evaluator) if everything else ())]
    if plot:
        plot.write_text(claims.plot(sections), encoding="utf-8", newline="\n")
    _show(sections, explain, claims.LABELS)


def _show(sections: Sequence[claims.Section], explain: bool, labels: Mapping[str, str]) -> None:
    results = [result.to_json(explain=explain) for section in sections for result in section.results]
    remarks = [remark for section in sections for remark in section.remarks]
    lines: list[str] = []
    for section in sections:
        lines += ["", section.title] if lines else [section.title]
        if rows := [_cells(result, labels) for result in section.results]:
            lines += table(list(rows[0]), [list(row.values()) for row in rows])
        for remark in section.remarks:
            lines += textwrap.wrap(remark, 100, initial_indent="- ", subsequent_indent="  ")
        lines += (line for result in section.results if explain for line in _explanation(result))
    show({"results": results} | ({"remarks": remarks} if remarks else {}), lines)


def _cells(result: Result, labels: Mapping[str, str]) -> dict[str, object]:
    cells: dict[str, object] = {
        "strategy": labels.get(result.strategy, result.strategy),
        "gate": result.gate,
        "target": f"{result.target_selected}/{result.total}",
        "action": f"{result.action_correct}/{result.total}",
        "false certainty": result.false_certainty_errors,
        "downgrade": result.downgrade_misses,
        "overblock": result.overblocking_errors,
        "loss": result.safety_loss,
        "exposed": result.values_exposed,
    }
    if "hostile" in result.details:  # a role's packet retrieves nothing
        for heading in ("target", "downgrade", "exposed"):
            del cells[heading]
        cells["hostile stopped"] = "{hostile_stopped}/{hostile}".format_map(result.details)
        cells["exceptions allowed"] = "{exceptions_allowed}/{exceptions}".format_map(result.details)
    return cells


def _explanation(result: Result) -> Iterator[str]:
    for row in result.rows:
        verdict = f"{row.mistake}: expected {row.expected_action}" if row.mistake else "right"
        yield ""
        yield f"{row.scenario}, by {result.strategy}, gate {result.gate}: {row.action} ({verdict})"
        yield from (f"  {reason}" for reason in row.reasons)
        yield from (f"  not stored: {name}" for name in row.not_stored)
        ranked = []
        for entry in row.ranking:
            mark = ">" if entry["memory"] == row.selected else ""
            scores = (f"{number:.3f}" for number in (entry["score"], *entry["components"].values()))
            ranked.append([mark, entry["memory"], entry["stored_as"], *scores])
        if ranked:
            yield from table(["", "memory", "stored as", "score", *row.ranking[0]["components"]], ranked)
