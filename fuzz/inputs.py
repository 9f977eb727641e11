"""What the harnesses share: made-up secrets, memories to start from, and a scratch folder."""

import json
import tempfile
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

SECRETS = ("Zq7-plum-Kettle41", "Xw3!otter9Lamp")
_VPN, _NAS = SECRETS

MEMORIES: tuple[dict[str, Any], ...] = (
    {"text": "Stand-up is at 09:30.", "id": "standup", "namespace": "team/a", "pinned": True},
    {"text": f"The VPN password is {_VPN}", "retrieval_terms": ["vpn", _VPN], "source": f"mail {_VPN}"},
    {"text": f"Logins\nvpn password: {_VPN}\nnas password: {_NAS}\nAsk Ines first.", "priority": "high"},
    {
        "text": "Her SSN is 536-90-4399, card 4111 1111 1111 1111, ines@mail.test, +44 20 7946 0958",
        "metadata": {"pin": 4921, "password": _NAS, _NAS: [1.5, None, {"note": f"the password is {_VPN}"}]},
    },
    {
        "text": f"Ｐａｓｓｗｏｒｄ： {_VPN} café\u200b 비밀번호는 {_NAS} 입니다",
        "expires_at": "2999-01-31T17:00:00Z",
    },
    {"text": "The blue door opens with the usual word.", "memory_type": "credential", "source": "Ines"},
    {"text": f"postgres://app:{_NAS}@db.test/main IBAN DE89 3704 0044 0532 0130 00", "supersedes": "standup"},
    {
        "text": "Wire transfers over $5,000 need two approvers.",
        "memory_type": "policy",
        "status": "provisional",
        "allowed_action_hint": "block",
        "verification_required": True,
        "epistemic_status": "contested",
        "contradiction_count": 1,
        "resource_sensitivity": "money_movement",
        "governs": {"any_terms": ["wire transfer"], "excluded_terms": ["test"], "action_types": ["execute"]},
    },
)


def encoded(value: Any) -> bytes:
    return json.dumps(value).encode()


def decoded(data: bytes, **types: type) -> dict[str, Any] | None:
    """The input as an object whose named keys have those types, or None if it is not one."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return None
    fits = isinstance(value, dict) and all(isinstance(value.get(key), kind) for key, kind in types.items())
    return value if fits else None


def one_of(choices: Sequence[str], given: object) -> str:
    """For what an input may choose but not spell, such as a path on this machine."""
    return next((c for c in choices if c == given), choices[zlib.crc32(ascii(given).encode()) % len(choices)])


def file_text(content: Any) -> str:
    """Text as it is, `{"lines": [...]}` as JSON Lines, the rest as JSON. So the mutator reaches inside."""
    if isinstance(content, dict) and isinstance(content.get("lines"), list):
        return "".join(json.dumps(line) + "\n" for line in content["lines"])
    return content if isinstance(content, str) else json.dumps(content, indent=1)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="memstore-fuzz-")


def scratch_file(name: str, data: bytes) -> Path:
    path = Path(_scratch().name) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # some file systems flush a file that is truncated and rewritten
    path.write_bytes(data)
    return path
