"""What version 0.1 stored from simulated signal. Every later version must open these very files."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from baseline_rt.api import Imported
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.recordings.reading import read_recording
from baseline_rt.store.archive import Archive
from baseline_rt.store.history import history
from baseline_rt.store.rescue import rescue
from baseline_rt.store.store import Store
from tests.servers import Server

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format1"
EARLIER, LATEST = "9d428ad081edad54", "c0a9799c052389ea"
PERSISTENT_STREAM = "a9c81bbaca33"


def test_the_baseline_loads():
    baseline = Baseline.load(FIXTURES / "baseline.json")
    assert (baseline.id, baseline.channels) == (LATEST, ["TP9", "AF7", "AF8", "TP10"])
    assert baseline.mean[:3] == pytest.approx([11.34165701, 10.13653249, 10.99979689])
    assert baseline.spread[:3] == pytest.approx([2.48413824, 1.91849351, 2.39023804])


def test_a_service_carries_on_from_the_store(tmp_path):
    shutil.copy(FIXTURES / "store.sqlite3", tmp_path)
    with Server(tmp_path) as server:
        stream = server.http.get(f"/streams/{PERSISTENT_STREAM}").json()
        found = server.http.get("/people/Zoë/history").json()
    assert (stream["person"], stream["baseline_id"]) == ("Zoë", LATEST)
    assert found["series"][0]["distances"]["db"] == [[0, 0.671], [0.671, 0]]
    assert found["series"][0]["screenings"][0]["kept"] == [EARLIER]
    assert found["streams"][0]["alerts"][0]["cause"] == "no_contact"


def test_the_export_imports(store):
    with (FIXTURES / "export.zip").open("rb") as file:
        archive = Archive(file)
        person = store.person(archive.name)
        assert archive.import_into(store, person) == Imported(2, 2, 1)
    found = history(store, person)
    assert (found.person, found.series[0].latest_id) == ("Zoë", LATEST)
    assert found.series[0].screenings[0].kept == [EARLIER]
    assert read_recording(*store.recordings(person)).samples.shape == (768, 4)


@pytest.mark.parametrize(
    ("before", "after"),
    [([1, 2], [1, 2]), ([-1, 0], [-1, 1]), ([0, 1], [1, 2]), ([1, 0], [1, 0])],
    ids=["learned", "imported, then learned", "the import deleted", "learned, then imported"],
)
def test_the_migration_tells_learned_baselines_from_imported_ones(tmp_path, before, after):
    file = shutil.copy(FIXTURES / "store.sqlite3", tmp_path)
    theirs = "id IN (?, ?) ORDER BY row", (EARLIER, LATEST)
    with closing(sqlite3.connect(file)) as connection, connection:
        for rank, baseline_id in zip(before, (EARLIER, LATEST), strict=True):
            connection.execute("UPDATE baselines SET rank = ? WHERE id = ?", (rank, baseline_id))
    Store(tmp_path).close()
    with closing(sqlite3.connect(file)) as connection:
        rows = connection.execute(f"SELECT rank FROM baselines WHERE {theirs[0]}", theirs[1])
        assert [rank for (rank,) in rows] == after


def test_the_store_can_be_rescued_without_being_migrated(tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copy(FIXTURES / "store.sqlite3", tmp_path / "old")
    assert ("Zoë", 2) in [
        (p.name, p.n_baselines) for p in rescue(tmp_path / "old", tmp_path / "new")
    ]
    with Store(tmp_path / "new") as store:
        assert store.saved_stream(PERSISTENT_STREAM).request["person"] == "Zoë"
