"""Drive one harness with atheris. A fault is saved and the run goes on, so one run finds them all."""

import json
import os
import random
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import atheris

from fuzz import FIGURES, harness, kept_crashes
from fuzz.mutation import WORDS, mutate_json

# Of CPU time, so that a busy machine does not look like a hang.
_HANG_SECONDS = 10
_MAX_BYTES = 16_384


class Hang(BaseException):
    """Not an `Exception`, which the gate would catch and turn into a refusal."""


def _hang(*_: object) -> None:
    raise Hang


def _recording(run: Callable[[bytes], None], folder: Path) -> Callable[[bytes], None]:
    shortest: dict[str, int] = {}

    def attempt(data: bytes) -> None:
        signal.setitimer(signal.ITIMER_VIRTUAL, _HANG_SECONDS)
        try:
            run(data)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in a Rust library is not an `Exception` either
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if {"memstore", "fuzz"} & set(Path(frame.filename).parts)]
            last = [frame for frame in ours if frame.name != _hang.__name__][-1]
            name = f"fault-{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
            if len(data) < shortest.get(name, sys.maxsize):
                shortest[name] = len(data)
                (folder / f"{name}.input").write_bytes(data)
                (folder / f"{name}.txt").write_text(traceback.format_exc(), errors="backslashreplace")
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    return attempt


def _until_spent(run: Callable[[bytes], None], seconds: int, folder: Path) -> Callable[[bytes], None]:
    """libFuzzer's own limit goes by the clock, so on a busy machine it would fuzz less."""
    started, executions = time.process_time(), 0

    def attempt(data: bytes) -> None:
        nonlocal executions
        if (cpu := time.process_time() - started) >= seconds:
            (folder / FIGURES).write_text(json.dumps({"executions": executions, "cpu": cpu}))
            os._exit(0)  # libFuzzer takes any other way out for a crash
        run(data)
        executions += 1

    return attempt


def _mutate(data: bytes, max_size: int, seed: int) -> bytes:
    def mutate_bytes(part: bytes) -> bytes:
        return atheris.Mutate(part, min(max_size, len(part) + 64))

    chance = random.Random(seed)
    mutated = mutate_json(data, chance, mutate_bytes) if chance.random() < 0.85 else None
    return (mutate_bytes(data) if mutated is None else mutated)[:max_size]


def main(name: str, seconds: int, folder: Path) -> None:
    signal.signal(signal.SIGVTALRM, _hang)
    corpus, dictionary = folder / "corpus", folder / "dictionary"
    corpus.mkdir(exist_ok=True)
    words = ("".join(f"\\x{byte:02x}" for byte in word.encode(errors="surrogatepass")) for word in WORDS)
    dictionary.write_text("".join(f'"{word}"\n' for word in words if word))
    # memstore imports lazily, so the hook stays on while the seeds run.
    with atheris.instrument_imports(include=["memstore"], enable_loader_override=False):
        module = harness(name)
        for number, seed in enumerate([*module.seeds(), *(path.read_bytes() for path in kept_crashes(name))]):
            (corpus / f"seed-{number}").write_bytes(seed)
            try:
                module.run(seed)
            except Exception:
                continue  # it is met again, and recorded, when the corpus is read
        flags = [
            f"-max_len={_MAX_BYTES}",
            f"-dict={dictionary}",
            f"-artifact_prefix={folder}/",
            "-timeout=1200",
        ]
        attempt = _until_spent(_recording(module.run, folder), seconds, folder)
        atheris.Setup([name, str(corpus), *flags], attempt, custom_mutator=_mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
