"""A replica's periodic work: catching up after an outage, and taking streams that none runs."""

import asyncio
import logging
import math
import random
import time
from collections.abc import Mapping
from contextlib import suppress

from baseline_rt.errors import StoreError
from baseline_rt.service.cluster.broker import Broker
from baseline_rt.service.cluster.leased_writer import LeasedWriter
from baseline_rt.service.cluster.leases import HeldElsewhereError, Lease, replica_of
from baseline_rt.service.cluster.placement import Placement
from baseline_rt.service.cluster.presence import Presence
from baseline_rt.service.streams.manager import RESTORE_EVERY_S, StreamManager
from baseline_rt.service.webhook import Webhook

logger = logging.getLogger(__name__)

_CHECK_EVERY_S, _TICK_S = 1.0, 0.25
_SWEEP_EVERY_S = 30.0
_WEBHOOK_LEASE = "_webhook"  # no stream's id begins so


class Upkeep:
    """Runs for as long as the replica serves."""

    def __init__(
        self,
        manager: StreamManager,
        broker: Broker,
        presence: Presence,
        placement: Placement,
        writers: Mapping[str, LeasedWriter],
    ) -> None:
        self._manager, self._broker, self._presence = manager, broker, presence
        self._placement, self._writers = placement, writers
        self._database_problem: str | None = None
        self._sweep_at = math.inf
        presence.on_lost.append(lambda _: self.sweep_soon())

    def problems(self) -> list[str]:
        """Which server cannot be reached."""
        return list(filter(None, [self._presence.problem, self._database_problem]))

    def sweep_soon(self) -> None:
        """Look for orphans once their senders have had the time to take them."""
        self._sweep_at = min(self._sweep_at, time.monotonic() + RESTORE_EVERY_S)

    async def sweep(self) -> None:
        """Take the saved streams that no replica runs, as far as they can run here."""
        manager, self._sweep_at = self._manager, time.monotonic() + _SWEEP_EVERY_S
        orphans = [
            stream_id
            for stream_id, holder in (await manager.repository.holders()).items()
            if stream_id not in self._writers
            and replica_of(holder or "") not in self._presence.peers
        ]
        for stream_id in manager.unrestored.keys() - orphans:
            del manager.unrestored[stream_id]
        random.shuffle(orphans)  # so that replicas seldom reach for the same one
        for stream_id in orphans:
            if await self._placement.locate(stream_id) != self._presence.id:
                manager.unrestored.pop(stream_id, None)
        if orphans:  # a lease may not have lapsed yet, or a stream failed to open
            self.sweep_soon()

    async def run(self) -> None:
        """Run until cancelled."""
        webhook = self._manager.webhook
        loops = [self._renew_leases(), self._watch_database(), self._keep_sweeping()]
        await asyncio.gather(*loops, *([self._send_webhooks(webhook)] if webhook else []))

    async def _renew_leases(self) -> None:
        """After any doubt, find out which streams are still this replica's."""
        while True:
            await asyncio.sleep(_TICK_S)
            running = [self._writers[stream_id] for stream_id in self._manager.streams]
            in_doubt = [writer for writer in running if not writer.lease.is_valid]
            if in_doubt and self._presence.is_held:
                await asyncio.gather(*(writer.verify() for writer in in_doubt))
                with suppress(StoreError):
                    await self._release_deleted_baselines()

    async def _release_deleted_baselines(self) -> None:
        # What is learned passively of an erased wearer was never stored.
        engines = [
            session.engine
            for session in self._manager.sessions
            if session.request.baseline or not session.checkpoint.wearer_erased
        ]
        for baseline_id in {each.baseline.id for each in engines if each and each.baseline}:
            if not await self._manager.repository.has_baseline(baseline_id, None):
                await self._manager.people.release_baseline(baseline_id)

    async def _watch_database(self) -> None:
        """Also keeps the tokens right, even if no message comes through."""
        manager = self._manager
        while True:
            await asyncio.sleep(_CHECK_EVERY_S)
            try:
                if await manager.repository.tally_tokens() != manager.tokens.tally():
                    await manager.tokens.load()
            except StoreError as error:
                if not self._database_problem:
                    logger.warning("%s", error)
                self._database_problem = f"{error} Frames go on, but nothing is stored meanwhile."
                continue
            self._database_problem = None
            for stream_id, stream in manager.streams.items():
                if self._presence.is_held and self._writers[stream_id].is_behind:
                    stream.session.save_state(-math.inf)

    async def _keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            if time.monotonic() >= self._sweep_at and self._presence.is_held:
                try:
                    await self.sweep()
                except StoreError:
                    self.sweep_soon()

    async def _send_webhooks(self, webhook: Webhook) -> None:
        """One replica at a time empties the outbox, so that deliveries keep their order."""
        lease = Lease(self._broker, self._presence, _WEBHOOK_LEASE)
        while True:
            with suppress(HeldElsewhereError, StoreError):
                await lease.claim()
                sending = asyncio.create_task(webhook.run())
                try:
                    while lease.is_valid:
                        webhook.wake()  # any replica may have added to the outbox
                        await asyncio.sleep(_TICK_S)
                finally:
                    sending.cancel()
                    webhook.problem = None
            await asyncio.sleep(_CHECK_EVERY_S)
