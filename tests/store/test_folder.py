import os

import pytest

from baseline_rt.errors import StoreError
from baseline_rt.files import write_private
from baseline_rt.store.errors import FolderInUseError
from baseline_rt.store.store import Store
from tests.store.samples import fill

posix_modes = pytest.mark.skipif(os.name != "posix", reason="Windows has access lists instead")


def open_to_others(*paths):
    return [path for path in paths if path.stat().st_mode & 0o077]


def test_a_second_holder_is_told_of_the_first(store, folder):
    with pytest.raises(FolderInUseError, match="another baseline-rt process"):
        Store(folder)
    store.folder.announce("http://127.0.0.1:1")
    for _ in range(2):
        with pytest.raises(FolderInUseError, match=r"the service at http://127\.0\.0\.1:1"):
            Store(folder)
    store.close()
    Store(folder).close()


def test_the_address_of_a_killed_service_is_forgotten(folder):
    folder.mkdir()
    (folder / "store.url").write_text("http://127.0.0.1:1")
    with Store(folder), pytest.raises(FolderInUseError) as refusal:
        Store(folder)
    assert refusal.value.url is None


@posix_modes
def test_the_folder_and_the_store_are_the_owners_alone(folder):
    folder.mkdir(0o755)
    with Store(folder) as store:
        store.folder.announce("http://127.0.0.1:1")
        recordings = store.recordings_folder(fill(store, "Ana"))
        assert open_to_others(folder, *folder.iterdir(), recordings) == []


@posix_modes
def test_a_folder_with_other_uses_keeps_its_mode(folder):
    folder.mkdir()
    folder.chmod(0o755)
    (folder / "notes.txt").touch()
    with Store(folder) as store:
        assert open_to_others(folder, store.folder.store_file) == [folder]


def test_a_file_in_the_folders_place_is_explained(folder):
    folder.touch()
    with pytest.raises(StoreError, match="cannot be used"):
        Store(folder)


def test_a_write_that_fails_leaves_no_file(tmp_path):
    def chunks():
        yield b"begun"
        raise ConnectionError

    with pytest.raises(ConnectionError):
        write_private(tmp_path / "export.zip", chunks())
    assert list(tmp_path.iterdir()) == []
