"""Says which extra to install when an optional library is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from baseline_rt.errors import BaselineError


@contextmanager
def needing_extra(extra: str, purpose: str, error: type[BaselineError]) -> Iterator[None]:
    """Turn a failed import into `error`, with a sentence that starts with `purpose`."""
    try:
        yield
    except ImportError:
        raise error(
            f"{purpose} needs the `{extra}` extra. In the project's folder, run: "
            f'pip install ".[{extra}]"'
        ) from None
