import numpy as np
import pytest

from baseline_rt import Baseline, Engine
from baseline_rt.screening.history import is_short, screen_history
from tests.studies.synthetic import muse_baseline, muse_recording


@pytest.fixture(scope="module")
def today():
    return muse_baseline(0, seconds=20)


@pytest.fixture(scope="module")
def like_today():
    return [muse_baseline(seed) for seed in range(1, 7)]


def verdicts(outcome):
    return {verdict.baseline_id: verdict for verdict in outcome.message.verdicts}


def test_a_near_baseline_is_pooled_and_a_far_one_is_not(today, like_today):
    near, far = like_today[0], muse_baseline(9, gains=[0.3, 1, 1, 0.3])
    outcome = screen_history(today, [far, near], t=20, pool=True)
    assert [(name, each.kept) for name, each in verdicts(outcome).items()] == [
        (near.id, True),
        (far.id, False),
    ]
    assert "provably nearer" in verdicts(outcome)[far.id].reason
    assert outcome.pooled.pooled_from == [today.id, near.id]
    assert (outcome.message.baseline_id, outcome.message.pooled_id) == (today.id, outcome.pooled.id)


def test_by_default_history_is_judged_but_not_pooled(today, like_today):
    outcome = screen_history(today, like_today[:1], t=20)
    assert outcome.message.verdicts[0].kept
    assert outcome.pooled is outcome.message.pooled_id is None


def test_the_nearest_is_not_pooled_when_it_is_far(today):
    outcome = screen_history(today, [muse_baseline(1, gains=[1, 2, 1, 1])], t=20, pool=True)
    [verdict] = outcome.message.verdicts
    assert not verdict.kept
    assert verdict.reason.startswith("AF7 is")
    assert outcome.pooled is None


def test_history_weighs_a_fifth_and_the_pool_can_be_stored_and_used(today, like_today):
    pooled = screen_history(today, like_today, t=20, pool=True).pooled
    assert len(pooled.pooled_from) == 4
    assert today.windows.weights.sum() / pooled.windows.weights.sum() == pytest.approx(0.8, 1e-3)
    stored = Baseline.from_bytes(pooled.to_bytes())
    engine = Engine(today.channels, today.rate_hz, baseline=stored, alignment="riemann")
    frames = [m for m in engine.run(muse_recording(8, 20)) if m.type == "frame" and m.usable]
    assert np.abs(np.median([frame.zscores for frame in frames], axis=0)).max() < 1.5


def test_other_conditions_and_settings_are_never_screened(today):
    others = [muse_baseline(1, condition="eyes_closed"), muse_baseline(2, reference="average")]
    assert screen_history(today, [*others, today], t=20, pool=True) is None


def test_no_window_is_counted_twice(today, like_today):
    first, second = like_today[:2]
    replayed = muse_baseline(1, created_at=1e9).for_channels(today.channels[::-1])
    assert replayed.id != first.id
    earlier = [second.pooled_with([first]), first, replayed, first, second]
    outcome = screen_history(today, earlier, t=20, pool=True)
    assert sorted(each.baseline_id for each in outcome.message.verdicts) == sorted(
        [first.id, second.id]
    )


def test_the_order_of_a_stored_baselines_channels_does_not_matter(today, like_today):
    reordered = like_today[0].for_channels(today.channels[::-1])
    assert screen_history(today, [reordered], t=20) == screen_history(today, like_today[:1], t=20)


@pytest.mark.parametrize(
    "settings", [{"bands": {"theta": (4, 8)}}, {"reference": "average"}, {"window_s": 4}]
)
def test_unusual_settings_are_screened_too(settings):
    today, earlier = (muse_baseline(seed, 20, **settings) for seed in (0, 1))
    [verdict] = screen_history(today, [earlier], t=20).message.verdicts
    assert 0 < verdict.distance < 2


def test_only_a_brief_calibration_of_ones_own_is_short(today, like_today):
    assert is_short(today)
    assert not is_short(muse_baseline(0, seconds=60))
    assert not is_short(today.pooled_with(like_today[:1]))
