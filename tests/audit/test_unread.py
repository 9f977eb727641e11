"""An audit is clean only if whatever may be memory was read to its end."""

import bz2
import gzip
import lzma
import pickle
import struct
import zipfile
import zlib

import pytest

from memstore.sources.archives import zstd
from tests.audit.support import ORDINARY, SECRET, STORES, audit, jsonl, write
from tests.audit.test_sources import lines, tarred, zipped

HARMLESS = b"- Tea is at four.\n"
NOTES = HARMLESS + f"- {SECRET}\n".encode()
RECORDS = lines(*({"text": text} for text in ORDINARY)).encode()


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "package.json", "{}")
    write(tmp_path / "CLAUDE.md", HARMLESS)
    return tmp_path


def lying(method, size, checked, *, packed_too=False):
    """A zip of NOTES that declares `size` bytes, with the checksum of the first `checked`."""
    data = bytearray(zipped({"CLAUDE.md": NOTES}, method))
    for at in (14, data.index(b"PK\x01\x02") + 16):
        packed = size if packed_too else struct.unpack_from("<I", data, at + 4)[0]
        struct.pack_into("<3I", data, at, zlib.crc32(NOTES[:checked]), packed, size)
    return bytes(data)


UNREAD = {
    **{
        f"{method}-{size}-{checked}.zip": lying(method, size, checked)
        for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        for size in (0, len(HARMLESS))
        for checked in (size, size + 1, len(NOTES))
    },
    "both-sizes.zip": lying(zipfile.ZIP_STORED, len(HARMLESS), len(HARMLESS), packed_too=True),
    "cut.zip": zipped({"CLAUDE.md": NOTES})[:-10],
    "notes.zip": zipped({"memory.zip": zipped({"CLAUDE.md": NOTES})}),
    "backup.tar.gz": tarred(".claude/CLAUDE.md", NOTES.decode()),
    "memory.jsonl.bz2": bz2.compress(RECORDS),
    "chats.jsonl.xz": lzma.compress(RECORDS),
    "sessions.7z": b"7z\xbc\xaf\x27\x1c\0\x04",
    "notes.rar": b"Rar!\x1a\x07\0",
    "memory.jsonl.gz": gzip.compress(RECORDS)[:-6],
    "memory.jsonl.zst": zstd.compress(RECORDS)[:-6],
    "memories.jsonl.zst": zstd.compress(RECORDS) + b"more",
    "memory/twice.jsonl.zst": zstd.compress(gzip.compress(RECORDS)),
    "memory/bomb.jsonl.zst": zstd.compress((b" " * 1023 + b"\n") * (17 << 10)),
    "memory/state.pkl": pickle.dumps([SECRET]),
    "memory/notes.enc": bytes(range(256)),
    "memory.jsonl": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    ".claude/projects/-app/s.jsonl": b'{"type": "user", "parentUuid": null}\n{"type": "assistant", "mess',
    "data.json": b'[{"user_id": "ines", "text": "Tea"}, {"user_id": "ines", "te',
    ".beads/embeddeddolt/app/.dolt/noms/manifest": b"5:__DOLT__",
}


@pytest.mark.parametrize("name", UNREAD)
def test_what_was_not_read_to_its_end_is_named_and_fails(name, project):
    write(project / name, UNREAD[name])
    run = audit(project)
    (source,) = {finding["source"] for finding in run.findings if finding["outcome"] == "unreadable"}
    assert run.code == 2 and source.startswith(str(project / name.split("/")[0]))


@pytest.mark.parametrize("name", [name for name in UNREAD if "/" not in name and name[0].isalpha()])
def test_a_projects_broken_test_data_fails_nothing(name, project):
    write(project / "tests" / name, UNREAD[name])
    assert audit(project).code == 0


def test_a_projects_other_archives_fail_nothing(project):
    write(project / "fonts.zip", "version https://git-lfs.github.com/spec/v1\n")
    write(project / "fonts.7z", UNREAD["sessions.7z"])
    write(project / "fonts.tar.gz", tarred("LICENSE.txt", "Free"))
    assert audit(project).code == 0


def test_a_link_that_makes_memory_of_a_document_is_followed(project):
    (project / "AGENTS.md").symlink_to(write(project / "README.md", NOTES))
    (project / "GEMINI.md").symlink_to(project / "CLAUDE.md")
    assert audit(project).counts == {"scanned": 3, "admitted": 2, "refused": 1}


def test_a_database_that_is_cut_short_fails(project):
    path = STORES["langgraph"](project / "memory.db")
    assert audit(write(path, path.read_bytes()[: 4096 + 100]).parent).code == 2


def test_every_frame_of_zstandard_is_read(tmp_path):
    frames = zstd.compress(RECORDS) + zstd.compress(lines({"text": SECRET}).encode())
    assert audit(write(tmp_path / "a.jsonl.zst", frames)).places == [("refused", "line 4")]


def test_a_zip_that_was_written_to_a_pipe_is_whole(tmp_path):
    class Pipe(bytearray):
        def write(self, data):
            self.extend(data)
            return len(data)

        def flush(self):
            pass

    with zipfile.ZipFile(pipe := Pipe(b"x"), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, zip64 in (("a.md", False), ("b.md", True)):
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(HARMLESS)
    assert audit(write(tmp_path / "a.zip", pipe[1:])).counts == {"scanned": 2, "admitted": 2}


@pytest.mark.parametrize("name", ["AGENTS.md", "memories"])
def test_a_link_to_memory_elsewhere_fails_until_its_target_is_named(name, tmp_path):
    folder = jsonl(tmp_path / "in/a.jsonl", ORDINARY).parent
    target = write(tmp_path / "out/AGENTS.md", HARMLESS)
    (folder / name).symlink_to(target if name == target.name else target.parent)
    assert audit(folder).code == 2
    assert audit(folder, target.parent).code == 0
