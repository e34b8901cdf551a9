"""A run's folder. A checkpoint is built aside, synced and renamed, so it is whole or absent."""

import fcntl
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from pavo.errors import ArgumentError

FORMAT_VERSION = 1
OPTIMIZER_FILE = "optimizer.pt"
_RECORD_FILE = "run.json"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._pending = self._folder / ".pending"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(self._folder, os.O_RDONLY)  # Held until the process ends.
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ArgumentError(f"another run is using `{folder}`") from None

    def _all(self) -> list[Path]:
        found = [each for each in self._folder.iterdir() if re.fullmatch(r"step-\d+", each.name)]
        return sorted(found, key=lambda each: int(each.name.removeprefix("step-")))

    def newest(self) -> tuple[Path, dict[str, Any]] | None:
        if not (found := self._all()):
            return None
        path = found[-1] / _RECORD_FILE
        try:
            record = json.loads(path.read_text())
            version = record["version"]
        except (OSError, ValueError, LookupError, TypeError):
            raise ArgumentError(f"`{path}` is missing or damaged") from None
        if version != FORMAT_VERSION:
            raise ArgumentError(f"`{path}`: this Pavo reads runs of version {FORMAT_VERSION}")
        return found[-1], record

    def begin(self) -> Path:
        """An empty folder for the trainer's files."""
        shutil.rmtree(self._pending, ignore_errors=True)
        self._pending.mkdir()
        return self._pending

    def commit(self, record: dict[str, Any]) -> None:
        """The checkpoint before it goes only once this one stands."""
        older = self._all()[-1:]
        (self._pending / _RECORD_FILE).write_text(json.dumps(record))
        for path in (*self._pending.rglob("*"), self._pending):
            _sync(path)
        self._pending.rename(self._folder / f"step-{len(record['steps'])}")
        _sync(self._folder)
        for path in older:
            if path.is_symlink():
                path.unlink()
            else:
                shutil.rmtree(path.rename(self._pending))

    def update_record(self, record: dict[str, Any]) -> None:
        """Of the newest checkpoint."""
        aside = self.begin() / _RECORD_FILE
        aside.write_text(json.dumps(record))
        _sync(aside)
        aside.replace(self._all()[-1] / _RECORD_FILE)
        self._pending.rmdir()
