"""A call that is too large for one record comes in pieces, which wait in the blob store."""

from collections.abc import Sequence

from fcd.errors import BusyError, FcdError, InputError, LimitError, OutputError
from fcd.readers.source import Source, Upload
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.submissions.submission import hash_of
from fcd_runtime.callers import Caller
from fcd_runtime.storage.blobs import BlobRef

_FOLDER = "uploads"
_SECONDS_KEPT = 3600


def keep_piece(store: RecordStore, caller: Caller, upload: str, piece: bytes) -> str:
    """Store the piece, and return its hash, by which the call will name it."""
    return store.blobs.put(_folder(caller, upload), piece, ".piece").sha256


def take(
    store: RecordStore, caller: Caller, upload: str, hashes: Sequence[str], name: str, limit: str
) -> Source:
    """Join the pieces, and remove them."""
    whole, folder = Upload(name, store.limits, limit), _folder(caller, upload)
    for digest in hashes:
        if not digest.isalnum():
            raise InputError("a piece is named by its SHA-256")
        try:
            whole.write(store.blobs.get(BlobRef(f"{folder}/{digest}.piece", digest)))
        except (LimitError, OutputError):
            raise
        except FcdError as error:  # the call was dealt with before, or came too late
            raise BusyError("the pieces are gone; send them again", retry_after=0) from error
    source = whole.finish()
    store.blobs.remove(folder)
    return source


def remove_abandoned(store: RecordStore) -> None:
    store.blobs.remove_idle(_FOLDER, _SECONDS_KEPT)


def _folder(caller: Caller, upload: str) -> str:
    """Name the upload's folder so that no application can reach another's pieces."""
    return f"{_FOLDER}/{hash_of([caller.name, upload])}"
