"""The service on an empty cache of kernels, for tests and benchmarks."""

import re
import shutil

import psutil

from baseline_rt.engine.warmup import warm_up
from baseline_rt.kernels.jit import _CACHE_FOLDER
from tests.servers import START_TIMEOUT_S, Server, wait_for


class FirstStart(Server):
    """A `Server` whose start returns as soon as it has begun to compile."""

    def __init__(self, folder, *args, env=None, **options):
        self._cache = folder / "cache"
        env = {"NUMBA_CACHE_DIR": str(self._cache)} | (env or {})
        super().__init__(folder / "data", *args, env=env, **options)

    def hold_compiler(self):
        """Suspend the child that compiles, and give its process."""

        def find():
            children = psutil.Process(self.process.pid).children()
            return [each for each in children if "warm_up_aloud" in " ".join(each.cmdline())]

        (self._compiler,) = wait_for(find)
        self._compiler.suspend()
        return self._compiler

    def release_compiler(self):
        """Let it go on, with nothing left to compile."""
        warm_up()
        shutil.copytree(_CACHE_FOLDER, self._cache / _CACHE_FOLDER.name, dirs_exist_ok=True)
        self._compiler.resume()

    def await_serving(self):
        wait_for(super()._announced_url, START_TIMEOUT_S)

    def _announced_url(self):
        found = re.search(r"Starting at (\S+)\n", self.output)
        return super()._announced_url() or (found and found[1])
