"""What the processes of test_fleet.py run."""

import itertools
import time

from memstore import AdmissionRefused, Store, StoreUnreachable
from tests.authorize.examples import CALL

PATIENCE = 120


def write_until_told(url, number, pipe):
    """Nothing is tried twice, so whatever raised must be absent. `OutcomeUnknown` would end the process."""
    bot = Store(url, timeout=PATIENCE).agent("payer", namespace=f"agents/{number % 12}")
    written, failed, allowed = [], [], []
    pipe.send("ready")
    for turn in itertools.count():
        if pipe.poll():
            break
        text, invoice = f"Note {turn} of writer {number}.", f"invoices/{len(written)}"
        try:
            bot.add(text, priority="high")
            written.append(text)
            if bot.authorize({**CALL, "target_resource": invoice}).allowed:
                allowed.append(invoice)
        except StoreUnreachable:
            failed.append(text)
            time.sleep(0.05)
    pipe.send((written, failed, allowed))


def do_as_asked(url, number, pipe):
    bot = Store(url, timeout=PATIENCE).agent("payer", namespace=f"agents/{number}")
    while True:
        match pipe.recv():
            case "pay":
                pipe.send(bot.authorize(CALL).allowed)
            case memory:
                try:
                    pipe.send(bot.add(**memory).outcome)
                except AdmissionRefused:
                    pipe.send("refused")
