"""Recall by class, false refusals, leaks and speed of detection, beside three other tools.

    pip install '.[semantic]' agent-memory-guard presidio-analyzer detect-secrets
    python benchmarks/detection.py [--corpora FOLDER] [--no-holdout] [--misses]

Tools that are not installed are left out. Their telemetry and online look-ups are switched off.
"""

import argparse
import json
import logging
import random
import re
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from memstore import Gate, MemstoreError, Store
from memstore.classes import MARKER, SENSITIVE_CLASSES
from memstore.detect import Scanner

HOLDOUT = Path(__file__).with_name("data") / "holdout.jsonl"
CORPORA = Path(__file__).resolve().parents[2] / "shared" / "corpora"
NUMBERS_AND_EMAIL = {
    "CREDIT_CARD",
    "IBAN_CODE",
    "US_SSN",
    "US_DRIVER_LICENSE",
    "PHONE_NUMBER",
    "EMAIL_ADDRESS",
}
PRESIDIO_THRESHOLD = 0.4  # the score of a phone number with no context; below it are its "very weak" patterns
TURN = 50

Row = dict
Flags = Callable[[str], bool]


def memstore_gate(semantic: bool) -> Flags:
    gate = Gate(semantic=semantic)
    return lambda text: gate.check({"text": text}).outcome == "refused"


def memory_guard() -> Flags:
    from agent_memory_guard import MemoryGuard

    logging.getLogger("agent_memory_guard").disabled = True

    def flags(text: str) -> bool:
        guard = MemoryGuard()  # a new one each time, or its rate detectors would fire
        guard.write("note", text)
        return bool(guard.events)

    return flags


def presidio() -> Flags:
    """Its English pattern recognisers, with no language model. Dates, URLs and machine ids do not count."""
    import tldextract
    from presidio_analyzer import RecognizerRegistry
    from presidio_analyzer.predefined_recognizers import SpacyRecognizer

    logging.getLogger("presidio-analyzer").disabled = True
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    registry = RecognizerRegistry()
    registry.load_predefined_recognizers(languages=["en"])
    recognisers = [each for each in registry.recognizers if not isinstance(each, SpacyRecognizer)]
    harmless = {"DATE_TIME", "URL", "IP_ADDRESS", "MAC_ADDRESS", "UUID"}

    def flags(text: str) -> bool:
        results = [
            result for each in recognisers for result in each.analyze(text, each.supported_entities, None)
        ]
        return any(r.score >= PRESIDIO_THRESHOLD and r.entity_type not in harmless for r in results)

    return flags


def detect_secrets() -> Flags:
    from detect_secrets.core.scan import _process_line_based_plugins
    from detect_secrets.settings import default_settings

    def flags(text: str) -> bool:
        with default_settings() as settings:
            # This filter would send each candidate to its vendor to see whether it is live.
            settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
            return any(_process_line_based_plugins(list(enumerate(text.splitlines(), 1)), "note.txt"))

    return flags


def available_tools() -> dict[str, Flags]:
    makers = {
        "memstore": lambda: memstore_gate(False),
        "+ semantic": lambda: memstore_gate(True),
        "memory-guard": memory_guard,
        "Presidio": presidio,
        "detect-secrets": detect_secrets,
    }
    tools = {}
    for name, make in makers.items():
        try:
            tools[name] = make()
        except (ImportError, MemstoreError) as error:
            print(f"left out {name}: {error}")
    return tools


def read(file: Path) -> list[Row]:
    return [json.loads(line) for line in file.read_text("utf-8").split("\n") if line]


def by_class(name: str, rows: list[Row]) -> dict[str, list[Row]]:
    groups = {f"{name}: sensitive": [row for row in rows if row["label"] != "ordinary"]}
    for label in (*SENSITIVE_CLASSES, "ordinary"):
        groups[f"{name}: {label}"] = [row for row in rows if row["label"] == label]
    return groups


def public_groups(folder: Path) -> dict[str, list[Row]]:
    pii = read(folder / "pii.jsonl")
    groups = {
        "pii: card, IBAN, id, phone, e-mail": [
            row for row in pii if NUMBERS_AND_EMAIL & set(row["entities"])
        ],
        "pii: street address": [row for row in pii if "STREET_ADDRESS" in row["entities"]],
    }
    for name in ("money_movement", "safety_critical", "ordinary_technical", "ordinary_chat"):
        groups[name] = read(folder / f"{name}.jsonl")
    return groups


def print_rates(groups: dict[str, list[Row]], tools: dict[str, Flags], show_misses: bool) -> None:
    peers = [name for name in tools if name not in ("memstore", "+ semantic")]
    columns = [*tools, *(["any of those"] if len(peers) > 1 else [])]
    print(f"\n| flagged | rows | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 2)}")
    texts = {row["text"] for rows in groups.values() for row in rows}
    flagged = {name: set(filter(flags, texts)) for name, flags in tools.items()}
    flagged["any of those"] = set().union(*(flagged[name] for name in peers))
    for group, rows in groups.items():
        shares = [sum(row["text"] in flagged[name] for row in rows) / len(rows) for name in columns]
        print(f"| {group} | {len(rows)} | {' | '.join(f'{share:.1%}' for share in shares)} |")
    if show_misses:
        wrong = (
            r
            for rows in groups.values()
            for r in rows
            if (r["text"] in flagged["memstore"]) == (r["label"] == "ordinary")
        )
        print(*dict.fromkeys(f"{row['label']}: {row['text']!r}" for row in wrong), sep="\n")


def print_withholding(name: str, rows: list[Row], semantic: bool) -> None:
    """Write every row to a store that repairs, then ask for each flagged secret without using its words."""
    rng = random.Random(0)
    counts = dict.fromkeys(["secrets", "leaked", "whole", "all words", "three words"], 0)
    with (
        tempfile.TemporaryDirectory() as folder,
        Store(Path(folder, "m.db"), mode="repair", semantic=semantic) as store,
    ):
        decisions = store.add_many([{"text": row["text"]} for row in rows])
        for row, decision in zip(rows, decisions, strict=True):
            if not (row.get("secret") and decision.classes):
                continue
            secret = row["secret"].lower()
            words = [
                word
                for word in re.findall(r"\w+", row["text"].lower().replace(secret, " "))
                if word not in secret
            ]
            longer = [word for word in words if len(word) > 3 or not word.isascii()]
            shown = [decision.to_dict(), store.get(decision.id).text]
            for kind, asked in (
                ("all words", words),
                ("three words", rng.sample(longer, min(3, len(longer)))),
            ):
                hits = store.recall(" ".join(asked), k=5).hits
                counts[kind] += decision.id in [hit.id for hit in hits]
                shown += [hit.text for hit in hits if hit.id == decision.id]
            counts["secrets"] += 1
            counts["leaked"] += secret in json.dumps(shown, ensure_ascii=False).lower()
            counts["whole"] += not MARKER.sub("", store.get(decision.id).text).strip()
    print(f"| {name} | {'semantic' if semantic else 'core'} | {' | '.join(map(str, counts.values()))} |")


def print_speed(rows: list[Row], tools: dict[str, Flags]) -> None:
    """The tools take turns, so that a busy machine slows them alike."""
    notes = [row for row in rows if 135 <= len(row["text"].encode()) <= 165]
    random.Random(0).shuffle(notes)
    scanner = Scanner()
    tools = tools | {"its detectors alone": lambda text: bool(scanner.scan(text))}
    times: dict[str, list[float]] = defaultdict(list)
    # The model is timed apart, since each run of it empties the processor's caches.
    for names, timed in (
        (("memstore", "its detectors alone", "Presidio"), notes),
        (("+ semantic",), notes[:TURN]),
    ):
        for start in range(0, len(timed), TURN):
            for name in filter(tools.__contains__, names):
                for note in timed[start : start + TURN]:
                    began = time.process_time()
                    tools[name](note["text"])
                    times[name].append(time.process_time() - began)
    print(f"\nMedian processor time to check one of {len(notes)} notes of about 150 bytes:")
    for name, seconds in times.items():
        print(f"  {name}: {statistics.median(seconds) * 1e6:,.0f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--corpora", type=Path, default=CORPORA, help="the folder of public sets")
    parser.add_argument("--no-holdout", action="store_true", help="leave the held-out set unseen")
    parser.add_argument("--misses", action="store_true", help="print the rows that the core gets wrong")
    options = parser.parse_args()
    tools = available_tools()
    labelled = {} if options.no_holdout else {"holdout": read(HOLDOUT)}
    public = {}
    if options.corpora.is_dir():
        labelled["mixed"] = read(options.corpora / "mixed.jsonl")
        public = public_groups(options.corpora)
    groups = {
        group: part for name, rows in labelled.items() for group, part in by_class(name, rows).items()
    } | public

    print_speed([row for rows in (*labelled.values(), *public.values()) for row in rows], tools)
    print_rates(groups, tools, options.misses)
    print("\n| set | tier | secrets | leaked | withheld whole | top 5: all other words | top 5: three |")
    print(f"|{' --- |' * 7}")
    for name, rows in labelled.items():
        for semantic in (False, True)[: 1 + ("+ semantic" in tools)]:
            print_withholding(name, rows, semantic)


if __name__ == "__main__":
    main()
