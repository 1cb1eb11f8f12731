"""The user's cache folder: one checksummed file an entry, safe from damage and other writers."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
from pathlib import Path

from relplan.diagnostics import RelplanError
from relplan.store import write_atomically

_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    if chosen := os.environ.get("RELPLAN_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "relplan"


def entry_path(kind: str, *identity: object) -> Path:
    name = hashlib.sha256(repr((identity, sys.version)).encode()).hexdigest()
    return cache_folder() / f"{name}.{kind}"


def read_entry(path: Path) -> bytes | None:
    """None if it is missing or damaged."""
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    digest, payload = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    return payload if hashlib.sha256(payload).digest() == digest else None


def write_entry(path: Path, payload: bytes) -> None:
    # A cache that can't be written only costs time.
    with contextlib.suppress(RelplanError):
        write_atomically(path, hashlib.sha256(payload).digest() + payload)
