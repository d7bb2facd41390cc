"""The one thread that waits for the disk, so that the event loop never does."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol, TypeVar, TypeVarTuple

from baseline_rt.errors import StoreError
from baseline_rt.store.errors import LeaseLostError, UnreachableStoreError
from baseline_rt.store.store import Store
from baseline_rt.store.writes import Write

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

_JOBS_PER_TRANSACTION = 16


class StreamWriter(Protocol):
    """What one stream's writes go through: the `StoreWriter` itself, or in a cluster a lease."""

    saves_every_stream: bool
    """Whether a stream is saved even if it is not persistent."""

    def write_later(self, *writes: Write) -> asyncio.Future[StoreError | None]: ...

    async def write(self, *writes: Write) -> None: ...

    def may_record(self) -> bool: ...


class _Job(NamedTuple):
    writes: Sequence[Write]
    outcome: asyncio.Future[StoreError | None]


class StoreWriter:
    """Writes in order of arrival, a few to a transaction, resting between them when many wait."""

    saves_every_stream = False

    def __init__(self, store: Store) -> None:
        self.store = store
        self.problem: str | None = None
        """Why the last write failed, if it did."""
        self.spare_time = asyncio.Lock()
        """Background work holds this lock, so that only one such job uses the thread at a time."""
        self._executor = ThreadPoolExecutor(1, "store")
        self._jobs: deque[_Job] = deque()
        self._writer: asyncio.Task[None] | None = None
        self._last_outcome: asyncio.Future[StoreError | None] | None = None
        self._hurried = False

    async def call(self, function: Callable[[*Arguments], Result], *args: *Arguments) -> Result:
        """Run a blocking function on the thread, ahead of the writes that wait."""
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, *args)

    def write_later(self, *writes: Write) -> asyncio.Future[StoreError | None]:
        """Queue writes that succeed or fail together. The outcome need not be awaited."""
        job = _Job(writes, asyncio.get_running_loop().create_future())
        if not writes:
            job.outcome.set_result(None)
            return job.outcome
        self._jobs.append(job)
        self._last_outcome = job.outcome
        if self._writer is None:
            self._writer = asyncio.create_task(self._write_all())
        return job.outcome

    async def write(self, *writes: Write) -> None:
        """Return once these and all earlier writes are on disk; raises `StoreError`."""
        if error := await asyncio.shield(self.write_later(*writes)):
            raise error

    def may_record(self) -> bool:
        """A single process needs no lease."""
        return True

    async def settle(self) -> None:
        """Wait until every write queued so far has succeeded or failed."""
        if self._last_outcome:
            await asyncio.shield(self._last_outcome)

    def hurry(self) -> None:
        """Stop pausing between transactions, since the service is shutting down."""
        self._hurried = True

    async def close(self) -> None:
        """Finish the writes, and end the thread."""
        await self.settle()
        self._executor.shutdown(cancel_futures=True)

    async def _write_all(self) -> None:
        while self._jobs:
            n_jobs = len(self._jobs) if self._hurried else _JOBS_PER_TRANSACTION
            jobs = [self._jobs.popleft() for _ in range(min(n_jobs, len(self._jobs)))]
            began_at = time.monotonic()
            await self._write(jobs)
            if self._jobs and not self._hurried:
                # The thread competes with the event loop for the interpreter.
                await asyncio.sleep(min(time.monotonic() - began_at, 0.05))
        self._writer = None

    async def _write(self, jobs: list[_Job]) -> None:
        error = await self._attempt([write for job in jobs for write in job.writes])
        # One stream's write must not fail another's.
        if error and len(jobs) > 1 and not isinstance(error, UnreachableStoreError):
            for job in jobs:
                await self._write([job])
        else:
            for job in jobs:
                job.outcome.set_result(error)

    async def _attempt(self, writes: list[Write]) -> StoreError | None:
        try:
            await self.call(self.store.write, writes)
        except (LeaseLostError, UnreachableStoreError) as error:  # a replica reports these itself
            return error
        except StoreError as error:
            if self.problem != str(error):
                logger.error("%s", error)
            self.problem = str(error)
            return error
        except Exception:
            logger.exception("A write to the store failed")
            return StoreError("An internal error; the service's log has the details.")
        self.problem = None
        return None
