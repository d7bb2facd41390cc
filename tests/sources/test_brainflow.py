import json
import os
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pytest

from baseline_rt.errors import ConflictError, InvalidInputError
from baseline_rt.profiles import find_profile, profiles
from baseline_rt.sources.brainflow.child import load_board_shim
from baseline_rt.sources.brainflow.source import scanned_unit
from baseline_rt.sources.simulator import Simulator
from baseline_rt.sources.source import FatalSourceError
from tests.sources.bench import drivers, wait_until
from tests.sources.emulators import radio_boards
from tests.sources.emulators.playback import write_muse_playback


@pytest.fixture
def plug_in(bench, tmp_path):
    emulator = pytest.importorskip(
        "tests.sources.emulators.cyton", reason="needs a pseudo-terminal"
    )
    boards = []

    def plug_in(**options):
        boards.append(board := emulator.Cyton(tmp_path / f"tty{len(boards)}", **options))
        bench.supervisor.serial_ports += (str(board.path),)
        return board, bench.open(board.profile.id, address=str(board.path))

    yield plug_in
    for board in boards:
        board.unplug()


def test_every_profile_agrees_with_its_driver():
    shim = load_board_shim()
    for profile in profiles().values():
        if profile.driver == "brainflow":
            board = shim.BoardShim.get_board_descr(profile.board_id)
            assert board["sampling_rate"] == profile.rate_hz
            assert len(board["eeg_channels"]) == len(profile.channels)
            assert board.get("eeg_names", "ch1,ch2,ch3,ch4") == ",".join(profile.channels)
            assert {"timestamp_channel", "package_num_channel"} <= board.keys()


def test_cyton_and_daisy_survive_lost_packets_an_unplugged_dongle_and_a_crash(bench, plug_in):
    pairs = [plug_in(), plug_in(daisy=True)]
    for board, tap in pairs:
        tap.wait_for_rows(50)
        np.testing.assert_allclose(tap.rows[:50], board.sent[:50], atol=1e-3)
        with pytest.raises(ConflictError):
            bench.open("cyton", address=str(board.path))
        board.n_to_lose = 10
        assert wait_until(tap.gaps.copy)[0][1] == 10 * board.profile.rate_hz / 250
        board.unplug()
    for board, tap in pairs:
        tap.wait_for("stalled")
        tap.wait_for("reconnecting", "There is no serial port")
        board.plug_in()
    for _, tap in pairs:
        assert tap.wait_for("streaming").reconnects == 1
    for child in drivers():
        child.kill()
    for _, tap in pairs:
        tap.wait_for("reconnecting", "ended with code")
        assert tap.wait_for("streaming").reconnects == 2
        assert len(tap.gaps) == 3
    bench.run(bench.supervisor.close())
    assert drivers() == []
    wait_until(lambda: all(board.commands.endswith("s") for board, _ in pairs))


def test_a_muse_plays_back_with_its_lost_packets(bench, config_folder):
    signal = Simulator().read(2560)
    device = write_muse_playback(config_folder, signal, lost_packets=[5, 6])
    tap = bench.open(device, channels=["tp10", "TP9"], rename={"TP9": "left"})
    tap.wait_for_rows(120)
    assert tap.layout.channels == ("TP10", "left")
    assert tap.gaps == [(60, 24)]
    np.testing.assert_allclose(tap.rows[:60], signal[:60, [3, 0]], atol=1e-5)


@pytest.fixture
def radio_log(tmp_path, monkeypatch):
    """Drivers' processes get the emulator in place of BrainFlow. Gives what it has noted."""
    (package := tmp_path / "brainflow").mkdir()
    (package / "__init__.py").touch()
    shutil.copy(radio_boards.__file__, package / "board_shim.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return lambda: json.loads((package / "log.json").read_text())


def test_a_ganglions_firmware_is_detected(bench, radio_log):
    bench.open("ganglion-native", address="Ganglion-12ab").wait_for("streaming")
    assert radio_log()["other_info"] == "fw:auto"


def test_a_muse_is_disconnected_though_its_driver_takes_four_seconds(bench, radio_log):
    tap = bench.open("muse-2", address="Muse-12AB")
    tap.wait_for("streaming")
    bench.run(tap.link.stop())
    assert radio_log()["disconnected"]


def test_a_driver_dies_with_its_parent():
    code = """
import asyncio
from unittest.mock import Mock
from baseline_rt.api import SourceRequest
from baseline_rt.sources.supervisor import Supervisor
async def main():
    link = Supervisor().open(SourceRequest(device="synthetic"))
    link.start(Mock(on_samples=lambda *_: print(flush=True)))
    await asyncio.sleep(60)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline()
        [child] = drivers(parent.pid)
        parent.kill()

    def is_gone():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(is_gone)


def test_a_board_that_brainflow_lacks_fails_for_good(bench, config_folder):
    profile = 'driver = "brainflow"\nboard_id = 9999\nchannels = ["Cz"]\nrate_hz = 250'
    (config_folder / "devices" / "future.toml").write_text(profile)
    assert "UNSUPPORTED_BOARD" in bench.open("future").wait_for("failed").advice


def test_a_request_cannot_name_a_file_as_its_port(bench, tmp_path):
    (file := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InvalidInputError, match="was not found"):
        bench.open("cyton", address=str(file))


SCAN = """\
[12:00:01] [board_logger] [trace] address 11:22:33:44:55:66
[12:00:01] [board_logger] [trace] identifier Kitchen speaker
[12:00:02] [board_logger] [trace] address 00:55:DA:B0:00:01
[12:00:02] [board_logger] [trace] identifier Muse-0001
"""


def test_the_scans_log_names_the_unit_to_return_to():
    muse = find_profile("muse-2")
    assert scanned_unit(SCAN, muse) == ("00:55:DA:B0:00:01", "Muse-0001")
    assert scanned_unit("", muse) is None
    with pytest.raises(FatalSourceError, match="Muse-0001, Muse-0002"):
        scanned_unit(SCAN + SCAN.replace("01\n", "02\n"), muse)
