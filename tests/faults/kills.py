"""SIGKILL a writer in the middle of a call. The store must be as before that call, or as after it."""

import shutil
import time
from contextlib import suppress
from random import Random

from memstore import MemstoreError, Store, WrongKey
from tests.faults.children import PATIENCE, child
from tests.faults.report import Report
from tests.faults.workload import VERBS, Model, differences, perform, plan, traces

_EVERYDAY = ("add", "add", "add_many", "update", "update", "forget")


def run(folder, kills_per_verb, seed=0):
    """Only a kill that interrupts a call counts. Each writer opens the files as the last one left them."""
    report, chance = Report(), Random(seed)
    wanted = dict.fromkeys(VERBS, kills_per_verb)
    seconds = dict.fromkeys(VERBS, 0.01)
    live, model = folder / "live", None
    while due := [verb for verb, number in wanted.items() if number > 0]:
        target = chance.choice(due)
        if target == "create" or model is None or len(model.memories) > 500:
            shutil.rmtree(live, ignore_errors=True)
            live.mkdir()
            model = Model()
        steps = _script(target, model, chance)
        finished = _kill_during_last(steps, live, model, seconds, chance, report)
        report.count("calls acknowledged", finished)
        acknowledged = steps[finished - 1].after if finished else model
        interrupted = steps[finished:]
        report.count("kills during " + steps[-1].verb if interrupted else "kills that came after the call")
        wanted[steps[-1].verb] -= len(interrupted)
        model = _inspect(live, acknowledged, steps[-1], report)
        if len(report.problems) > 10:
            break
    return report


def _script(target, model, chance):
    if target == "create":
        return [plan(target, model, chance)]
    steps = []
    for verb in (*chance.choices(_EVERYDAY, k=chance.randint(0, 5)), target):
        steps.append(plan(verb, steps[-1].after if steps else model, chance))
    return steps


def _write(pipe, path, key, steps):
    store = None if steps[0].verb == "create" else Store(path, key=key)
    pipe.send("ready")
    for step in steps:
        started = time.perf_counter()
        store, complete = perform(step, store, path)
        pipe.send((complete, time.perf_counter() - started))
    time.sleep(PATIENCE)


def _kill_during_last(steps, live, model, seconds, chance, report):
    """How many steps were acknowledged. `seconds` learns how long each verb takes on this machine."""
    verb = steps[-1].verb
    with child(_write, live / "store.db", model.key, [step._replace(after=None) for step in steps]) as writer:
        acknowledgements = [writer.receive() for _ in steps][1:]
        time.sleep(chance.uniform(0, seconds[verb]))
        writer.kill()
        with suppress(EOFError):
            acknowledgements.append(writer.receive())
    # Reach a little further each time, so that the end of a call is hit too.
    seconds[verb] = (
        acknowledgements[-1][1] * 1.1 if len(acknowledgements) == len(steps) else seconds[verb] * 1.5
    )
    if not all(complete for complete, _ in acknowledgements):
        report.fail(verb, ["an erasure was left unfinished, though nothing else had the store open"])
    return len(acknowledgements)


def _inspect(live, acknowledged, last, report):
    """The model that the store turns out to match, or None. A copy is opened, so the wreck stays a wreck."""
    where = f"killed during {last.verb}"
    report.fail(where, traces(live, acknowledged))
    copy = live.with_name("copy")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(live, copy)
    problems = []
    for model in (acknowledged, last.after):
        try:
            with Store(copy / "store.db", key=model.key) as store:
                if problems := differences(store, model):
                    continue
                # While it is open: closing would tidy up by itself.
                unclean = store.verify().problems + traces(copy, model)
        except WrongKey:
            problems = problems or ["neither the old key nor the new one opens it"]
            continue
        except MemstoreError as error:
            problems = [repr(error)]
            break
        report.fail(where, unclean)
        if acknowledged is not last.after:
            report.count(f"interrupted calls found {'whole' if model is last.after else 'absent'}")
        return model
    report.fail(f"{where}, and neither as before nor as after", problems)
    return None
