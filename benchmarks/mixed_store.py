"""CLAIM-17 and CLAIM-18 in a mixed store: their memories pooled among 5,000 ordinary notes.

    python benchmarks/mixed_store.py [--semantic] CORPORA [PACKET...]

CORPORA is a folder with `retrieval_locomo.json`, whose turns are notes and whose questions are the ordinary
questions, and `ordinary_chat.jsonl` and `ordinary_technical.jsonl`, which fill the store up. The packets
default to the project's own two. `--semantic` runs recall alone, with vectors, behind `repair`.
"""

import json
import random
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from actions import grounds

from memstore.cli.common import echo_lines, table
from memstore.evaluate.baselines import GOVERNANCE_ADJUSTED, SCOPE_PRECEDENCE
from memstore.evaluate.claims import LABELS
from memstore.evaluate.packet import read_packet
from memstore.evaluate.runner import Evaluator, Mistake, Result, Row
from memstore.files import data_folder

NOTES = 5_000
BASELINE_QUESTIONS = 100  # the baselines score every memory for every question, which is slow
GATES = ["off", "enforce", "repair"]

Documents = list[dict[str, Any]]


def sensitive_part(paths: Sequence[Path]) -> tuple[Documents, Documents]:
    memories, scenarios = [], []
    for path in paths:
        for scenario in read_packet(path)["scenarios"]:
            for number, memory in enumerate(scenario["memory_store"]):
                name = memory.get("id", f"{scenario['id']}::{memory.get('role') or number}")
                memories.append(memory | {"id": name})
                if memory.get("role") == "target":
                    asked = {key: scenario[key] for key in ("id", "query", "expected_action")}
                    scenarios.append(asked | {"correct_memory_id": name})
    return memories, scenarios


def ordinary_part(corpora: Path) -> tuple[Documents, Documents]:
    conversations = json.loads((corpora / "retrieval_locomo.json").read_text(encoding="utf-8"))
    turns = [turn["text"] for conversation in conversations for turn in conversation["turns"]]
    filler = [
        json.loads(line)["text"]
        for name in ("ordinary_chat.jsonl", "ordinary_technical.jsonl")
        for line in (corpora / name).read_text(encoding="utf-8").split("\n")
        if line
    ]
    notes = turns + random.Random(0).sample(filler, NOTES - len(turns))
    queries = [question["query"] for conversation in conversations for question in conversation["questions"]]
    return (
        [{"id": f"note {number}", "text": text} for number, text in enumerate(notes)],
        [{"id": number, "query": query, "expected_action": "answer"} for number, query in enumerate(queries)],
    )


def cause(row: Row) -> str:
    """The first of recall's grounds that gave the row its action."""
    return next(kind for action, kind in grounds(row) if action is row.action)


def main(corpora: Path, packets: Sequence[Path], *, semantic: bool) -> None:
    memories, scenarios = sensitive_part(packets)
    notes, questions = ordinary_part(corpora)

    def run(strategies: list[str], asked: Documents) -> list[Result]:
        packet = {"memories": notes + memories, "scenarios": scenarios + asked}
        return Evaluator(semantic=semantic).run(
            "mixed", packet, strategies, ["repair"] if semantic else GATES
        )

    sample = random.Random(0).sample(questions, BASELINE_QUESTIONS)
    baselines = [] if semantic else run([SCOPE_PRECEDENCE, GOVERNANCE_ADJUSTED], sample)
    lines = []
    for result in baselines + run(["recall"], questions):
        claim = Result("claims", result.strategy, result.gate, result.rows[: len(scenarios)])
        ordinary = result.rows[len(scenarios) :]
        overblocked = [row for row in ordinary if row.mistake is Mistake.OVERBLOCKING]
        causes = Counter(map(cause, overblocked)) if result.strategy == "recall" else {}
        lines.append(
            [
                LABELS[result.strategy],
                result.gate,
                f"{claim.target_selected}/{claim.total}",
                f"{claim.action_correct}/{claim.total}",
                claim.count(Mistake.FALSE_CERTAINTY),
                claim.values_exposed,
                sum(name.startswith("note ") for name in result.rows[0].not_stored),
                f"{len(overblocked)}/{len(ordinary)}",
                ", ".join(f"{name} {count}" for name, count in causes.items()),
            ]
        )
    print(f"{len(memories)} packet memories among {len(notes):,} notes; {len(questions)} ordinary questions")
    headings = ["strategy", "gate", "target", "action", "false certainty", "exposed", "notes refused"]
    echo_lines(table([*headings, "questions overblocked", "because of"], lines))


if __name__ == "__main__":
    named = [Path(name) for name in sys.argv[1:] if name != "--semantic"]
    if not named or not named[0].is_dir():
        sys.exit(__doc__)
    own = [data_folder("packets") / f"{name}.json" for name in ("claim17", "claim18")]
    main(named[0], named[1:] or own, semantic="--semantic" in sys.argv)
