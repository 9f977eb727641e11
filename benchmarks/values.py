"""How the time of a guarded call grows with the size of the value that the tool is given and echoes,
and with the size of a result that is dense with five kinds of escape.

    python benchmarks/values.py

Exits 1 if ten times the size takes more than twenty times as long.
"""

import base64
import json
import random
import sys
import textwrap
import time
from collections.abc import Callable
from functools import partial

from memstore import Store
from memstore.values.scrubber import Scrubber

SIZES, REPEATS, WORST_RATIO = (40_000, 400_000), 3, 20
ARMOUR = "-----{} PRIVATE KEY-----"
CALL = {"action_type": "upload", "target_resource": "keys", "recipient": "vault", "scope": "it"}
ECHOES: dict[str, Callable[[str], str]] = {
    "nothing": lambda value: "done",
    "as it is": lambda value: f"sent {value}",
    "hex": lambda value: value.encode().hex(),
    "base64 of JSON": lambda value: base64.b64encode(json.dumps({"key": value}).encode()).decode(),
}


def seconds(size: int, echo: Callable[[str], str]) -> float:
    """Of CPU, at best. The value is a key in lines of base64, each of which is also sought alone."""
    digits = base64.b64encode(random.Random(size).randbytes(size * 3 // 4)).decode()
    value = "\n".join([ARMOUR.format("BEGIN"), *textwrap.wrap(digits, 64), ARMOUR.format("END")])
    with Store(":memory:", mode="repair") as store:
        agent = store.agent("bot")
        agent.add(value, id="key")
        use = {**CALL, "action_type": "use", "target_resource": "memory/agents/bot/key", "scope": "use"}
        for terms in (CALL, use):
            store.grant(agent_id="bot", expires_at=None, **terms)
        upload = agent.guard(**CALL, values=["value"])(echo)
        ref, times = agent.get("key").values[0].ref, []
        if len(store.resolve(ref)) < size:
            raise SystemExit("the ref stands for only a part of the value")
        for _ in range(REPEATS):
            started = time.process_time()
            result = upload(ref)
            times.append(time.process_time() - started)
        if len(result) > 100:
            raise SystemExit("the value was not taken out of the result")
        return min(times)


def seconds_for_escapes(size: int) -> float:
    row = """{{"url": "/a%20{0}", "b": "&amp; {0}", "mail": "caf=C3=A9 {0}", "sql": "it''s \\"{0}\\""}}\n"""
    text = "".join(map(row.format, range(size // len(row))))[:size] + " plum7%26Kettle"
    started = time.process_time()
    if not Scrubber({"REF": "plum7&Kettle"}).scrub(text).endswith("REF"):
        raise SystemExit("the value was not taken out of the result")
    return time.process_time() - started


def main() -> int:
    print(f"{'the tool echoes':16}", *(f"{size // 1000:>7} KB" for size in SIZES), "  ratio")
    worst = 0.0
    cases = {name: partial(seconds, echo=echo) for name, echo in ECHOES.items()}
    for name, timed in {**cases, "many escapes": seconds_for_escapes}.items():
        small, large = map(timed, SIZES)
        worst = max(worst, large / small)
        print(f"{name:16} {small * 1000:7.0f} ms {large * 1000:7.0f} ms {large / small:7.1f}")
    return int(worst > WORST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
