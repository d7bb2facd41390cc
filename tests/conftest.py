import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from baseline_rt.engine.warmup import warm_up

# Set before anything imports pylsl. Child processes inherit it.
os.environ["LSLAPICFG"] = str(Path(__file__).with_name("lsl_api.cfg"))
# Neither the developer's own profiles nor their BASELINE_RT_ variables may reach a test.
for name in [name for name in os.environ if name.startswith("BASELINE_RT_")]:
    if name != "BASELINE_RT_TEST_DATA":
        del os.environ[name]
_NO_PROFILES = tempfile.TemporaryDirectory()
os.environ["BASELINE_RT_CONFIG_DIR"] = _NO_PROFILES.name

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Compile once before the workers start, or each would do it inside some test's time limit."""
    if getattr(config.option, "numprocesses", None) and not hasattr(config, "workerinput"):
        warm_up()


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which cannot be redistributed with the project."""
    folder = os.environ.get("BASELINE_RT_TEST_DATA")
    if not folder:
        pytest.skip("set BASELINE_RT_TEST_DATA to the folder of real recordings")
    return Path(folder)
