"""Reading users' text, and writing files atomically, with a version and a checksum."""

from __future__ import annotations

import hashlib
import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relplan.diagnostics import RelplanError, Source

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_FILE_BYTES = 32 * 2**20


def read_source(path: str | Path) -> Source:
    """A user's text file. Bytes that aren't UTF-8 survive, so that `fmt` can write them back."""
    try:
        with Path(path).open(encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise RelplanError(f"cannot read {path}: {error.strerror}") from None
    if len(text) > MAX_FILE_BYTES:
        raise RelplanError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    if "\0" in text:
        raise RelplanError(f"{path} is not UTF-8 text", hint="if it is UTF-16, save it as UTF-8")
    return Source(str(path), text)


def write_atomically(path: str | Path, content: str | bytes) -> None:
    """Replace a file whole: a reader, or a kill at any moment, sees the old one or the new."""
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except FileExistsError as error:
        raise RelplanError(f"cannot write {path}: {error.filename} is not a folder") from None
    except OSError as error:
        raise RelplanError(f"cannot write {path}: {error.strerror}") from None


def refuse_overwrite(path: str | Path, force: bool = False) -> None:
    """Stop unless `path` is new or an empty folder, or the user asked to replace it."""
    target = Path(path)
    try:
        is_taken = target.exists() and (not target.is_dir() or any(target.iterdir()))
    except OSError as error:
        raise RelplanError(f"cannot write {path}: {error.strerror}") from None
    if is_taken and not force:
        hint = "choose another name, or pass --force (force=True in Python) to replace it"
        raise RelplanError(f"{path} already exists", hint=hint)


def save_record(
    path: str | Path,
    kind: str,
    version: int,
    fields: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    """Store JSON fields and arrays in one safetensors file, so that they change together."""
    import numpy as np
    import safetensors.numpy

    tensors = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps({"kind": kind, "version": version, "fields": fields})
    # One metadata key, because safetensors writes several in no fixed order.
    metadata = {"relplan": f"{_checksum(text, tensors)} {text}"}
    write_atomically(path, safetensors.numpy.save(tensors, metadata))


def load_record(
    path: str | Path, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Read what `save_record` wrote. Runs no code."""
    import safetensors

    if not os.path.isfile(path):  # noqa: PTH113  (unlike Path's, it never raises)
        raise RelplanError(f"no stored {kind} at {path}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            checksum, text = (file.metadata() or {})["relplan"].split(" ", 1)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        record = json.loads(text)
        found_kind, found_version = record["kind"], int(record["version"])
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise RelplanError(f"{path} is damaged or is not a stored {kind} ({error})") from None
    if found_kind != kind:
        raise RelplanError(f"{path} holds a {found_kind}, not a {kind}")
    if found_version > version:
        message = f"{path} has format version {found_version}; this relplan reads up to {version}"
        raise RelplanError(message, hint="upgrade relplan")
    if checksum != _checksum(text, arrays):
        raise RelplanError(f"{path} was altered or damaged: its checksum does not match")
    return record["fields"], arrays


def _checksum(text: str, arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
