"""What to do about a finding, which depends on where it is: a bullet has no place for `governs`."""

from pathlib import PurePath

from memstore.admission.decision import ID_COLLISION, VALUE_IN_NAME
from memstore.audit import report
from memstore.audit.entries import Passage, SourceRecord
from memstore.audit.report import Outcome

UNREADABLE = "It is not known to be clean: repair it, or leave it out with --exclude."
_BY_OUTCOME: dict[Outcome, str] = {
    "refused": "Change the memory so that it meets the rule.",
    "quarantined": "Review it with `memstore review`.",
    "lingering": "Purge the history or the queue, then VACUUM the database.",
}
_BY_RULE = {
    report.UNKNOWN_LABEL: "Correct the label, or say what it means with --map.",
    report.AMBIGUOUS_DATE: "Say which order the file uses: --date-order dmy, mdy or ymd.",
    ID_COLLISION: "Keep them apart with --namespace '{source}/{table|-}/{namespace}', or by owner. "
    "If it is a newer version of the same memory, use --replace.",
    VALUE_IN_NAME: "Leave ids out with --map id=, or hash the namespace: --namespace '{namespace:hash}'.",
}
# The formats whose records have a place for more fields.
_WITH_FIELDS = frozenset(
    {"json", "jsonl", "yaml", "csv", "sqlite", "memstore", "langgraph", "mem0", "chroma"}
)
_NOT_REDACTED = frozenset({"yaml", "yml", "csv", "tsv", "gz", "zip"})


def has_fields(entry: SourceRecord | Passage) -> bool:
    return isinstance(entry, SourceRecord) and entry.format in _WITH_FIELDS


def remedy(
    source: str,
    entry: SourceRecord | Passage,
    outcome: Outcome,
    rules: list[str],
    *,
    has_fix: bool,
    values: set[str],
) -> str:
    """`values` are the classes of the values that the entry holds."""
    in_plaintext = not (isinstance(entry, SourceRecord) and entry.format == "memstore")
    rotate = in_plaintext and "credential" in values
    steps = ["Rotate the credential."] if rotate else []
    by_rule = next((_BY_RULE[rule] for rule in rules if rule in _BY_RULE), None)
    if rotate or (values and in_plaintext and not by_rule):
        if _can_be_redacted(source, entry):
            steps.append("Remove the value, by hand or with `memstore redact PATH`.")
        elif outcome != "lingering":
            steps.append("Remove the value from the source.")
    if by_rule:
        steps.append(by_rule)
    elif outcome == "refused" and has_fix and has_fields(entry):
        add = "To keep the memory as it is, add" if steps else "Add"
        steps.append(f"{add} the fix to its fields, or import with --mode repair or --mode quarantine.")
    elif outcome == "refused" and has_fix:
        steps = steps or ["Take it out, or move it to memstore with --mode repair, which restricts its use."]
    elif outcome == "repaired":
        at_source = " Add it at the source too, if that store stays in use." * has_fields(entry)
        steps.append(f"An import adds the fix.{at_source}")
    elif outcome != "exposed":
        steps.append(_BY_OUTCOME[outcome])
    return " ".join(steps)


def _can_be_redacted(source: str, entry: SourceRecord | Passage) -> bool:
    """Whether it is in a Markdown, text, JSON or JSON Lines file that is not in an archive."""
    if entry.place.line is None or entry.place.table is not None or source == "<stdin>":
        return False
    kinds = {
        suffix.strip(".!:") for part in PurePath(source.lower()).parts for suffix in PurePath(part).suffixes
    }
    return _NOT_REDACTED.isdisjoint([*kinds, entry.format if isinstance(entry, SourceRecord) else ""])
