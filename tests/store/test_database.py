import random
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from baseline_rt.errors import BaselineError, StoreError
from baseline_rt.store.archive import export_person
from baseline_rt.store.errors import DamagedStoreError, DiskFullError, NewerStoreError
from baseline_rt.store.history import history
from baseline_rt.store.store import Store
from baseline_rt.store.tables import FORMAT, metadata
from baseline_rt.store.writes import SaveBaseline
from tests.store.samples import DEVICE, fill, learned, numbered, only_sqlite


@pytest.fixture
def file(folder):
    with Store(folder) as store:
        fill(store, "Ana")
    return store.folder.store_file


def run_sql(file, script):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(script)


def assert_refused_untouched(file, error, words):
    before = file.read_bytes()
    for _ in range(2):  # the first refusal must let go of the folder
        with pytest.raises(error, match=words):
            Store(file.parent)
    assert file.read_bytes() == before


def test_the_migrations_build_the_tables_that_the_code_uses(store):
    with store.database.transaction() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == FORMAT


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a store" * 500,
        lambda data: data[: len(data) // 2],
        lambda data: data[:100] + bytes(len(data) - 100),
        lambda data: data[:65536] + bytes(16384) + data[65536 + 16384 :],
    ],
    ids=["something else", "cut off", "zeroed", "a page lost"],
)
def test_a_damaged_store_is_refused_and_left_as_it_is(file, damage):
    file.write_bytes(damage(file.read_bytes()))
    assert_refused_untouched(file, DamagedStoreError, "is damaged")


def test_another_programs_database_is_not_adopted(file):
    file.unlink()
    run_sql(file, "PRAGMA journal_mode = WAL; CREATE TABLE notes (text)")
    assert_refused_untouched(file, DamagedStoreError, "does not state its format")


def test_a_newer_store_is_refused_and_left_as_it_is(file):
    run_sql(file, "PRAGMA journal_mode = WAL; UPDATE alembic_version SET version_num = '12'")
    assert_refused_untouched(file, NewerStoreError, "format 12.*Upgrade")


def test_a_changed_byte_in_a_baseline_is_noticed(file):
    data = bytearray(file.read_bytes())
    data[data.index(b'"covariances":"') + 15] ^= 1
    file.write_bytes(data)
    with Store(file.parent) as store, pytest.raises(StoreError, match="stored baseline"):
        export_person(store, store.person("Ana"))


def read_everything(folder):
    with Store(folder) as store:
        list(map(store.saved_stream, store.holders()))
        for known in store.people():
            history(store, store.person(known.name))
        return store.baseline(learned().id).to_bytes()


def test_no_changed_byte_gives_a_traceback_or_a_wrong_baseline(file):
    sound = file.read_bytes()
    in_use = [at for at in range(min(len(sound), 16 * 16384)) if sound[at]]
    rng = random.Random(0)
    for _ in range(60):
        data = bytearray(sound)
        data[rng.choice(in_use[:6000])] = rng.randrange(256)
        file.write_bytes(data)
        try:
            assert read_everything(file.parent) == learned().to_bytes()
        except BaselineError:
            continue


@only_sqlite
def test_a_full_disk_undoes_the_write_and_the_store_goes_on(store):
    ana = fill(store, "Ana")

    def allow_pages(count):
        with store.database.transaction() as connection:
            connection.exec_driver_sql(f"PRAGMA max_page_count = {count}")

    allow_pages(1)
    with pytest.raises(DiskFullError, match="Free some space"):
        store.write([SaveBaseline(ana, DEVICE, numbered(1))])
    assert store.people()[0].n_baselines == 2
    allow_pages(1000)
    store.write([SaveBaseline(ana, DEVICE, numbered(1))])
    assert store.people()[0].n_baselines == 3
