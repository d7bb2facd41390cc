import logging

import numpy as np
import pytest
import trustme

from baseline_rt.errors import ConflictError, InvalidInputError
from baseline_rt.sources.cortex import source as cortex_source
from tests.sources.bench import wait_until
from tests.sources.emulators.cortex import CLIENT_ID, EPOC, SECRET, SENSORS, TOKEN


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(cortex_source, "POLL_S", 0.02)


def test_a_headset_is_approved_connected_read_and_released(cortex, bench):
    cortex.approved = False
    tap = bench.open("EPOC_X")
    tap.wait_for("connecting", "Approve")
    cortex.approved = True
    tap.wait_for_rows(32)
    expected = cortex.signal[:32].copy()
    expected[20] = np.nan  # Cortex made it up.
    np.testing.assert_array_equal(tap.rows[:32], expected)
    assert (list(tap.layout.channels), tap.layout.rate_hz) == (SENSORS, 128)
    assert tap.contacts[0] == [1] * 13 + [0.5]
    with pytest.raises(ConflictError):
        bench.open("epoc-x", address=EPOC.lower())
    cortex.n_to_lose, cortex.markers = 3, [{"label": "cue", "value": 7}]
    assert wait_until(lambda: tap.markers)[0][0] == "cue"
    assert wait_until(lambda: tap.gaps)[0][1] == 3
    bench.run(tap.link.stop())
    assert dict(cortex.calls)["authorize"]["debit"] == 1
    assert wait_until(lambda: dict(cortex.calls).get("updateSession"))["status"] == "close"


@pytest.mark.parametrize("code", [0, 1, 11, 103])
def test_a_warning_that_ends_the_session_brings_back_the_same_headset(cortex, bench, code):
    tap = bench.open("epoc-x")
    tap.wait_for("streaming")
    cortex.headsets = {"EPOCX-STRANGER": "connected"}
    cortex.warnings.append({"code": code, "message": {"sessionId": "session-1"}})
    tap.wait_for("reconnecting", "It sees: EPOCX-STRANGER")
    cortex.headsets = {"EPOCX-STRANGER": "connected", EPOC: "discovered"}
    assert tap.wait_for("streaming").reconnects == 1
    assert dict(cortex.calls)["createSession"]["headset"] == EPOC


@pytest.mark.parametrize(
    ("method", "code", "state", "advice"),
    [
        ("requestAccess", -32033, "connecting", "Sign in"),
        ("authorize", -32021, "failed", "client id and secret"),
        ("authorize", -32003, "connecting", "internet"),
        ("createSession", -32019, "failed", "no sessions left"),
        ("createSession", -32015, "connecting", "new one"),
        ("subscribe", -32024, "failed", "raw EEG"),
        ("subscribe", -32232, "failed", "raw EEG"),
        ("authorize", -32002, "failed", "BASELINE_RT_CORTEX_LICENSE"),
    ],
)
def test_an_error_becomes_advice(cortex, bench, method, code, state, advice):
    cortex.errors[method] = [code]
    tap = bench.open("epoc-x")
    assert str(code) in tap.wait_for(state, advice).advice
    if state != "failed":
        tap.wait_for("streaming")


def test_a_refusal_inside_a_successful_reply_stops_the_retries(cortex, bench):
    cortex.refusal = -32016
    bench.open("epoc-x").wait_for("failed", "does not cover raw EEG")
    assert cortex.count("createSession") == 1


def test_an_unknown_refusal_spends_three_sessions_and_no_more(cortex, bench):
    cortex.refusal = -32999
    bench.open("epoc-x").wait_for("failed", "-32999")
    assert cortex.count("createSession") == 3


def test_an_undetected_user_is_explained(cortex, bench):
    cortex.warnings.append({"code": 11, "message": ""})
    bench.open("epoc-x").wait_for(advice="which user of this computer")


def test_no_secret_reaches_a_status_or_a_log(cortex, bench, caplog):
    caplog.set_level(logging.DEBUG)
    cortex.errors = {"authorize": [-1], "subscribe": [-2]}  # Their messages quote the request.
    tap = bench.open("epoc-x")
    tap.wait_for_rows(1)
    said = f"{tap.statuses}{caplog.text}"
    assert "Bad call" in said
    assert not any(secret in said for secret in (CLIENT_ID, SECRET, TOKEN))


def test_sessions_that_keep_breaking_do_not_drain_the_quota(cortex, bench, monkeypatch):
    monkeypatch.setattr(cortex_source, "MAX_SESSIONS", 2)
    cortex.errors["subscribe"] = [-32007] * 9
    bench.open("epoc-x").wait_for("connecting", "quota")
    assert cortex.count("authorize") == 2


def test_a_certificate_from_another_authority_gets_no_secret(cortex, bench, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    bench.open("epoc-x").wait_for("failed", "rootCA.pem")
    assert cortex.calls == []


def test_an_absent_cortex_is_explained_and_awaited(cortex, bench):
    cortex.stop()
    tap = bench.open("epoc-x")
    tap.wait_for("connecting", "same computer")
    cortex.start()
    tap.wait_for("streaming")


def test_two_headsets_need_an_address(cortex, bench):
    cortex.headsets |= {"EPOCX-SECOND": "connected", "INSIGHT-1": "connected"}
    bench.open("epoc-x").wait_for("failed", f"{EPOC}, EPOCX-SECOND.")


def test_missing_credentials_are_named(bench):
    with pytest.raises(InvalidInputError, match="BASELINE_RT_CORTEX_CLIENT_ID"):
        bench.open("insight")
