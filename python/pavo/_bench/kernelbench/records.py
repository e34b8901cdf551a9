"""The results file: a JSON object a line. A task's last line counts."""

import dataclasses
import json
from pathlib import Path

from pavo.errors import ArgumentError

VERSION = 1


@dataclasses.dataclass
class Record:
    task: str
    commit: str
    dtype: str
    card: str
    outcome: str = "valid"
    """Or "unsupported", "unproved", "wrong", "failed" or "timed-out"."""
    message: str = ""
    proved: bool = False
    is_constant: bool = False
    seconds_to_answer: float | None = None
    microseconds: float | None = None
    eager_microseconds: float | None = None
    compiled_microseconds: float | None = None
    version: int = VERSION

    @property
    def speedup(self) -> float | None:
        if self.microseconds is None or self.eager_microseconds is None:
            return None
        return self.eager_microseconds / self.microseconds


def read(path: Path) -> list[Record]:
    """A line that a killed run cut short is left out."""
    records = []
    for number, line in enumerate(path.read_text().splitlines() if path.exists() else [], 1):
        if line.startswith('{"') and not line.endswith("}") or not line:
            continue
        try:
            record = Record(**json.loads(line))
        except (ValueError, TypeError):
            record = None
        if record is None or record.version != VERSION:
            raise ArgumentError(f"error[usage]: {path}:{number} is no result of version {VERSION}")
        records.append(record)
    return records


def append(path: Path, record: Record) -> None:
    # One write, so that shards can share the file. It starts a line, even after one that was cut.
    with path.open("a") as file:
        file.write("\n" + json.dumps(dataclasses.asdict(record)))
