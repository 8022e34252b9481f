"""Telling this user's own pickles from those of anyone else, which could run any code."""

import hmac
import os
import secrets
import uuid
from contextlib import suppress

import platformdirs

_VARIABLE = "FREQUENCYCT_SECRET"
_LENGTH = 32  # Bytes of a signature.


def signed(key: str, data: bytes) -> bytes:
    """``data``, behind a signature that binds them to this user and to that job's key."""
    signature = hmac.new(secret().encode(), key.encode(), "sha256")
    signature.update(data)
    return signature.digest() + data


def verified(key: str, stored: bytes) -> bytes | None:
    """The data that were `signed`, or None if someone else signed them, or they have changed."""
    data = stored[_LENGTH:]
    return data if hmac.compare_digest(signed(key, data)[:_LENGTH], stored[:_LENGTH]) else None


def secret() -> str:
    """The user's secret. Jobs get it through the environment, since a node may lack the home."""
    if not os.environ.get(_VARIABLE):
        os.environ[_VARIABLE] = _kept(secrets.token_hex(32))
    return os.environ[_VARIABLE]


def _kept(new: str) -> str:
    """The secret in the user's configuration folder. If that is read-only, ``new`` serves once."""
    path = platformdirs.user_config_path("frequencyct") / "secret"
    if not path.exists():
        draft = path.with_name(uuid.uuid4().hex)
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.touch(0o600)
            draft.write_text(new)
            try:
                path.hardlink_to(draft)  # Of two first runs at once, one wins for both.
            finally:
                draft.unlink()
    with suppress(OSError):
        return path.read_text() or new
    return new
