"""`passed.jsonl` and `quarantined.jsonl` hold a JSON object for each record."""

from fcd.writers.target import VERDICTS, ResultBatch, Target, Writer


class ResultWriter(Writer):
    def __init__(self, target: Target) -> None:
        self._target = target
        self._files = {verdict: target.folder.open(f"{verdict}.jsonl") for verdict in VERDICTS}

    def write(self, batch: ResultBatch) -> None:
        for verdict, rows in self._target.split(batch.records).items():
            rows.write_ndjson(self._files[verdict])
