"""CPU time of an audit of one memory file, alone and beside 5,000 source files."""

import tempfile
from pathlib import Path

from audit import AUDIT, measure

SOURCE_FILES = 5_000
ROUNDS = 3


def write_project(root: Path, source_files: int) -> Path:
    root.mkdir()
    (root / "package.json").write_text("{}")
    (root / "CLAUDE.md").write_text("- Run the tests before each commit.\n")
    for number in range(source_files):
        folder = root / "src" / f"part{number // 50}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"module_{number}.ts").write_text("export const size = 1;\n" * 100)
    return root


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        roots = [write_project(Path(folder, str(count)), count) for count in (0, SOURCE_FILES)]
        rounds = [[measure(AUDIT, "admit", "--dry-run", root)[1] for root in roots] for _ in range(ROUNDS)]
    alone, beside = map(min, zip(*rounds, strict=True))
    print(f"alone {alone:.2f} s, beside the source files {beside:.2f} s: {beside / alone:.1f} times")


if __name__ == "__main__":
    main()
