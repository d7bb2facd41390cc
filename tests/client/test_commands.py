"""`calibrate` and `watch`, as real processes."""

import json
import os
import signal
import subprocess
import sys

import pytest
from rich.console import Console

from baseline_rt.cli.stream_view import StreamView
from tests.servers import wait_for
from tests.wearers import Wearer

posix_only = pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")


def start(*arguments):
    command = [sys.executable, "-m", "baseline_rt", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    out, err = process.communicate(timeout=120)
    return process.returncode, out, err


def test_calibrate_prompts_each_step_on_the_only_stream(client):
    stream = client.open_stream("simulator", speed=200).id
    code, out, err = finish(start("calibrate", "--protocol", "eyes_open_closed", "--json"))
    assert code == 0
    assert client.stream_info(stream).baseline_id in json.loads(out)["baseline_ids"]
    assert (err.count("Keep your eyes open"), err.count("close your eyes")) == (1, 1)


def test_a_failed_calibration_names_the_electrode_and_exits_1(client):
    client.open_stream("simulator", stream="default", speed=200)
    client.set_fault("flat", channels=["AF7", "AF8", "TP10"])
    code, out, _ = finish(start("calibrate", "--seconds", "20"))
    assert code == 1
    assert "failed" in out
    assert "AF7" in out


@posix_only
def test_ctrl_c_cancels_the_calibration(client):
    client.open_stream("simulator", stream="default")
    process = start("calibrate")
    assert "Sit still" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    code, out, _ = finish(process)
    assert (code, client.stream_info().calibration.state) == (130, "cancelled")
    assert "cancelled" in out


def test_with_several_streams_one_must_be_named(server):
    ids = [server.open(), server.open()]
    code, _, err = finish(start("watch"))
    assert (code, err) == (1, f"error: 2 streams are open. Name one: {', '.join(ids)}.\n")


def test_watch_prints_json_into_a_pipe_until_the_stream_stops(server, client):
    wearer = Wearer(server)
    process = start("watch")
    wait_for(lambda: client.stream_info().clients)
    wearer.wear(2)
    client.close_stream()
    code, out, _ = finish(process)
    types = [json.loads(line)["type"] for line in out.splitlines()]
    assert (code, types[0], types.count("frame")) == (0, "config", 8)


def test_the_view_shows_names_as_text_an_alert_and_then_staleness(server, client):
    wearer = Wearer(server, channels=["[red]TP9", "AF7", "AF8", "TP10"])
    wearer.start("noise", "AF8")
    view, messages = StreamView(), client.messages()

    def screen_after(is_awaited):
        while not is_awaited(message := next(messages)):
            view.take(message)
        view.take(message)
        with (console := Console(width=200)).capture() as capture:
            console.print(view.draw())
        return capture.get()

    screen_after(lambda message: message.type == "status")
    wearer.wear(1)
    live = screen_after(lambda message: message.type == "frame")
    assert all(text in live for text in ("[red]TP9", "alpha", "electrode noise at AF8", "Reliab"))
    stale = screen_after(lambda message: message.type == "status" and message.state == "stalled")
    assert "Stale" in stale
    assert "Reliability" not in stale
