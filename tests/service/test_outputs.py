import json
import select
import socket
import time
import uuid

import numpy as np
import pylsl
import pytest
from pythonosc.osc_message import OscMessage

from baseline_rt.api import Outputs
from baseline_rt.service.errors import ForbiddenError
from baseline_rt.service.options import ServiceOptions
from baseline_rt.service.outputs.output import check_allowed
from tests.servers import MUSE, read_until


def inlet_of(name):
    (info,) = pylsl.resolve_byprop("name", name, timeout=30)
    inlet = pylsl.StreamInlet(info, recover=False)
    inlet.open_stream(30)
    return inlet


def test_osc_to_another_host_needs_the_operators_word():
    """Only the rule is tried here; nothing is sent."""
    outputs = Outputs(osc={"host": "stage.example", "port": 9000})
    with pytest.raises(ForbiddenError, match="--allow-osc-host"):
        check_allowed(outputs, ServiceOptions())
    check_allowed(outputs, ServiceOptions(allow_osc_host=["stage.example"]))


def waiting_osc(receiver):
    while select.select([receiver], [], [], 0)[0]:
        message = OscMessage(receiver.recv(65_535))
        yield message.address, message.params


def test_osc_carries_frames_and_alerts(service, muse):
    received = {}
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        stream = service.open(outputs={"osc": {"port": receiver.getsockname()[1]}})
        service.http.post(f"/streams/{stream}/calibration", json={"seconds": 30})
        with service.pushing(stream) as push, service.connect(f"/streams/{stream}/ws") as client:
            for t in range(0, 72, 2):  # in steps, since UDP drops what a full buffer cannot take
                if t == 32:
                    muse.simulator.start("gain", ["AF7"], size=4)
                push(muse(2))
                received.update(waiting_osc(receiver))
            frame = read_until(client, type="frame", t=72.0)[-1]
    latest = {key.removeprefix(f"/baseline-rt/{stream}/"): each for key, each in received.items()}
    for name in ("features", "zscores", "relative", "aligned", "quality"):
        np.testing.assert_allclose(latest[name], frame[name], rtol=1e-6)
    assert latest["reliability"] == pytest.approx([frame["reliability"], +frame["usable"]])
    assert latest["drift"][1:4] == ["raised", "electrode_level", "AF7"]


def test_lsl_carries_frames_and_alerts_and_follows_the_alignment(service, muse):
    stream = uuid.uuid4().hex
    request = {"device": "push", "channels": MUSE, "rate_hz": 256, "outputs": {"lsl": True}}
    assert service.senders_end.http.put(f"/streams/{stream}", json=request).status_code == 201
    features, drift = (inlet_of(f"baseline-rt {stream} {name}") for name in ("features", "drift"))
    with service.connect(f"/streams/{stream}/ws") as client:
        service.calibrate(stream, muse(32), seconds=30)
        config, frame = read_until(client, type="config")[-1], read_until(client, type="frame")[-1]
    values, stamp = features.pull_sample(30)
    np.testing.assert_allclose(values, frame["features"], rtol=1e-6)
    assert stamp - pylsl.local_clock() + time.time() == pytest.approx(frame["timestamp"], abs=0.5)
    assert features.info(30).get_channel_labels() == config["feature_names"]

    service.http.patch(f"/streams/{stream}", json={"alignment": "riemann"})
    muse.simulator.start("gain", ["AF7"], size=4)
    service.push(stream, muse(40))
    assert json.loads(drift.pull_sample(30)[0][0])["channels"] == ["AF7"]
    assert inlet_of(f"baseline-rt {stream} aligned").channel_count == 50


def test_feedback_goes_out_over_the_websocket_lsl_and_osc(service, muse):
    stream, fields = uuid.uuid4().hex, ["power_db", "value", "threshold", "reward", "held"]
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        outputs = {"lsl": True, "osc": {"port": receiver.getsockname()[1]}}
        request = {"device": "push", "channels": MUSE, "rate_hz": 256, "outputs": outputs}
        service.senders_end.http.put(f"/streams/{stream}", json=request)
        refusal = service.http.patch(
            f"/streams/{stream}", json={"settings": {"feedback": {"channels": ["Cz"]}}}
        )
        assert refusal.is_client_error
        assert "names Cz" in refusal.text
        info = service.http.patch(f"/streams/{stream}", json={"settings": {"feedback": {}}}).json()
        assert info["settings"]["feedback"]["metric"] == "alpha"
        inlet = inlet_of(f"baseline-rt {stream} feedback")
        with service.connect(f"/streams/{stream}/ws?types=feedback") as client:
            service.push(stream, muse(2))
            messages = read_until(client, type="feedback", t=2.0)
        sent = [[each[name] for name in fields] for each in messages if each["type"] == "feedback"]
        assert len(sent) == 64
        np.testing.assert_allclose([inlet.pull_sample(30)[0] for _ in sent], sent, rtol=1e-6)
        by_osc = [values for to, values in waiting_osc(receiver) if to.endswith("/feedback")]
    np.testing.assert_allclose(by_osc, sent, rtol=1e-6)
    assert (inlet.info(30).get_channel_labels(), inlet.info(30).nominal_srate()) == (fields, 32)
