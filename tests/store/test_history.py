import numpy as np
import pytest

from baseline_rt.errors import NotFoundError
from baseline_rt.store.history import MAX_COMPARED, Screened, history
from baseline_rt.store.writes import SaveBaseline, SaveScreening, SaveSummary
from tests.store.samples import DEVICE, learned, numbered, screening, summary


def raised(number, by_db, **changes):
    statistics = learned().statistics
    return numbered(number, statistics=statistics._replace(mean=statistics.mean + by_db), **changes)


def history_of(store, *baselines, since=-np.inf):
    store.write(SaveBaseline(store.person("Ana"), DEVICE, baseline) for baseline in baselines)
    return history(store, store.person("Ana"), since)


def test_distances_are_the_rms_difference_in_db(store):
    one_feature = np.eye(20)[7] * np.sqrt(20)
    found = history_of(store, raised(1, 0), raised(2, 3), raised(3, one_feature, kind="passive"))
    (series,) = found.series
    assert series.latest_id == numbered(2).id
    assert [each.from_previous_db for each in series.baselines][:2] == [None, 3]
    assert [each.from_latest_db for each in series.baselines][:2] == [3, 0]
    assert series.distances.db[0] == pytest.approx([0, 3, 1], abs=2e-3)
    assert series.distances.db == np.transpose(series.distances.db).tolist()


def test_band_means_are_given_channel_by_channel(store):
    (shown,) = history_of(store, learned()).series[0].baselines
    mean_db = learned().mean[learned().feature_names.index("AF7.alpha")]
    assert shown.band_means_db["alpha"][1] == pytest.approx(mean_db, abs=1e-3)


def test_channel_order_and_case_add_no_distance(store):
    reordered = numbered(2).for_channels(["tp10", "AF8", "af7", "TP9"])
    (series,) = history_of(store, numbered(1), reordered).series
    assert series.distances.db == [[0, 0], [0, 0]]


def test_conditions_are_never_compared(store):
    found = history_of(store, numbered(1), numbered(2, condition="eyes_closed"), numbered(3))
    assert [(series.condition, len(series.baselines)) for series in found.series] == [
        ("eyes_open", 2),
        ("eyes_closed", 1),
    ]


def test_the_matrix_covers_only_the_latest(store):
    (series,) = history_of(store, *map(numbered, range(MAX_COMPARED + 2))).series
    assert series.distances.ids == [each.id for each in series.baselines[2:]]


def test_screening_shows_which_were_kept(store):
    history_of(store, numbered(1), numbered(2), numbered(3))
    first, second, third = (numbered(number).id for number in (1, 2, 3))
    verdicts = screening(third, kept=[second], dropped=[first])
    store.write([SaveScreening(store.person("Ana"), verdicts)])
    (series,) = history_of(store).series
    assert series.screenings == [Screened(third, [second], [first], None)]
    assert series.latest_screening == verdicts


def test_since_leaves_out_what_came_before(store):
    early, late = summary("early", started_at=1.0), summary("late", started_at=9.0)
    store.write(SaveSummary(store.person("Ana"), each) for each in (late, early))
    assert history_of(store).streams == [early, late]
    baselines = numbered(1), numbered(2, condition="eyes_closed"), raised(7, 2, kind="passive")
    found = history_of(store, *baselines, since=5)
    assert found.streams == [late]
    assert [each.from_latest_db for series in found.series for each in series.baselines] == [2]


def test_an_unknown_person_has_no_history(store):
    with pytest.raises(NotFoundError):
        history(store, store.person("Ana"))
