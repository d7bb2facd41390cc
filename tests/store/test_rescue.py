import random

import pytest

from baseline_rt.errors import BaselineError, ConflictError, StoreError
from baseline_rt.store.errors import DamagedStoreError
from baseline_rt.store.history import history, list_baselines
from baseline_rt.store.rescue import rescue
from baseline_rt.store.store import Store
from baseline_rt.store.writes import SaveBaseline
from tests.store.samples import DEVICE, fill, numbered

PAGE = 16384


@pytest.fixture
def file(folder):
    with Store(folder) as store:
        ana = fill(store, "Ana")
        store.write(SaveBaseline(ana, DEVICE, numbered(number)) for number in range(30))
    return store.folder.store_file


def sound_baselines(folder):
    with Store(folder) as store:
        found = []
        for known in store.people():
            person = store.person(known.name)
            history(store, person)
            found += [store.baseline(info.id) for info in list_baselines(store, person)]
        return found


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: 30 * PAGE] + bytes(3 * PAGE) + data[33 * PAGE :],
        lambda data: data[: -2 * PAGE],
    ],
    ids=["pages lost", "cut off"],
)
def test_rescue_saves_all_but_what_was_hit(file, tmp_path, damage):
    file.write_bytes(damaged := damage(file.read_bytes()))
    with pytest.raises(DamagedStoreError, match="people rescue"):
        Store(file.parent)
    (ana,) = rescue(file.parent, tmp_path / "new")
    assert 28 <= ana.n_baselines == len(sound_baselines(tmp_path / "new")) < 32
    assert ana.n_streams == 1
    assert file.read_bytes() == damaged
    with Store(tmp_path / "new") as store:
        assert len(store.recordings(store.person("Ana"))) == 1
        assert len(history(store, store.person("Ana")).series[0].screenings) == 1
        assert store.holders() == {"stream-0": None}


def test_whatever_the_damage_the_rescued_store_is_sound(file, tmp_path):
    sound, rng, n_saved = file.read_bytes(), random.Random(0), 0
    for attempt in range(10):
        at, size = rng.randrange(len(sound)), rng.choice([1, 512, PAGE])
        file.write_bytes(sound[:at] + rng.randbytes(size) + sound[at + size :])
        try:
            rescue(file.parent, tmp_path / str(attempt))
        except BaselineError:
            continue
        n_saved += len(sound_baselines(tmp_path / str(attempt)))
    assert n_saved > 150


def test_a_file_that_is_no_store_gives_no_new_folder(file, tmp_path):
    file.write_bytes(b"something else" * 99)
    with pytest.raises(StoreError, match="Nothing can be read"):
        rescue(file.parent, tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_rescue_overwrites_no_store(file):
    with pytest.raises(ConflictError):
        rescue(file.parent, file.parent)
