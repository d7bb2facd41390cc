"""Settings of the whole process that a real-time service needs."""

import gc
import sys
from contextlib import suppress

from threadpoolctl import threadpool_limits

_SPARE_FILES = 128


def allow_sockets(wanted: int) -> int:
    """Raise the limit on open files as far as needed and allowed; gives the sockets that fit."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = 2 * wanted + _SPARE_FILES  # recordings, outputs and HTTP need files too
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return wanted
    # macOS reports no hard limit, but refuses more than 10,240 on some versions.
    for limit in (needed if hard == resource.RLIM_INFINITY else min(needed, hard), 10_240):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, limit), hard))
            soft = max(soft, limit)
            break
    return max(1, min(wanted, soft - _SPARE_FILES))


def favour_latency() -> None:
    """Call once all that lasts as long as the process has been loaded."""
    threadpool_limits(1)  # the matrices are tiny, and idle BLAS threads spin
    sys.setswitchinterval(0.0005)  # how long the store's thread can keep the event loop waiting
    gc.collect()
    gc.freeze()
    gc.set_threshold(5000)  # a busy moment alone would pass the usual 700, with no garbage to find
