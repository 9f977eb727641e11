"""Encryption at rest: AES-256-GCM from `cryptography`, under keys derived with HKDF."""

import base64
import os
import struct
from collections.abc import Sequence
from pathlib import Path

from memstore.files import read_text
from memstore.model.errors import InvalidInput, MissingExtra, StoreCorrupt, WrongKey

# The 32 bytes themselves, their base64 or hex, or a path object naming a file that holds that.
Key = bytes | str | os.PathLike[str]

KEY_BYTES = 32
_NONCE_BYTES = 12


def generate_key() -> str:
    return base64.urlsafe_b64encode(os.urandom(KEY_BYTES)).decode()


def read_key(key: Key) -> bytes:
    if isinstance(key, os.PathLike):
        try:
            key = read_text(Path(key).expanduser(), 4096)
        except InvalidInput as error:
            raise WrongKey(f"the key file cannot be read: {error}") from None
    if isinstance(key, str):
        text = key.strip()
        try:
            is_hex = len(text) == 2 * KEY_BYTES
            key = bytes.fromhex(text) if is_hex else base64.b64decode(text, altchars=b"-_", validate=True)
        except ValueError:
            key = b""
    if not isinstance(key, bytes) or len(key) != KEY_BYTES:
        raise WrongKey(
            "a key is 32 random bytes in base64 or hex, not a passphrase; `memstore keygen` makes one"
        )
    return key


class Cipher:
    def __init__(self, key: bytes) -> None:
        try:
            from cryptography.hazmat.primitives import ciphers
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM
            from cryptography.hazmat.primitives.hashes import SHA256
            from cryptography.hazmat.primitives.kdf.hkdf import HKDF
        except ImportError:
            raise MissingExtra.named("encryption") from None

        def derive(purpose: bytes) -> bytes:
            return HKDF(SHA256(), KEY_BYTES, salt=None, info=b"memstore " + purpose).derive(key)

        self._aead = AESGCM(derive(b"contents"))
        self._terms = ciphers.Cipher(ciphers.algorithms.AES(derive(b"terms")), ciphers.modes.ECB())
        self.fingerprint_key = derive(b"fingerprints")
        # Saved in the store, to tell a wrong key from damaged data.
        self.key_id = derive(b"key id")[:16].hex()

    def keyed(self, hashes: Sequence[int]) -> list[int]:
        """Map each 64-bit hash to one that needs the key: pad it to an AES block, encrypt, and keep half."""
        layout = "<" + "q8x" * len(hashes)
        return list(struct.unpack(layout, self._terms.encryptor().update(struct.pack(layout, *hashes))))

    def seal(self, plain: bytes, context: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._aead.encrypt(nonce, plain, context)

    def open(self, sealed: bytes, context: bytes) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            return self._aead.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], context)
        except (InvalidTag, ValueError):
            raise StoreCorrupt("an encrypted row was altered or damaged") from None


def cipher_for(key: Key | None) -> Cipher | None:
    """With no key given, that of the environment, if it has one."""
    if key is None:
        text, file = os.environ.get("MEMSTORE_KEY"), os.environ.get("MEMSTORE_KEY_FILE")
        if text and file:
            raise WrongKey("both MEMSTORE_KEY and MEMSTORE_KEY_FILE are set; keep one")
        key = Path(file) if file else text or None
    return None if key is None else Cipher(read_key(key))
