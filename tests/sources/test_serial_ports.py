import os

import pytest

from baseline_rt.errors import InvalidInputError, SourceError
from baseline_rt.profiles import find_profile
from baseline_rt.sources.brainflow import serial_ports
from baseline_rt.sources.brainflow.serial_ports import Dongle, Port, access_problem

CYTON = find_profile("cyton")


@pytest.fixture
def plugged(monkeypatch):
    """The USB ports, of which a test machine has none."""
    ports = []
    monkeypatch.setattr(serial_ports, "usb_ports", lambda: ports)
    return ports


def dongle(path, serial_number):
    return Port(path, "FT231X", "0403:6015", serial_number)


def test_a_dongle_is_followed_to_its_new_port_and_never_swapped(plugged):
    plugged += [Port("COM1", "Arduino", "2341:0043"), dongle("COM3", "DM01")]
    mine = Dongle(CYTON, None, [])
    assert mine.locate() == "COM3"
    plugged[1] = dongle("COM3", "DM02")
    with pytest.raises(SourceError, match="Ports found: COM1, COM3"):
        mine.locate()
    plugged.append(dongle("COM4", "DM01"))
    assert (mine.locate(), mine.key) == ("COM4", "the dongle DM01")


def test_two_dongles_need_an_address(plugged):
    plugged += [dongle("COM3", "DM01"), dongle("COM4", "DM02")]
    with pytest.raises(InvalidInputError, match="COM3, COM4"):
        Dongle(CYTON, None, []).locate()
    assert Dongle(CYTON, "com4", []).locate() == "COM4"


@pytest.mark.skipif(os.name == "nt", reason="Windows' ports are no files")
def test_a_missing_port_is_told_from_a_forbidden_one(tmp_path, monkeypatch):
    assert "Did you mean /dev/ttyUSB0?" in access_problem("ttyUSB0")
    assert access_problem(str(tmp_path)) is None
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may open anything.
    assert "dialout" in access_problem(str(tmp_path))
