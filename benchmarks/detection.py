"""False alarms, catches, leaks and speed of detection, beside three other tools.

    pip install . matplotlib agent-memory-guard presidio-analyzer detect-secrets
    python benchmarks/detection.py [--shared FOLDER] [--picture docs/detection.svg] [--baseline CHECKOUT]

Tools that are not installed are left out. Their telemetry and online look-ups are switched off.
"""

import argparse
import json
import logging
import random
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from itertools import cycle, pairwise, product
from pathlib import Path
from subprocess import PIPE

from memstore import Gate, Store
from memstore.detect.classifier import DOUBT, shipped_classifier
from memstore.detect.scanner import Scanner
from memstore.model.classes import MARKER, SENSITIVE_CLASSES

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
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
PLAIN = "The team met in the small room and talked about the spring release."
# For each line of texts that it is sent: the seconds that each takes, and the growth of its peak in MB.
TIMER = """
import json, re, sys, time
from memstore import Gate

def peak():
    with open("/proc/self/status") as status:
        return int(re.search("VmHWM:(.*)kB", status.read())[1]) / 1024

def cost(text):
    began = time.process_time()
    gate.check({"text": text})
    return time.process_time() - began

gate = Gate()
for line in sys.stdin:
    before = peak()
    print(json.dumps([list(map(cost, json.loads(line))), peak() - before]), flush=True)
"""
LENGTHS = (0, 100, 300, 1000, 2000, 10_000)
THRESHOLDS = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)

Row = dict
Sets = dict[str, list[Row]]
Flags = Callable[[str], bool]


def memstore_gate(rules: str | None = None) -> Flags:
    gate = Gate(rules)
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
        "memstore": memstore_gate,
        "cautious": lambda: memstore_gate("cautious"),
        "memory-guard": memory_guard,
        "Presidio": presidio,
        "detect-secrets": detect_secrets,
    }
    tools = {}
    for name, make in makers.items():
        try:
            tools[name] = make()
        except ImportError as error:
            print(f"left out {name}: {error}")
    return tools


def read(file: Path) -> list[Row]:
    return [json.loads(line) for line in file.read_text("utf-8").split("\n") if line]


def grouped(rows: list[Row], key: str, prefix: str = "") -> Sets:
    sets = defaultdict(list)
    for row in rows:
        sets[prefix + row[key]].append(row)
    return sets


def public_sets(shared: Path) -> tuple[Sets, Sets]:
    """The ordinary sets and the sensitive ones."""
    ordinary, sensitive = (
        grouped(read(shared / "field" / f"{name}.jsonl"), "set") for name in ("ordinary", "sensitive")
    )
    corpora = shared / "corpora"
    ordinary |= grouped(read(corpora / "ordinary_chat.jsonl"), "kind", "chat: ")
    ordinary["coding_agent_rules"] = read(corpora / "ordinary_technical.jsonl")
    pii = read(corpora / "pii.jsonl")
    sensitive["cards_ids_phones"] = [row for row in pii if NUMBERS_AND_EMAIL & set(row["entities"])]
    sensitive["street_addresses"] = [row for row in pii if "STREET_ADDRESS" in row["entities"]]
    sensitive |= {name: read(corpora / f"{name}.jsonl") for name in ("money_movement", "safety_critical")}
    return ordinary, sensitive


def share(rows: list[Row], flagged: set[str]) -> float:
    return sum(row["text"] in flagged for row in rows) / len(rows)


def mean_share(sets: Sets, flagged: set[str]) -> float:
    return statistics.mean(share(rows, flagged) for rows in sets.values())


def print_rates(title: str, sets: Sets, flagged: dict[str, set[str]], *, mean: bool = False) -> None:
    print(f"\n| {title} | rows | {' | '.join(flagged)} |\n|{' --- |' * (len(flagged) + 2)}")
    for name, rows in sets.items():
        shares = (f"{share(rows, each):.1%}" for each in flagged.values())
        print(f"| {name} | {len(rows):,} | {' | '.join(shares)} |")
    if mean:
        means = (f"**{mean_share(sets, each):.1%}**" for each in flagged.values())
        print(f"| **mean** | | {' | '.join(means)} |")


def by_length(sets: Sets) -> Sets:
    rows = [row for members in sets.values() for row in members]
    return {
        f"{low + 1:,} to {high:,}": [row for row in rows if low < len(row["text"]) <= high]
        for low, high in pairwise(LENGTHS)
    }


def print_leaks(sets: Sets) -> None:
    gate = Gate()
    print("\n| set | values | still readable |\n| --- | --- | --- |")
    for name, rows in sets.items():
        shown = [(gate.withhold(row["text"]), row["values"]) for row in rows if row.get("values")]
        if leaked := [value in text for text, values in shown for _, value in values]:
            print(f"| {name} | {len(leaked):,} | {statistics.mean(leaked):.1%} |")


def draw_curve(ordinary: Sets, sensitive: Sets, flagged: dict[str, set[str]], file: Path) -> None:
    """Catches against false alarms, as every class's threshold moves."""
    from matplotlib import pyplot, ticker

    scanner = Scanner(thresholds=dict.fromkeys(SENSITIVE_CLASSES, THRESHOLDS[0]))
    best = {
        row["text"]: max((finding.confidence for finding in scanner.scan(row["text"])), default=0)
        for rows in (*ordinary.values(), *sensitive.values())
        for row in rows
    }

    def point(texts: set[str]) -> tuple[float, float]:
        return mean_share(ordinary, texts), mean_share(sensitive, texts)

    curve = [point({text for text in best if best[text] >= threshold}) for threshold in THRESHOLDS]
    print("\n| threshold | ordinary flagged | sensitive caught |\n| --- | --- | --- |")
    for threshold, (alarms, caught) in zip(THRESHOLDS, curve, strict=True):
        print(f"| {threshold} | {alarms:.1%} | {caught:.1%} |")
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "memstore"}
    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    axes.plot(*zip(*curve, strict=True), ".-", color="#1f5fa8", label="memstore, thresholds from 0.9 to 0.1")
    for name, texts in flagged.items():
        ours = name in ("memstore", "cautious")
        axes.plot(*point(texts), "o" if ours else "s", color="#1f5fa8" if ours else "#777777", markersize=8)
        label = "default" if name == "memstore" else name
        axes.annotate(label, point(texts), xytext=(8, -13 if ours else 3), textcoords="offset points")
    axes.set(xlim=(0, None), ylim=(0, 1))
    axes.set_xlabel(f"Ordinary notes flagged (mean of {len(ordinary)} public sets)")
    axes.set_ylabel(f"Sensitive notes caught (mean of {len(sensitive)} public sets)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    axes.xaxis.set_major_locator(ticker.MultipleLocator(0.02))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(file, metadata={"Date": None})


def print_withholding(name: str, rows: list[Row]) -> None:
    """Write every row to a store that repairs, then ask for each flagged secret without using its words."""
    rng = random.Random(0)
    counts = dict.fromkeys(["secrets", "leaked", "whole", "all words", "three words"], 0)
    with (
        tempfile.TemporaryDirectory() as folder,
        Store(Path(folder, "m.db"), mode="repair") as store,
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
    print(f"| {name} | {' | '.join(map(str, counts.values()))} |")


def timer(tree: Path) -> Callable[[list[str]], list]:
    """Times `Gate.check` in a new process, which imports memstore from this folder."""
    child = subprocess.Popen([sys.executable, "-c", TIMER], cwd=tree, stdin=PIPE, stdout=PIPE, text=True)

    def times(texts: list[str]) -> list:
        print(json.dumps(texts), file=child.stdin, flush=True)
        return json.loads(child.stdout.readline())

    return times


def print_speed(notes: dict[str, list[str]], trees: list[Path]) -> None:
    """The trees take turns, so that a busy machine slows them alike."""
    timers = list(map(timer, trees))
    print(f"\n| processor time | {' | '.join(map(str, trees))} |\n|{' --- |' * (len(trees) + 1)}")
    for name, texts in (("the first note", [PLAIN]), ("the first doubt", doubtful_sentences(1))):
        costs = (times(texts) for times in timers)
        print(f"| {name} |", *(f"{taken * 1e3:.0f} ms, {megabytes:.0f} MB |" for [taken], megabytes in costs))
    for name, texts in notes.items():
        seconds: list[list[float]] = [[] for _ in trees]
        for start in range(0, len(texts), TURN):
            for each, times in zip(seconds, timers, strict=True):
                each += times(texts[start : start + TURN])[0]
        for average in (statistics.median, statistics.mean):
            print(
                f"| {name}, {average.__name__} |", *(f"{average(each) * 1e6:,.0f} µs |" for each in seconds)
            )


def doubtful_sentences(count: int) -> list[str]:
    """Different ones, which the first stage passes to the second however long the text is."""
    classifier = shipped_classifier()
    things = ("customer brochure", "staff rota", "client logos", "patient leaflets", "member list")
    words = product(("Send", "Upload", "Forward", "Copy"), things, ("outside printer", "vendor", "agency"))
    sentences = [f"{verb} the {thing} to the {place} before week 1" for verb, thing, place in words]
    low, high = DOUBT[0] + classifier.length_cost(1000), DOUBT[1]
    doubts = [each for each in sentences if low < max(*classifier.scores([each])) < high]
    return [f"{sentence}{index}." for index, sentence in zip(range(count), cycle(doubts))]


def speed_notes(ordinary: Sets, agents: list[Row]) -> dict[str, list[str]]:
    public = [row["text"] for rows in ordinary.values() for row in rows]
    random.Random(0).shuffle(public)
    largest = {
        "plain": [f"{PLAIN[:-1]} (note {n})." for n in range(20_000)],
        "doubtful": doubtful_sentences(30_000),
    }
    return {
        **({"public ordinary notes": public[:3000]} if public else {}),
        "agents' ordinary notes": [row["text"] for row in agents if row["label"] == "ordinary"],
        **{
            f"1 MiB of {kind} sentences": [" ".join(each)[: 2**20 - 100]] * 3
            for kind, each in largest.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder that has field/ and corpora/")
    parser.add_argument("--picture", type=Path, help="draw the curve of catches against false alarms here")
    parser.add_argument("--baseline", type=Path, help="a checkout of another version, to compare speed with")
    options = parser.parse_args()
    tools = available_tools()
    labelled = {
        name: read(ROOT / "benchmarks" / "data" / f"{name}.jsonl") for name in ("agent_notes", "holdout")
    }
    ordinary, sensitive = {}, {}
    if options.shared.is_dir():
        labelled["mixed"] = read(options.shared / "corpora" / "mixed.jsonl")
        ordinary, sensitive = public_sets(options.shared)
    rows = [row for sets in (labelled, ordinary, sensitive) for members in sets.values() for row in members]

    print_speed(speed_notes(ordinary, labelled["agent_notes"]), [ROOT, *filter(None, [options.baseline])])
    flagged = {name: set(filter(flags, {row["text"] for row in rows})) for name, flags in tools.items()}
    if ordinary:
        print_rates("ordinary", ordinary, flagged, mean=True)
        print_rates("ordinary, by characters", by_length(ordinary), flagged)
        print_rates("sensitive", sensitive, flagged, mean=True)
        print_leaks(sensitive)
        if options.picture:
            draw_curve(ordinary, sensitive, flagged, options.picture)
    for name, members in labelled.items():
        overall = {"sensitive": [row for row in members if row["label"] != "ordinary"]}
        print_rates(name, overall | grouped(members, "label"), flagged)
    print("\n| set | secrets | leaked | withheld whole | top 5: all other words | top 5: three |")
    print(f"|{' --- |' * 6}")
    for name, members in labelled.items():
        if any(row.get("secret") for row in members):
            print_withholding(name, members)


if __name__ == "__main__":
    main()
