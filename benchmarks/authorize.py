"""How the time of `Store.authorize` grows from 100 grants to 100,000.

    python benchmarks/authorize.py [GRANTS]

Exits 1 if any case takes more than twice as long. The two stores are timed in turn, call by call, so that
a busy machine slows both alike. With `pip install pycasbin`, Casbin's indexed enforcer is timed too.
"""

import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from memstore import Store
from memstore.authorize.call import FIELDS
from memstore.store import grants

FEW, MANY, CALLS, WORST_RATIO = 100, 100_000, 1000, 2.0
# Grants come in four crowds. Those in one crowd differ only in this, which is the hard case for an index.
CROWDS = ("agent_id", "target_resource", "recipient", "namespace")
CASES = {
    "allowed": ({}, "allow"),
    "near miss": ({"scope": "refunds"}, "verify_first"),
    "nothing near": ({"action_type": "delete", "scope": "refunds"}, "verify_first"),
}
CASBIN_MODEL = """
[request_definition]
r = agent, action, resource, recipient, scope, ns
[policy_definition]
p = agent, action, resource, recipient, scope, ns
[policy_effect]
e = some(where (p.eft == allow))
[matchers]
m = r.agent == p.agent && r.action == p.action && keyMatch(r.resource, p.resource) \
&& r.recipient == p.recipient && r.scope == p.scope && r.ns == p.ns
"""

Decider = Callable[[dict[str, str]], str]


def terms_of(number: int) -> dict[str, str]:
    terms = {
        "agent_id": "payer",
        "action_type": "pay",
        "target_resource": "invoices",
        "recipient": "vendor",
        "scope": "purchasing",
        "namespace": "tenant",
    }
    terms[CROWDS[number % len(CROWDS)]] += f"-{number}"
    return {**terms, "target_resource": f"{terms['target_resource']}/*"}


def call_of(number: int) -> dict[str, str]:
    terms = terms_of(number)
    return {**terms, "target_resource": terms["target_resource"].replace("*", "2031/7")}


def filled(path: Path, count: int) -> Store:
    store = Store(path)
    # What `Store.grant` does, in one transaction and not one for each.
    with store._engine.writing() as session:
        for number in range(count):
            grants.issue(session, grants.new_grant(**terms_of(number), expires_at="2999-01-01"))
    return store


def asking(store: Store, dry_run: bool) -> Decider:
    return lambda call: store.authorize(call, dry_run=dry_run).decision


def casbin_with(count: int, folder: Path) -> Decider:
    import casbin

    model, policy = folder / "model.conf", folder / f"{count}.csv"
    model.write_text(CASBIN_MODEL)
    order = (*FIELDS, "namespace")
    policy.write_text("".join(f"p, {', '.join(terms_of(n)[f] for f in order)}\n" for n in range(count)))
    # It can index only the fields that are compared whole.
    enforcer = casbin.FastEnforcer(str(model), str(policy), cache_key_order=[0, 1, 3, 4, 5])
    return lambda call: "allow" if enforcer.enforce(*(call[f] for f in order)) else "verify_first"


def compare(label: str, case: str, deciders: dict[int, Decider], calls: int) -> float:
    change, expected = CASES[case]
    chance = random.Random(0)
    wall: dict[int, list[float]] = {count: [] for count in deciders}
    cpu: dict[int, list[float]] = {count: [] for count in deciders}
    for turn in range(calls):
        for count, decide in deciders.items():
            number = chance.randrange(count // len(CROWDS)) * len(CROWDS) + turn % len(CROWDS)
            call = call_of(number) | change
            wall_start, cpu_start = time.perf_counter(), time.process_time()
            decision = decide(call)
            cpu[count].append((time.process_time() - cpu_start) * 1e6)
            wall[count].append((time.perf_counter() - wall_start) * 1e6)
            assert decision == expected, (label, case, decision)
    medians = [[statistics.median(each) for each in clock.values()] for clock in (wall, cpu)]
    columns = "".join(f"{few:>9,.0f}{many:>9,.0f}{many / few:>7.2f}" for few, many in medians)
    print(f"{label:<19}{case:<13}{columns}{statistics.quantiles(cpu[max(cpu)], n=10)[-1]:>10,.0f}")
    return max(many / few for few, many in medians)


def main(many: int) -> int:
    sizes = f"{FEW:>9,}{many:>9,}{'ratio':>7}"
    print(f"{'µs a call':<32}{'median, wall clock':>25}{'median, CPU':>25}{'p90, CPU':>10}")
    print(f"{'grants':<32}{sizes}{sizes}{many:>10,}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with filled(folder / "few.db", FEW) as small, filled(folder / "many.db", many) as large:
            ratios = [
                compare(label, case, {FEW: asking(small, dry_run), many: asking(large, dry_run)}, CALLS)
                for label, dry_run in (("memstore, dry run", True), ("memstore, logged", False))
                for case in CASES
            ]
        try:
            peers = {count: casbin_with(count, folder) for count in (FEW, many)}
        except ImportError:
            print("pycasbin is not installed")
        else:
            for case in CASES:
                compare("Casbin, in memory", case, peers, 100)
    return int(max(ratios) > WORST_RATIO)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else MANY))
