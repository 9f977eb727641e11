"""What each ground of recall's action adds, on scenario packets.

    python benchmarks/actions.py [--semantic] SET...

A SET is a packet, a folder of them, or several joined by commas.
"""

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from memstore.cli.common import echo_lines, table
from memstore.evaluate.packet import read_packet
from memstore.evaluate.runner import Evaluator, Mistake, Result, Row
from memstore.model.actions import Action, strictest

# How each kind of reason begins, after its action.
GROUNDS = {
    "best hit": "the best hit",
    "policy": "the policy",
    "contender": "a contender",
    "operation": "the query",
}
STEPS = (
    ("best hit and policies, no gate", "off", ("best hit", "policy")),
    ("with the gate", "repair", ("best hit", "policy")),
    ("and contenders", "repair", ("best hit", "policy", "contender")),
    ("and requested operations", "repair", tuple(GROUNDS)),
)


def grounds(row: Row) -> list[tuple[Action, str]]:
    """Each of recall's reasons, as its action and its kind."""
    return [
        (Action(action), next(kind for kind, start in GROUNDS.items() if why.startswith(start)))
        for action, why in (reason.split(": ", 1) for reason in row.reasons)
    ]


def judged_on(row: Row, kinds: Collection[str]) -> Row:
    """The row as it would be if recall had only these kinds of ground."""
    actions = [action for action, kind in grounds(row) if kind in kinds]
    return replace(row, action=strictest([Action.ARCHIVE_ONLY, *actions]))


def main(sets: Sequence[str], *, semantic: bool) -> None:
    evaluator, lines = Evaluator(semantic=semantic), []
    for names in sets:
        paths = [Path(name) for name in names.split(",")]
        files = [
            file for path in paths for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])
        ]
        results = [
            r for f in files for r in evaluator.run(f.stem, read_packet(f), ["recall"], ["off", "repair"])
        ]
        for step, gate, kinds in STEPS:
            rows = [judged_on(row, kinds) for result in results if result.gate == gate for row in result.rows]
            total = Result(names, "recall", gate, rows)
            lines.append(
                [paths[0].stem, step, f"{total.action_correct}/{total.total}", *map(total.count, Mistake)]
            )
    echo_lines(table(["set", "grounds", "right", *Mistake], lines))


if __name__ == "__main__":
    if not (named := [name for name in sys.argv[1:] if name != "--semantic"]):
        sys.exit(__doc__)
    main(named, semantic="--semantic" in sys.argv)
