"""Runs a fuzzer on a seeded corpus, and lets it raise nothing but an FcdError."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import atheris

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
# Later arguments win, so the command line can override these.
DEFAULTS = ["-max_total_time=180", "-timeout=20", "-rss_limit_mb=1024", "-max_len=16384"]

os.environ.setdefault("POLARS_MAX_THREADS", "1")


def fuzz(
    name: str, run: Callable[[bytes], None], seeds: Iterable[bytes], words: Iterable[str] = ()
) -> None:
    """Run the fuzzer. The corpus and any faulty input stay in a folder under `TMPDIR`."""
    from fcd.errors import FcdError

    def tolerant(content: bytes) -> None:
        with suppress(FcdError):
            run(content)

    folder = Path(tempfile.gettempdir()) / "fcd-fuzz" / name
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
        tolerant(seed)  # modules that are loaded on use must not count as a hang
    spelt = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in spelt))
    given = sys.argv[1:]
    inputs = [] if any(not each.startswith("-") for each in given) else [str(corpus)]
    own = [f"-artifact_prefix={folder}/", f"-dict={folder / 'words'}", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *DEFAULTS, *own, *given, *inputs], tolerant)
    atheris.Fuzz()
