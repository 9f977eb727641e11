"""A large audit in several processes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from memstore.audit import auditor, workers
from tests.audit.support import PERSONAL, SECRET, audit, jsonl, mem0_history, memstore, token, write

needs_proc = pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="needs Linux")


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


@pytest.fixture
def handed_out(monkeypatch):
    """The futures of the tasks that workers got. Batches are small, and workers are waited for."""
    futures, offer = [], workers._Pool.offer

    def wait_and_offer(self, task):
        self._started.result(120)
        future = offer(self, task)
        futures.extend(filter(None, [future]))
        return future

    monkeypatch.setattr(auditor, "_BATCH_CHARS", 5000)
    monkeypatch.setattr(workers._Pool, "offer", wait_and_offer)
    return futures


def test_the_report_is_the_same_in_one_process_and_in_two(handed_out, tmp_path, monkeypatch):
    # The folder that is audited supplies no module to a worker.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    write(tmp_path / "pickle.py", "raise SystemExit")
    write(tmp_path / "multiprocessing.py", "raise SystemExit")
    texts = [f"Use {token(n % 14)}" if n % 7 == 0 else f"Room {n} is code red" for n in range(80)]
    jsonl(tmp_path / "a.jsonl", [*texts, {"text": 1}, {"text": PERSONAL, "status": "open"}])
    for number in range(20):
        write(tmp_path / f"memory/{number}.md", f"# Notes\n\n- Tea\n- {SECRET}{number}\n")
    mem0_history(tmp_path / "z.db")
    options = ["admit", "--dry-run", ".", "--format=json", "--excerpts", "--mode=repair", "--rules=strict"]

    alone = memstore(*options, "--jobs=1")
    assert not handed_out
    spread = memstore(*options, "--jobs=2")
    assert (spread.exit_code, spread.stdout) == (alone.exit_code, alone.stdout)
    assert len(json.loads(alone.stdout)["findings"]) > 20
    assert len(handed_out) >= 3 and not any(future.exception() for future in handed_out)


def test_a_small_audit_starts_no_process(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_Pool", None)
    assert audit(jsonl(tmp_path / "a", ["Tea"] * 1000), "--jobs=8").counts["scanned"] == 1000


def die_in_a_worker(task):
    parent, number = task
    if os.getpid() != parent:
        os.kill(os.getpid(), signal.SIGKILL)
    return number


def test_what_a_dying_worker_drops_is_done_again(handed_out):
    tasks = [(os.getpid(), number) for number in range(20)]
    results = list(workers.in_order(die_in_a_worker, tasks, 2))
    assert results == [(task, task[1]) for task in tasks]
    assert handed_out[0].exception()


def test_a_task_that_fails_fails_as_in_one_process(handed_out):
    with pytest.raises(ValueError, match="five"):
        list(workers.in_order(int, ["1", "2", "3", "4", "five", "6"], 2))
    assert handed_out[0].exception()


def test_only_so_many_batches_are_read_ahead(handed_out):
    taken = []
    batches = (taken.append(number) or number for number in range(200))
    for number, result in workers.in_order(abs, batches, 2):
        assert result == number and len(taken) - number <= 13
    assert handed_out


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@needs_proc
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_audit_or_runs_the_callers_script(stop, tmp_path):
    script = write(
        tmp_path / "unguarded.py",
        "import multiprocessing, signal\nfrom memstore.cli import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "multiprocessing.set_start_method('spawn')\nopen('runs', 'a').write('once')\nmain()\n",
    )
    command = [sys.executable, script, "admit", "--dry-run", "-", "--jobs=2", "--output=report"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        for _ in range(60):
            if len(children.read_text().split()) > 1:  # a worker, and the tracker of its semaphores
                break
            process.stdin.write(b'{"text": "Likes tea."}\n' * 500)
            process.stdin.flush()
        until(lambda: len(children.read_text().split()) > 1)
        started = children.read_text().split()
        os.killpg(process.pid, stop)
        errors = process.communicate()[1]
    until(lambda: not any(map(is_running, started)))
    assert (tmp_path / "runs").read_text() == "once"
    if stop == signal.SIGINT:
        assert (process.returncode, errors.count(b"\n"), b"interrupted" in errors) == (2, 1, True)
        assert not list(tmp_path.glob("*report*"))
