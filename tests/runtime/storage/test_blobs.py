import os

from fcd_runtime.storage.blobs import Blobs


def test_only_idle_folders_are_removed(tmp_path):
    blobs = Blobs(tmp_path)
    _, busy = (blobs.put(f"uploads/{name}", b"part", ".bin") for name in ("idle", "busy"))
    os.utime(tmp_path / "uploads" / "idle", (0, 0))
    blobs.remove_idle("uploads", 3600)
    assert [key for key, _ in blobs.files_in("uploads")] == [busy.key]
