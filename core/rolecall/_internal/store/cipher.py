"""Encrypts the true values that a store keeps, for journals and threads, under a key that is kept elsewhere."""

import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from rolecall._internal.errors import RolecallError
from rolecall._internal.secrets.key_files import key_path, read_key

_NONCE_BYTES = 12


class Unreadable(RolecallError):
    """What was encrypted is damaged, or this process lacks its key."""


class Cipher:
    """`owner` says whose a row is, so that it cannot be moved to another."""

    def __init__(self, creates_key: bool) -> None:
        key, self.key_place = _key(creates_key)
        self.fingerprint = hashlib.sha256(key).digest()
        self._cipher = AESGCM(key)

    def encrypt(self, text: str, owner: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, text.encode(), owner.encode())

    def decrypt(self, row: bytes, owner: str) -> bytes:
        """Raises ValueError if it is damaged, or was written under another key."""
        try:
            return self._cipher.decrypt(row[:_NONCE_BYTES], row[_NONCE_BYTES:], owner.encode())
        except InvalidTag:
            raise ValueError("it cannot be decrypted") from None


def _key(create: bool) -> tuple[bytes, str]:
    """The key, and where it is."""
    if secret := os.environ.get("ROLECALL_JOURNAL_KEY"):
        return hashlib.sha256(secret.encode()).digest(), "ROLECALL_JOURNAL_KEY"
    try:
        path = key_path("journal.key")
    except RuntimeError:
        raise Unreadable("there is no home folder for the journal's key; set ROLECALL_JOURNAL_KEY") from None
    try:
        return hashlib.sha256(read_key(path, create)).digest(), str(path)
    except OSError as error:
        cause = f"cannot get the journal's key: {error.strerror}; restore the file, or set ROLECALL_JOURNAL_KEY"
        raise Unreadable(f"{path}: {cause}") from None
