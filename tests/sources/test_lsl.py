import ctypes
import subprocess
import sys
import time

import numpy as np
import pylsl
import pytest

from baseline_rt.api import SourceRequest
from baseline_rt.errors import ConflictError, InvalidInputError
from baseline_rt.profiles import find_profile
from baseline_rt.sources.lsl.clock import SenderClock
from baseline_rt.sources.lsl.columns import read_columns
from baseline_rt.sources.lsl.inlet import OutletDescription
from baseline_rt.sources.lsl.outlets import Outlet, OutletFinder
from baseline_rt.sources.source import FatalSourceError
from tests.sources.bench import wait_until
from tests.sources.emulators import outlets
from tests.sources.emulators.outlets import INSIGHT, MUSE, unique

CYTON = find_profile("cyton")


def test_five_senders_give_their_eeg_on_unix_time(bench, sending):
    numbered = [f"ch{number}" for number in range(1, 9)]
    cases = [
        (outlets.muse_lsl(), MUSE, 0, (-1000, 999.5)),
        (outlets.bluemuse(), MUSE, 0, (-1000, 999.5)),
        (outlets.bluemuse(ticks_a_second=1000), MUSE, 0, (-1000, 999.5)),
        (outlets.petal(), MUSE, 0, (-1000, 999.5)),
        (outlets.openbci_gui(), numbered, 0, CYTON.rails_uv),
        (outlets.emotivpro(), INSIGHT, 3, None),
    ]
    taps = [bench.open("lsl", address=sending(sender).address) for sender, *_ in cases]
    wait_until(lambda: all(tap.n_rows >= 100 for tap in taps))
    for tap, (sender, channels, first, rails_uv) in zip(taps, cases, strict=True):
        expected = sender.signal[:100, first : first + len(channels)].copy()
        if channels == INSIGHT:
            expected[20] = np.nan  # The sender made it up.
        assert (list(tap.layout.channels), tap.layout.rails_uv) == (channels, rails_uv)
        np.testing.assert_array_equal(tap.rows[:100], expected)
        assert tap.gaps == []
        assert tap.stamps[-1] == pytest.approx(time.time(), abs=5)


def test_an_outlet_that_stalls_loses_packets_and_restarts(bench, sending):
    sender = sending(outlets.muse_lsl())
    sender.silent = True
    tap = bench.open("muse-2", via="lsl", address=sender.address)
    assert tap.wait_for(advice="battery").state == "connecting"
    with pytest.raises(ConflictError):
        bench.open("lsl", address=sender.address.lower())
    sender.silent = False
    tap.wait_for_rows(48)
    sender.n_to_lose = 1
    assert wait_until(lambda: tap.gaps)[0][1] == 12
    sender.stop()
    tap.wait_for("reconnecting")
    stranger = sending(outlets.muse_lsl())
    sender.start()
    assert tap.wait_for("streaming").reconnects == 1
    assert len(tap.gaps) == 2
    assert stranger.pushed_at == []


def test_two_matching_outlets_fail_and_a_missing_one_lists_those_seen(bench, sending):
    name, signal = unique(), np.zeros((12, 4))
    for source_id in ("left", "right"):
        sending(outlets.Sender(name, source_id, MUSE, signal))
    both, neither = bench.open("lsl", address=name), bench.open("lsl", address=unique())
    assert "'left', 'right'" in both.wait_for("failed").advice
    assert neither.wait_for(advice="Outlets seen: '").state == "connecting"


def test_markers_share_the_signals_clock_or_are_flagged(bench, sending):
    name = unique()
    markers = pylsl.StreamOutlet(pylsl.StreamInfo(name, "Markers", 1, 0, "string", name))
    tap = bench.open("lsl", address=sending(outlets.muse_lsl()).address, markers=name)
    tap.wait_for_rows(1)
    assert markers.wait_for_consumers(30)
    sent_at = time.time()
    markers.push_sample(["cue é"], pylsl.local_clock() - 10)
    markers.push_sample(["astray"], pylsl.local_clock() + 900)
    tap.wait_for("streaming", "another clock")
    wait_until(lambda: len(tap.markers) == 2)
    assert tap.markers[0] == ("cue é", pytest.approx(sent_at - 10, abs=1))
    assert tap.markers[1] == ("astray", pytest.approx(sent_at, abs=5))


def test_markers_in_another_encoding_are_spelled_out_and_a_cut_is_reported(bench, sending):
    name, lib = unique(), pylsl.lib.lib
    markers = pylsl.StreamOutlet(pylsl.StreamInfo(name, "Markers", 1, 0, "string", name))
    tap = bench.open("lsl", address=sending(outlets.muse_lsl()).address, markers=name)
    tap.wait_for_rows(1)
    assert markers.wait_for_consumers(30)
    lib.lsl_push_sample_str(markers.obj, (ctypes.c_char_p * 1)("grün".encode("latin-1")))
    for length in 1000, 5000:
        markers.push_sample(["x" * length])
    tap.wait_for("streaming", "cut to 4,096")
    wait_until(lambda: len(tap.markers) == 3)
    assert [label for label, _ in tap.markers] == [r"gr\xfcn", "x" * 1000, "x" * 4096]


def outlet(name="Muse", source_id="Muse01", uid="a", n_channels=5, host="pc", **fields):
    return Outlet(name, fields.pop("kind", "EEG"), source_id, host, uid, n_channels, 250, **fields)


def test_with_no_address_only_a_lone_outlet_is_taken():
    finder = OutletFinder(None, lambda each: each.is_eeg, "EEG")
    with pytest.raises(FatalSourceError, match="'Muse01', 'Muse02'"):
        finder.choose([outlet(), outlet(source_id="Muse02", uid="b")])
    assert finder.choose([outlet(kind="PPG", uid="b"), outlet()]).uid == "a"


def test_a_twin_that_ran_beside_the_lost_outlet_is_not_its_successor():
    finder = OutletFinder("a", lambda each: each.is_eeg, "EEG")
    early, late = outlet(uid="b", created_at=5), outlet(uid="c", created_at=20)
    finder.choose([outlet(created_at=10), early])
    finder.alive_until = 30
    assert finder.choose([early, late, outlet(uid="d", created_at=31)]).uid == "d"


def test_an_address_is_a_whole_name():
    blue = outlet("Muse-12AB (00:55:da:b0:00:01) EEG", "LSLBridge")
    assert all(map(blue.answers_to, ["muse-12ab", "00:55:DA:B0:00:01", f"{blue.name}@pc"]))
    assert not blue.answers_to("Muse-12")


@pytest.mark.parametrize(
    ("name", "source_id"),
    [
        ("Muse", "Muse00:55:DA:B0:00:01"),
        ("Muse", "Muse_00:55:DA:B0:00:01"),
        ("Muse_EEG", "0055DAB00001_eeg"),
        ("Muse-EEG (00:55:DA:B0:00:01)", "00:55:DA:B0:00:01_eeg"),
    ],
)
def test_a_mac_finds_every_muse_sender(name, source_id):
    assert all(map(outlet(name, source_id).answers_to, ["00:55:da:b0:00:01", "00-55-DA-B0-00-01"]))
    assert not outlet(name, source_id).answers_to("00:55:da:b0:00:02")


def test_openmuse_gives_an_athenas_names_and_its_own_rails(bench, sending):
    sender = sending(outlets.openmuse())
    tap = bench.open("muse-s-athena", via="lsl", address=sender.address, rename={"EEG_AF7": "Fp1"})
    tap.wait_for_rows(100)
    assert (tap.layout.channels, tap.layout.rails_uv) == (("TP9", "Fp1", "AF8", "TP10"), (0, 1450))
    np.testing.assert_array_equal(tap.rows[:100], sender.signal[:100, :4])


def test_a_sender_at_twice_its_stated_rate_is_reported_but_a_fast_replay_is_not(bench, sending):
    senders = [outlets.muse_lsl(true_rate_hz=512), outlets.muse_lsl(speed=4)]
    wrong, replayed = (bench.open("lsl", address=sending(each).address) for each in senders)
    wrong.wait_for("streaming", "about 512 samples a second, not 256")
    assert wrong.rate_problems[0][0] < 512  # before the first window is full
    replayed.wait_for_rows(2048)
    assert replayed.rate_problems == []


def columns(n_columns, profile=None, labels=None, units=None, types=None, name=None, **request):
    sender = outlet(name or "obci_eeg1", name or "openbcigui", n_channels=n_columns)
    blank = [""] * n_columns
    request = SourceRequest(device="lsl", **request)
    return read_columns(
        OutletDescription(sender, labels or blank, units or blank, types or blank), request, profile
    )


def test_an_outlets_columns_are_chosen_as_a_files_are(caplog):
    labels = ["FP1", "EEG O1-REF", "S1", "Counter"]
    typed = columns(4, labels=labels, types=["EEG"] * 4, name="amplifier")
    assert typed.layout.channels == ("FP1", "O1", "S1")
    assert columns(4, labels=labels, name="amplifier").layout.channels == ("FP1", "O1")
    assert "Not taken as EEG: 'S1'" in caplog.text
    assert columns(17, name="UN-2019.05.51").layout.channels == find_profile("unicorn").channels
    assert columns(4, labels=MUSE, name="Muse").layout.rails_uv == (-725, 725)


def test_unlabelled_columns_take_the_users_or_the_profiles_names():
    assert columns(4, channels=["O1", "O2", "C3", "C4"]).layout.channels == ("O1", "O2", "C3", "C4")
    assert columns(8, CYTON).layout.channels == CYTON.channels
    picked = columns(8, channels=["ch7", "CH2"], rename={"ch7": "Oz"})
    assert (picked.kept, picked.layout.channels) == ([6, 1], ("Oz", "ch2"))


def test_volts_become_microvolts():
    in_volts = columns(4, labels=MUSE, units=["volts", "mV", "microvolts", "0"])
    assert in_volts.extract(np.ones((1, 4))).tolist() == [[1e6, 1e3, 1, 1e6]]


@pytest.mark.parametrize(
    ("n_columns", "profile", "cause"),
    [(5, None, "TimeSeriesRaw"), (125, None, "TimeSeriesRaw"), (16, CYTON, "has 8 channels")],
)
def test_an_outlet_that_is_not_the_waveform_is_refused(n_columns, profile, cause):
    with pytest.raises(InvalidInputError, match=cause):
        columns(n_columns, profile)


@pytest.mark.parametrize("ticks_a_second", [1, 1000])
@pytest.mark.parametrize("epoch", ["unix", "lsl", "an old file's"])
def test_any_clock_becomes_unix_time(epoch, ticks_a_second):
    now, seconds = time.time(), np.arange(12) / 256
    first = {"unix": now, "lsl": 5000.0, "an old file's": 1.5e9}[epoch]
    stamps = (first + seconds) * ticks_a_second
    unix = SenderClock(stamps, 256, now - 5000).unix(stamps, now - 5000)
    assert unix[0] == pytest.approx(now, abs=5)
    np.testing.assert_allclose(unix - unix[0], seconds, atol=1e-5)


def test_a_broken_liblsl_is_explained_and_stops_nothing_else(tmp_path, monkeypatch):
    (tmp_path / "liblsl.so").write_text("not a library")
    monkeypatch.setenv("PYLSL_LIB", str(tmp_path / "liblsl.so"))
    command = [sys.executable, "-m", "baseline_rt", "devices"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "PYLSL_LIB" in printed
    assert "cyton-daisy" in printed
