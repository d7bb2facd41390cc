import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "baseline_rt" / "service" / "javascript"


def npm(folder, *arguments):
    if shutil.which("npm") is None:
        pytest.skip("the JavaScript package's tests need npm on PATH")
    command = ["npm", "--no-audit", "--no-fund", "--no-update-notifier", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
