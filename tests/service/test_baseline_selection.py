"""Which baseline a stream takes, and when it is told."""

from urllib.parse import quote

import numpy as np

from tests.servers import MUSE, read_until, wait_for


def state(service, stream):
    return service.http.get(f"/streams/{stream}").json()


def test_done_keeps_its_place_however_fast_the_samples_come(service, person, muse):
    stream = service.open(person=person)
    with service.connect(f"/streams/{stream}/ws") as client:
        (baseline,) = service.calibrate(stream, muse(30))["baseline_ids"]
        before = read_until(client, type="calibration", state="done")
        after = read_until(client, type="frame", t=30.0)
    assert after[0]["type"] == "config"
    assert after[0]["baseline_id"] == baseline
    assert sum(message["type"] == "frame" for message in after) > 20
    revision = None
    for message in before + after:
        if message["type"] == "config":
            revision, has_baseline = message["revision"], message["baseline_id"] is not None
        elif message["type"] == "frame":
            assert message["revision"] == revision
            assert (message["aligned"] is not None) == has_baseline


def test_a_stream_takes_its_persons_latest_unless_it_names_one(service, person, muse):
    stream = service.open(person=person)
    (older,) = service.calibrate(stream, muse(22))["baseline_ids"]
    (newer,) = service.calibrate(stream, muse(22))["baseline_ids"]

    def taken(**request):
        return state(service, service.open(**request))["baseline_id"]

    assert taken(person=person) == newer
    assert taken(person=person, channels=[name.lower() for name in reversed(MUSE)]) == newer
    assert taken(person=person, baseline=older) == older
    assert taken(person=person, condition="eyes_closed") is None
    assert taken(person=person, settings={"window_s": 4}) is None
    assert taken(person=person, device="simulator") is None
    assert taken(person=f"not {person}") is None
    assert taken() is None

    request = {"device": "push", "channels": MUSE[:2], "rate_hz": 256, "baseline": older}
    mismatch = service.http.post("/streams", json=request)
    assert mismatch.status_code == 422
    assert "channels" in mismatch.json()["detail"]


def test_a_passive_baseline_stands_in_but_never_outranks_an_explicit_one(service, person, muse):
    first = service.open(person=person)
    service.push(first, muse(70))
    passive = state(service, first)["baseline_id"]
    path = f"/people/{quote(person)}/baselines"
    assert [each["id"] for each in service.http.get(path).json()] == [passive]

    second = service.open(person=person)
    assert state(service, second)["baseline_id"] == passive
    service.push(second, muse(70))
    assert state(service, second)["baseline_id"] not in (passive, None)

    (explicit,) = service.calibrate(second, muse(22))["baseline_ids"]
    third = service.open(person=person)
    service.push(third, muse(70))
    assert len(service.http.get(path).json()) == 4
    assert state(service, third)["baseline_id"] == explicit
    assert state(service, service.open(person=person))["baseline_id"] == explicit


def test_a_new_person_gets_their_own_baseline_and_history(service, person, muse):
    other = f"not {person}"
    stream = service.open(person=person)
    path = f"/streams/{stream}"
    with service.pushing(stream) as push:
        service.http.post(f"{path}/calibration", json={"seconds": 20})
        push(muse(25))
        (baseline,) = service.calibration_outcome(stream)["baseline_ids"]
        assert service.http.patch(path, json={"person": other}).json()["baseline_id"] is None
        push(muse(10))
    assert service.http.patch(path, json={"person": person}).json()["baseline_id"] == baseline
    for name, seconds in (person, 25), (other, 10):
        (summary,) = service.http.get(f"/people/{quote(name)}/history").json()["streams"]
        assert summary["seconds"] == seconds


def test_a_summary_weighs_the_usable_frames_by_their_reliability(service, person, muse):
    muse.simulator.start("blink", seconds=1)
    stream = service.open(person=person)
    with service.connect(f"/streams/{stream}/ws?types=frame") as client:
        service.push(stream, np.concatenate([muse(10), np.zeros((2560, 4))]))
        frames = [m for m in read_until(client, type="frame", t=20.0) if m["type"] == "frame"]
    service.http.delete(f"/streams/{stream}")
    (summary,) = service.http.get(f"/people/{quote(person)}/history").json()["streams"]
    usable = [frame for frame in frames if frame["usable"]]
    features, weights = (
        [each[key] for each in usable[::4]] for key in ("features", "feature_reliability")
    )
    means_db = np.average(features, axis=0, weights=weights)
    assert 0 < summary["usable_share"] == len(usable) / len(frames) < 1
    np.testing.assert_allclose(summary["band_means_db"]["theta"], means_db[1::5], atol=1e-3)


def test_a_cancelled_calibration_leaves_the_old_baseline(service, muse):
    stream = service.open()
    (baseline,) = service.calibrate(stream, muse(22))["baseline_ids"]
    path = f"/streams/{stream}/calibration"
    assert service.http.post(path).json()["protocol"] == "standard"
    assert service.http.post(path, json={"protocol": "quick"}).status_code == 409
    with service.connect(f"/streams/{stream}/ws") as client:
        greeting = read_until(client, type="status")
    assert [message["type"] for message in greeting] == ["config", "calibration", "status"]
    assert service.http.delete(path).json()["state"] == "cancelled"
    assert state(service, stream)["baseline_id"] == baseline


def test_a_short_calibration_is_screened_against_history(service, person, muse):
    stream = service.open(person=person)
    (earlier,) = service.calibrate(stream, muse(62), seconds=60)["baseline_ids"]
    with service.connect(f"/streams/{stream}/ws") as client:
        request = {"seconds": 20, "pool_history": True}
        service.http.post(f"/streams/{stream}/calibration", json=request)
        service.push(stream, muse(22))
        screening = read_until(client, type="screening")[-1]
        assert [(each["baseline_id"], each["kept"]) for each in screening["verdicts"]] == [
            (earlier, True)
        ]
        assert read_until(client, type="config")[-1]["baseline_id"] == screening["pooled_id"]
    assert state(service, service.open(person=person))["baseline_id"] == screening["pooled_id"]


def test_an_erase_reaches_a_stream_that_borrowed_the_baseline(service, person, muse):
    (baseline,) = service.calibrate(service.open(person=person), muse(22))["baseline_ids"]
    borrower = service.open(person=f"not {person}", baseline=baseline)
    assert service.http.delete(f"/people/{quote(person)}").status_code == 204
    assert state(service, borrower)["baseline_id"] is None


def test_streams_with_no_person_still_store_after_those_are_erased(service, muse):
    stream = service.open()
    service.calibrate(stream, muse(22))
    assert service.http.delete("/people/anonymous").status_code == 204
    (baseline,) = service.calibrate(stream, muse(22))["baseline_ids"]
    stored = wait_for(service.http.get("/people/anonymous/baselines").json)
    assert [each["id"] for each in stored] == [baseline]


def test_a_stream_moves_between_conditions_and_never_mixes_them(service, person, muse):
    stream = service.open(person=person)
    path = f"/streams/{stream}"
    service.http.post(f"{path}/calibration", json={"protocol": "eyes_open_closed"})
    service.push(stream, muse(150))
    eyes_open, eyes_closed = service.calibration_outcome(stream)["baseline_ids"]
    assert state(service, stream)["baseline_id"] == eyes_open
    closed = service.http.patch(path, json={"condition": "Eyes closed"}).json()
    assert (closed["condition"], closed["baseline_id"]) == ("eyes_closed", eyes_closed)
    assert service.http.patch(path, json={"baseline": eyes_open}).json()["condition"] == "eyes_open"
    mixed = service.http.patch(path, json={"baseline": eyes_open, "condition": "eyes_closed"})
    assert mixed.status_code == 422


def test_an_erased_wearer_is_not_stored_again_as_anonymous(service, person, muse):
    service.http.delete("/people/anonymous")
    stream, heir = service.open(person=person), f"not {person}"
    service.push(stream, muse(10))
    assert service.http.delete(f"/people/{quote(person)}").status_code == 204
    service.push(stream, muse(90))
    assert state(service, stream)["baseline_kind"] == "passive"
    service.http.patch(f"/streams/{stream}", json={"person": heir})
    service.push(stream, muse(5))
    assert len(service.http.get(f"/people/{quote(heir)}/history").json()["streams"]) == 1
    assert not {person, "anonymous"} & {each["name"] for each in service.http.get("/people").json()}
