import pytest

from tests.sources.bench import Bench
from tests.sources.emulators.cortex import Cortex


@pytest.fixture(autouse=True)
def config_folder(tmp_path, monkeypatch):
    """No test sees the user's profiles, or has the credentials to reach a real Cortex."""
    monkeypatch.setenv("BASELINE_RT_CONFIG_DIR", str(tmp_path / "config"))
    monkeypatch.delenv("BASELINE_RT_CORTEX_CLIENT_ID", raising=False)
    (tmp_path / "config" / "devices").mkdir(parents=True)
    return tmp_path / "config"


@pytest.fixture
def bench():
    bench = Bench()
    yield bench
    bench.close()


@pytest.fixture
def sending():
    """Takes an LSL sender, and stops it after the test."""
    senders = []

    def keep(sender):
        senders.append(sender)
        return sender

    yield keep
    for sender in senders:
        sender.stop()


@pytest.fixture
def cortex(tmp_path, monkeypatch):
    cortex = Cortex(tmp_path)
    for name, value in cortex.environment.items():
        monkeypatch.setenv(name, value)
    yield cortex
    cortex.stop()
