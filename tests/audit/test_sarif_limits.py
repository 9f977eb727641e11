"""SARIF that GitHub's code scanning takes whole."""

import gzip
import io
import json
import random
from contextlib import closing

from memstore.audit.report import Findings, Report, ReportRow, Spot, Summary
from memstore.audit.reports import as_sarif
from tests.audit.support import SECRET, jsonl, memstore

EMPTY = {name: [] for name in ("sources", "skipped", "notes", "findings")}
SUMMARY = Summary(**dict.fromkeys(Summary.model_fields, 0))
REPORT = Report(summary=SUMMARY, dry_run=True, mode="enforce", duplicates=0, baselined=0, **EMPTY)


def row(line, **fields):
    fields = {"sensitivity": "pii", "detector": "email", "severity": "low", "source": "a.md"} | fields
    return ReportRow(location="", line=line, outcome="refused", rules=["r"], message="", remedy="", **fields)


def sarif(rows):
    with closing(Findings()) as findings:
        for one in rows:
            findings.add(one)
        as_sarif.write(REPORT, findings, out := io.StringIO())
    return out.getvalue(), json.loads(out.getvalue())["runs"][0]


def notice(run):
    return run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]


def test_of_25010_findings_the_worst_are_kept_and_the_rest_are_counted(capsys):
    worst = {"sensitivity": "credential", "detector": "private-key", "severity": "critical"}
    _, run = sarif(row(line, **worst) if line > 25_000 else row(line) for line in range(1, 25_011))
    assert [result["level"] for result in run["results"]] == ["error"] * 10 + ["note"] * 4990
    assert run["properties"]["leftOut"] == 20_010
    assert "20,010 least severe of 25,010" in notice(run) and notice(run) in capsys.readouterr().err


def test_long_names_do_not_take_it_past_ten_megabytes():
    chance = random.Random(0)

    def spots():
        return [Spot(location=chance.randbytes(250).hex()) for _ in range(99)]

    text, run = sarif(row(1, table="notes", also=spots()) for _ in range(420))
    assert 5_000_000 < len(gzip.compress(text.encode(), 6)) * 4 / 3 < 10_000_000
    assert f"The {420 - len(run['results'])} least" in notice(run)


def test_a_result_has_at_most_a_hundred_locations_and_says_so(tmp_path):
    result = memstore("admit", "--dry-run", jsonl(tmp_path / "a.jsonl", [SECRET] * 101), "--format", "sarif")
    [run] = json.loads(result.stdout)["runs"]
    [found] = run["results"]
    assert len(found["locations"] + found["relatedLocations"]) == 100
    assert "101 times" in found["message"]["text"] and "first 100 places" in found["message"]["text"]
    assert (run["properties"]["leftOut"], result.stderr) == (0, "")
