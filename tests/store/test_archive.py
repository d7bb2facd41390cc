import zipfile

import pytest

from baseline_rt.api import Imported
from baseline_rt.errors import BaselineError
from baseline_rt.store.archive import Archive, ArchiveError, export_person
from baseline_rt.store.history import history
from baseline_rt.store.store import Store
from baseline_rt.store.writes import SaveBaseline
from tests.store.samples import DEVICE, fill, learned, members, numbered, zipped


@pytest.fixture
def elsewhere(tmp_path):
    with Store(tmp_path / "elsewhere") as store:
        yield store


@pytest.fixture
def exported(elsewhere):
    return b"".join(export_person(elsewhere, fill(elsewhere, "Ana")))


@pytest.fixture
def bring_in(store, tmp_path):
    def bring_in(data):
        (tmp_path / "export.zip").write_bytes(data)
        with (tmp_path / "export.zip").open("rb") as file:
            archive = Archive(file)
            return archive.import_into(store, store.person(archive.name))

    return bring_in


def latest(store):
    return store.latest_baseline(store.person("Ana"), DEVICE, learned().key, "eyes_open")


def test_an_import_gives_back_all_that_was_exported(store, elsewhere, exported, bring_in):
    assert bring_in(exported) == Imported(n_baselines=2, n_streams=1, n_recordings=1)
    ana = store.person("Ana")
    assert history(store, ana) == history(elsewhere, elsewhere.person("Ana"))
    assert latest(store).to_bytes() == latest(elsewhere).to_bytes()
    assert members(b"".join(export_person(store, ana))) == members(exported)
    assert store.holders() == {}


def test_importing_twice_adds_nothing(exported, bring_in):
    bring_in(exported)
    assert bring_in(zipped(members(exported))) == Imported(0, 0, 0)


def test_an_import_does_not_change_the_latest_baseline(store, exported, bring_in):
    store.write([SaveBaseline(store.person("Ana"), DEVICE, numbered(1))])
    bring_in(exported)
    assert latest(store).id == numbered(1).id


def test_an_export_holds_one_person_only(elsewhere, exported):
    fill(elsewhere, "Ben", seed=2)
    assert b"".join(export_person(elsewhere, elsewhere.person("Ana"))) == exported


def test_a_longer_copy_of_a_recording_replaces_a_shorter_one(store, exported, bring_in):
    longer = members(exported)
    longer["recordings/2030-first.brt"] += b"more"
    for data in exported, zipped(longer), exported:
        bring_in(data)
    assert store.recordings(store.person("Ana"))[0].read_bytes().endswith(b"more")


def test_a_recordings_name_cannot_leave_its_folder(store, exported, bring_in):
    names = ["../../x", "..\\..\\y", "..", "NUL", "C:z", ".hidden", "./."]
    bring_in(zipped(members(exported) | {f"recordings/{name}": b"x" for name in names}))
    found = store.recordings(store.person("Ana"))
    assert len(found) == len(names) + 1
    assert all(path.name[0].isdigit() for path in found)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-200],
        lambda data: data.replace(b"signal-0", b"signal-1", 1),
        lambda data: zipped(members(data) | {f"baselines/{learned(1).id}.json": b"{}"}),
        lambda data: zipped(members(data) | {"manifest.json": b'{"format": 1}'}),
        lambda data: zipped(members(data) | {"manifest.json": b'{"a":' * 50_000}),
        lambda data: zipped(members(data) | {"streams.jsonl": b"{}"}),
        lambda data: zipped({"manifest.json": members(data)["manifest.json"]}),
        lambda data: zipped(members(data), zipfile.ZIP_BZIP2),
    ],
    ids=[
        "empty",
        "cut",
        "recording",
        "baseline",
        "manifest",
        "nested",
        "streams",
        "missing",
        "bzip2",
    ],
)
def test_a_damaged_export_adds_nothing(store, exported, bring_in, damage):
    with pytest.raises(BaselineError, match=r"damaged|Export it again"):
        bring_in(damage(exported))
    assert store.people() == []


def test_a_newer_export_asks_for_an_upgrade(bring_in):
    with pytest.raises(ArchiveError, match=r"format 2.*Upgrade"):
        bring_in(zipped({"manifest.json": b'{"format": 2}'}))


def test_a_zip_bomb_is_refused_before_it_is_unpacked(exported, bring_in):
    with pytest.raises(ArchiveError, match="unpack"):
        bring_in(zipped(members(exported) | {"recordings/1.brt": bytes(2**24)}))


def test_an_endless_list_of_files_is_refused(bring_in):
    with pytest.raises(ArchiveError, match="list of files"):
        bring_in(zipped({f"{number:060000}": b"" for number in range(150)}))
