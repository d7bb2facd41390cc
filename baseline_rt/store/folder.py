"""The data folder: where it is, who may read it, and which process holds it."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import platformdirs

from baseline_rt.files import PARTIAL, write_private
from baseline_rt.store.errors import FolderInUseError

PRIVATE_FOLDER, PRIVATE_FILE = 0o700, 0o600
STORE_NAME = "store.sqlite3"


def default_folder() -> Path:
    """The place that this system gives an application for one user's data."""
    return platformdirs.user_data_path("baseline-rt", appauthor=False)


class DataFolder:
    """A folder that this process alone holds, until it calls `close` or ends in any way.

    Its recordings may lie in a `shared_recordings` folder instead, which other replicas use too.
    """

    def __init__(self, path: Path | None, shared_recordings: Path | None = None) -> None:
        self.path = path = (path or default_folder()).expanduser().absolute()
        self.store_file = path / STORE_NAME
        self.is_shared = shared_recordings is not None
        self.recordings = (shared_recordings or path / "recordings").expanduser().absolute()
        self.token_file, self.link_file = path / "store.token", path / "store.html"
        self.webhook_secret_file = path / "store.webhook-secret"
        self._url_file = path / "store.url"
        self._lock = filelock.FileLock(
            path / "store.lock", blocking=False, mode=PRIVATE_FILE, thread_local=False
        )

    def acquire(self) -> None:
        """Make the folder if need be, and take it; raises `FolderInUseError`."""
        self.path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        # A folder that serves other ends too, such as /tmp, is not ours to close to others.
        # What we keep in it is private in any case.
        if all(self._is_ours(entry) for entry in self.path.iterdir()):
            _restrict(self.path, PRIVATE_FOLDER)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise FolderInUseError(self.path, _read_note(self._url_file)) from None
        self._remove_notes()
        _restrict(self.store_file, PRIVATE_FILE)
        if self.is_shared:
            self.recordings.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        else:
            _restrict(self.recordings, PRIVATE_FOLDER)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A temporary folder for recordings that are not a person's yet."""
        self.recordings.mkdir(PRIVATE_FOLDER, exist_ok=True)
        folder = self.recordings / f".{secrets.token_hex(8)}{PARTIAL}"
        with _owning(folder):
            folder.mkdir(PRIVATE_FOLDER)
            yield folder

    def remove_partial_files(self) -> None:
        """Delete what an import or an erase was writing when it was killed."""
        self.remove_abandoned_staging()
        own = () if self.is_shared else self.recordings.rglob(f".*{PARTIAL}")
        for path in [*self.path.glob(f"store{PARTIAL}*"), *own]:
            path.unlink(missing_ok=True)

    def remove_abandoned_staging(self) -> None:
        """Delete the staging folders that no process, here or at another replica, is filling."""
        for folder in self.recordings.glob(f".*{PARTIAL}"):
            with suppress(filelock.Timeout), _owning(folder):
                pass

    def announce(self, url: str, local_token: str | None = None) -> None:
        """Note the service's URL and local token, for this account's other processes."""
        with suppress(OSError):  # a full disk must not keep the service from starting
            if local_token:
                write_private(self.token_file, [local_token.encode()])
            write_private(self._url_file, [url.encode()])

    def local_access(self) -> tuple[str | None, str | None]:
        """What `announce` noted, as far as this account may read it."""
        return _read_note(self._url_file), _read_note(self.token_file)

    def close(self) -> None:
        """Let another process take the folder."""
        if self._lock.is_locked:
            self._remove_notes()
            self._lock.release()

    def _remove_notes(self) -> None:
        for note in self._url_file, self.token_file, self.link_file:
            note.unlink(missing_ok=True)

    def _is_ours(self, entry: Path) -> bool:
        return entry == self.recordings or entry.stem == self.store_file.stem


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """Lock a staging folder, and delete it afterwards; raises `filelock.Timeout`."""
    lock_file = folder.with_suffix(".lock")
    with filelock.FileLock(lock_file, blocking=False, mode=PRIVATE_FILE):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):  # Windows refuses, and removes it on release
                lock_file.unlink()


def _read_note(path: Path) -> str | None:
    with suppress(OSError):
        return path.read_text(encoding="utf-8") or None
    return None


def _restrict(path: Path, mode: int) -> None:
    # Only its owner may change a mode, and a mounted volume often belongs to someone else.
    with suppress(FileNotFoundError, PermissionError):
        path.chmod(mode)
