"""Writes a journal from a thread of its own, so that the caller never waits."""

import logging
import os
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import IO

from baseline_rt.engine.commands import Push
from baseline_rt.recordings.journal import MAGIC, Entry, encode_block

WRITE_EVERY_S = 0.5
MAX_BACKLOG_BYTES = 2**26
_HURRY_BYTES = 2**20
_ENTRY_BYTES = 100  # about what an entry costs in memory beside its samples

logger = logging.getLogger(__name__)


class JournalWriter:
    """Creates the file, for its owner alone, and never replaces one.

    If writing fails, `failure` says why, what is on disk stays readable, and the rest is dropped.
    Entries wait for as long as `may_write` says no, and are dropped if it still does at the end.
    """

    def __init__(
        self, path: Path, start: Entry, may_write: Callable[[], bool] = lambda: True
    ) -> None:
        self.failure: str | None = None
        self.saved_t = 0.0
        """The `t` of the latest entry that is on disk."""
        self._path, self._may_write = path, may_write
        self._pending = deque([(start, 0, 0.0)])
        # Each has one writer, so neither needs a lock.
        self._n_bytes_added = self._n_bytes_taken = 0
        self.is_open = True
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def add(self, entry: Entry, t: float) -> None:
        """Queue an entry. It is encoded on the thread, which takes long for a baseline."""
        if not self.is_open:
            return
        backlog = self._n_bytes_added - self._n_bytes_taken
        if backlog > MAX_BACKLOG_BYTES:
            self._fail("the disk cannot keep up")
            return
        n_bytes = _ENTRY_BYTES + (len(entry.data) if type(entry) is Push else 0)
        self._n_bytes_added += n_bytes
        self._pending.append((entry, n_bytes, t))
        if backlog > _HURRY_BYTES:
            self._wake.set()

    def close(self) -> None:
        """Wait until everything is on disk."""
        self.is_open = False
        self._wake.set()
        self._thread.join()

    def _run(self) -> None:
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with open(self._path, "xb", opener=_open_private) as file:
                file.write(MAGIC)
                while self.is_open:
                    self._write_pending(file)
                    self._wake.wait(WRITE_EVERY_S)
                    self._wake.clear()
                self._write_pending(file)
        except OSError as error:
            self._fail(error.strerror or "the file cannot be written")
        except Exception as error:  # a thread that died in silence would lose the recording
            self._fail(f"an entry cannot be saved ({type(error).__name__})")
        finally:
            self._pending.clear()

    def _write_pending(self, file: IO[bytes]) -> None:
        if not self._may_write():
            return
        taken = [self._pending.popleft() for _ in range(len(self._pending))]
        if taken:
            file.write(encode_block([entry for entry, _, _ in taken]))
            file.flush()
            os.fsync(file.fileno())
            self._n_bytes_taken += sum(n_bytes for _, n_bytes, _ in taken)
            self.saved_t = taken[-1][2]

    def _fail(self, cause: str) -> None:
        self.is_open = False
        if self.failure is None:
            self.failure = (
                f"Recording stopped: {cause}. What was written can still be read. "
                "Check the disk and the folder, then start a new recording."
            )
            logger.error(self.failure)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
