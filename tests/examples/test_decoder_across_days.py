import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "decoder_across_days.py"


def test_yesterdays_decoder_works_today_only_with_tracking():
    printed = subprocess.check_output([sys.executable, EXAMPLE], text=True)
    percent = {name: int(value) for name, value in re.findall(r"(\w+): (\d+)%", printed)}
    assert percent["ema"] >= 85
    assert percent["ema"] >= percent["none"] + 10
