import os
import subprocess
import sys

from baseline_rt.engine.warmup import warm_up

PROGRAM = "from baseline_rt.engine.warmup import warm_up; warm_up(lambda: exit('compiling'))"


def notice(**environment):
    command = [sys.executable, "-c", PROGRAM]
    return subprocess.run(command, env=os.environ | environment, capture_output=True).stderr.strip()


def test_the_notice_comes_whenever_the_cache_does_not_serve(tmp_path):
    warm_up()
    assert notice() == b""
    assert notice(NUMBA_CACHE_DIR=str(tmp_path)) == b"compiling"
    assert notice(NUMBA_CPU_NAME="generic") == b"compiling"
