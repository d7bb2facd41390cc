import random
import sqlite3
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from baseline_rt.errors import ConflictError, InvalidInputError, NotFoundError, StoreError
from baseline_rt.store.history import stored_summaries
from baseline_rt.store.records import PersonInfo, SavedStream
from baseline_rt.store.store import Store
from baseline_rt.store.writes import ForgetStream, SaveBaseline, SaveStream, SaveSummary
from tests.store.samples import (
    DEVICE,
    bytes_in,
    fill,
    learned,
    numbered,
    only_sqlite,
    summary,
    traces,
)


def save(store, name, *baselines, device=DEVICE):
    store.write(SaveBaseline(store.person(name), device, baseline) for baseline in baselines)


def latest_id(store, name, device=DEVICE, key=None, condition="eyes_open"):
    found = store.latest_baseline(store.person(name), device, key or learned().key, condition)
    return found and int(found.id, 16)


def test_a_baseline_comes_back_unchanged_after_reopening(open_store):
    with open_store() as store:
        save(store, "Ana", learned())
    with open_store() as store:
        assert store.baseline(learned().id).to_bytes() == learned().to_bytes()
        with pytest.raises(NotFoundError):
            store.baseline(learned().id, store.person("Ben"))


def test_latest_follows_arrival_when_the_clock_jumps_back(store):
    save(store, "Ana", numbered(1, created_at=2e9), numbered(2, created_at=1e9))
    assert latest_id(store, "Ana") == 2
    save(store, "Ana", numbered(1))
    assert latest_id(store, "Ana") == 1


def test_a_passive_baseline_never_outranks_an_explicit_one(store):
    save(store, "Ana", numbered(1, kind="passive"), numbered(2, kind="passive"))
    assert latest_id(store, "Ana") == 2
    save(store, "Ana", numbered(3), numbered(4, kind="passive"))
    assert latest_id(store, "Ana") == 3
    store.delete_baseline(store.person("Ana"), numbered(3).id)
    assert latest_id(store, "Ana") == 4


def test_latest_needs_the_same_person_device_key_and_condition(store):
    save(store, "Ana", numbered(1))
    assert latest_id(store, "Ben") is None
    assert latest_id(store, "Ana", device="muse-s") is None
    assert latest_id(store, "Ana", key="other") is None
    assert latest_id(store, "Ana", condition="eyes_closed") is None


def test_what_an_unnamed_wearer_learns_is_listed_but_not_reused(store):
    save(store, None, numbered(1))
    assert latest_id(store, None) is None
    assert store.baseline(numbered(1).id).id == numbered(1).id
    assert store.people() == [PersonInfo("anonymous", 1, 0)]


def test_recent_baselines_leave_out_pooled_ones(store):
    pooled = numbered(4, pooled_from=[numbered(1).id, numbered(3).id])
    save(store, "Ana", numbered(1), numbered(2, kind="passive"), numbered(3), pooled)
    recent = store.recent_baselines(store.person("Ana"), DEVICE, learned().key, "eyes_open", 2)
    assert [int(baseline.id, 16) for baseline in recent] == [3, 2]


def test_a_file_that_borrows_an_id_cannot_replace_what_is_stored(store):
    save(store, "Ana", numbered(1))
    save(store, "Ana", numbered(1, like=learned(1)))
    save(store, "Ben", numbered(1, like=learned(1)))
    assert store.baseline(numbered(1).id).to_bytes() == numbered(1).to_bytes()


def test_deleting_a_shared_id_leaves_the_other_persons_copy(store):
    save(store, "Ana", learned())
    save(store, "Ben", learned())
    store.delete_baseline(store.person("Ana"), learned().id)
    assert store.people() == [PersonInfo("Ana", 0, 0), PersonInfo("Ben", 1, 0)]
    with pytest.raises(NotFoundError):
        store.delete_baseline(store.person("Ana"), learned().id)


def test_a_batch_is_stored_whole_or_not_at_all(store):
    def writes():
        yield SaveBaseline(store.person("Ana"), DEVICE, learned())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.write(writes())
    assert store.people() == []


def test_threads_may_write_at_once(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda baseline: save(store, "Ana", baseline), map(numbered, range(12))))
    assert store.people() == [PersonInfo("Ana", 12, 0)]


def test_saving_a_summary_again_replaces_it(store):
    ana = store.person("Ana")
    store.write([SaveSummary(ana, summary(seconds=1.0)), SaveSummary(ana, summary(seconds=2.0))])
    assert stored_summaries(store, ana) == [summary(seconds=2.0)]


def test_requests_are_kept_until_forgotten(store):
    ana = store.person("Ana")
    first, second = SavedStream("a", {"device": "cyton"}), SavedStream("a", {"device": "lsl"})
    store.write([SaveStream(ana, first), SaveStream(ana, SavedStream("b", {}))])
    store.write([SaveStream(ana, second), ForgetStream("b")])
    assert list(map(store.saved_stream, "ab")) == [second, None]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1, max_size=30))
def test_any_name_stays_text_and_out_of_paths(store, name):
    name = unicodedata.normalize("NFC", name).strip()
    assume(name not in ("", ".", ".."))
    recordings = store.recordings_folder(store.person(name))
    assert name in [person.name for person in store.people()]
    assert recordings.parent == store.folder.recordings
    assert int(recordings.name, 16) >= 0


def test_both_spellings_of_an_accent_are_one_person(store):
    save(store, "Zoe\N{COMBINING DIAERESIS} ", numbered(1))
    assert latest_id(store, "Zoë") == 1


@pytest.mark.parametrize("name", ["", " ", "x" * 129, "a\nb", "a\0", "\ud800", ".", ".."])
def test_a_name_that_cannot_travel_is_refused(store, name):
    with pytest.raises(InvalidInputError):
        store.person(name)


@only_sqlite
def test_erase_leaves_no_byte_of_the_person_and_all_of_the_others(store, folder):
    name = "Åsa Erasable"
    ana, ben = fill(store, name), fill(store, "Ben", seed=2)
    # So that the two people's rows share pages, and move between them.
    rng = random.Random(0)
    store.write(
        SaveSummary(person, summary(f"{person.name}-{rng.randrange(300)}", seconds=rng.random()))
        for person in rng.choices([ana, ben], k=2000)
    )
    theirs = [name.encode(), b"signal-0", *traces(learned(0)), *traces(learned(1))]
    theirs.remove(learned(0).id.encode())  # the samples' summaries all name it
    assert sum(trace in bytes_in(folder) for trace in theirs) > 0.9 * len(theirs)
    store.erase(ana)
    left = bytes_in(folder)
    assert [trace for trace in theirs if trace in left] == []
    assert [person.name for person in store.people()] == ["Ben"]
    assert store.baseline(learned(2).id).to_bytes() == learned(2).to_bytes()
    assert len(store.recordings(ben)) == 1
    assert store.saved_stream("stream-2").request["person"] == "Ben"
    assert store.saved_stream("stream-0").wearer_erased


def test_a_stream_that_outlives_an_erase_cannot_write_the_person_back(store):
    held_by_stream = fill(store, "Ana")
    store.erase(store.person("Ana"))
    store.write([SaveBaseline(held_by_stream, DEVICE, learned())])
    with pytest.raises(ConflictError):
        store.recordings_folder(held_by_stream)
    assert store.people() == []
    save(store, "Ana", learned())
    assert store.people() == [PersonInfo("Ana", 1, 0)]


def test_erasing_an_unknown_person_says_so(store):
    with pytest.raises(NotFoundError):
        store.erase(store.person("Ana"))


def test_an_erase_that_was_cut_short_is_finished_at_the_next_start(folder):
    with Store(folder) as store:
        fill(store, "Ana Erasable")
    with closing(sqlite3.connect(store.folder.store_file)) as connection:
        connection.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = OFF;"
            "INSERT INTO erasures SELECT folder FROM people; DELETE FROM people;"
        )
    assert b"Erasable" in bytes_in(folder)
    Store(folder).close()
    assert b"Erasable" not in bytes_in(folder)
    assert b"signal-0" not in bytes_in(folder)


def test_a_closed_store_refuses_work(store):
    store.close()
    with pytest.raises(StoreError, match="closed"):
        store.people()
