"""The ways in which a store can fail."""

from pathlib import Path

from baseline_rt.errors import StoreError


class FolderInUseError(StoreError):
    """Another process holds the folder. `url` is where it listens, if it is a service."""

    def __init__(self, folder: Path, url: str | None) -> None:
        holder = f"the service at {url}" if url else "another baseline-rt process"
        super().__init__(
            f"The data folder {folder} is in use by {holder}. "
            "Use that one, stop it, or choose another folder with --data-dir."
        )
        self.url = url


class DiskFullError(StoreError):
    """There is no room for a write, which was undone."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"The disk that holds {folder} is full, so nothing new can be stored. "
            "What was stored before is safe. Free some space and try again."
        )


class DamagedStoreError(StoreError):
    """The file is not a sound baseline-rt store."""

    def __init__(self, file: Path, symptom: str) -> None:
        super().__init__(
            f"The store {file} is damaged ({symptom}) and has been left as it is. Put a backup "
            "in its place, or copy out what can be read with `baseline-rt people rescue FOLDER`."
        )


class NewerStoreError(StoreError):
    """A later version has changed the store's tables."""

    def __init__(self, file: Path, found: str, known: str) -> None:
        super().__init__(
            f"The store {file} comes from a newer version of baseline-rt (format {found}; this "
            f"version reads up to {known}) and has been left as it is. Upgrade baseline-rt, "
            "or choose another folder with --data-dir."
        )


class UnreachableStoreError(StoreError):
    """A server that holds the data does not answer, so any other write would fail too."""


class LeaseLostError(StoreError):
    """A write was refused because its stream is no longer this replica's."""

    def __init__(self) -> None:
        super().__init__("Another replica has taken over this stream.")


class LateSnapshotError(StoreError):
    """The writes were stored, but the stream's latest state that went with them was not."""
