"""Emotiv headsets, through the Cortex service that comes with EMOTIV Launcher."""

import asyncio
import math
import time
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np
from websockets.exceptions import WebSocketException

from baseline_rt.api import SourceRequest
from baseline_rt.errors import InvalidInputError, SourceError
from baseline_rt.profiles import Counter, Profile
from baseline_rt.sources.continuity import Continuity
from baseline_rt.sources.cortex.advice import APPROVE, UnknownCortexError
from baseline_rt.sources.cortex.client import (
    CLOSE_S,
    NO_CREDENTIALS,
    CortexClient,
    CortexOptions,
    open_cortex,
)
from baseline_rt.sources.layout import Layout, choose_channels
from baseline_rt.sources.source import FatalSourceError, Feed, Source, headset_key

POLL_S, SCAN_S, CONNECT_S = 0.5, 20.0, 5.0
CHUNKS_A_SECOND = 32
# Each session is taken from the licence's quota, which a flapping connection would drain.
MAX_SESSIONS, SESSION_SPAN_S = 10, 600.0
MAX_REFUSALS = 3
_NOT_SENSORS = {"COUNTER", "INTERPOLATED", "RAW_CQ", "MARKER_HARDWARE", "MARKERS"}
_BEST_CONTACT = 4


class CortexSource(Source):
    """One headset, known by its Cortex id."""

    silence_timeout_s = 35.0  # Cortex keeps a silent headset's session for 30 s, and resumes it.

    def __init__(self, request: SourceRequest, profile: Profile) -> None:
        self._options = CortexOptions()
        if not self._options.has_credentials:
            raise InvalidInputError(NO_CREDENTIALS)
        self._request, self._profile = request, profile
        self._headset = request.address
        self.key = headset_key(self._headset) if self._headset else f"the only {profile.title}"
        self.hint = profile.hint
        self._sessions_at: deque[float] = deque([-math.inf] * MAX_SESSIONS, MAX_SESSIONS)
        self._n_refusals = 0

    async def run(self, feed: Feed) -> None:
        if time.monotonic() - self._sessions_at[0] < SESSION_SPAN_S:
            raise SourceError(
                f"{MAX_SESSIONS} Cortex sessions broke within {SESSION_SPAN_S / 60:g} minutes. "
                f"The next one waits, to spare your licence's quota. {self.hint}"
            )
        async with open_cortex(self._options) as cortex:
            while not (await cortex.ask("requestAccess", **cortex.credentials))["accessGranted"]:
                feed.advise(APPROVE)
                await asyncio.sleep(POLL_S)
            headset = await self._connect_headset(cortex, feed)
            token = await cortex.authorize()
            self._sessions_at.append(time.monotonic())
            try:
                await self._run_session(cortex, token, headset, feed)
            except UnknownCortexError as error:
                self._n_refusals += 1
                if self._n_refusals < MAX_REFUSALS:
                    raise
                raise FatalSourceError(
                    f"Cortex refused {MAX_REFUSALS} sessions in a row: {error}"
                ) from None

    async def _run_session(
        self, cortex: CortexClient, token: str, headset: dict[str, Any], feed: Feed
    ) -> None:
        session = await cortex.ask(
            "createSession", cortexToken=token, headset=headset["id"], status="active"
        )
        cortex.session = session["id"]
        try:
            await self._stream(cortex, token, headset, feed)
        finally:
            with suppress(SourceError, TimeoutError, WebSocketException):
                async with asyncio.timeout(CLOSE_S):
                    await cortex.ask(
                        "updateSession", cortexToken=token, session=session["id"], status="close"
                    )

    async def _connect_headset(self, cortex: CortexClient, feed: Feed) -> dict[str, Any]:
        scanned_at = asked_at = -math.inf
        while True:
            headsets = await cortex.ask("queryHeadsets")
            headset, now = self._choose(headsets), time.monotonic()
            if headset is None:
                seen = ", ".join(each["id"] for each in headsets) or "none"
                feed.advise(f"Cortex does not see the headset. {self.hint} It sees: {seen}.")
                if now - scanned_at > SCAN_S:
                    scanned_at = now
                    await cortex.ask("controlDevice", command="refresh")
            else:
                self._headset = cortex.headset = headset["id"]
                feed.claim(headset_key(headset["id"]))
                if headset["status"] == "connected":
                    return headset
                if headset["status"] == "discovered" and now - asked_at > CONNECT_S:
                    asked_at = now
                    await cortex.ask("controlDevice", command="connect", headset=headset["id"])
            await asyncio.sleep(POLL_S)

    def _choose(self, headsets: list[dict[str, Any]]) -> dict[str, Any] | None:
        if self._headset:
            matches = [each for each in headsets if each["id"].upper() == self._headset.upper()]
        else:
            prefixes = self._profile.name_prefixes or ("",)
            matches = [each for each in headsets if each["id"].upper().startswith(prefixes)]
        if len(ids := sorted({each["id"] for each in matches})) > 1:
            raise FatalSourceError(
                f"Several headsets are in reach. Give one as `address`: {', '.join(ids)}."
            )
        return max(matches, key=lambda each: each["status"] == "connected", default=None)

    async def _stream(
        self, cortex: CortexClient, token: str, headset: dict[str, Any], feed: Feed
    ) -> None:
        reply = await cortex.ask(
            "subscribe", cortexToken=token, session=cortex.session, streams=["eeg", "dev"]
        )
        for failure in reply.get("failure", []):
            if failure["streamName"] == "eeg":
                raise cortex.explain(failure)
        columns = {success["streamName"]: success["cols"] for success in reply["success"]}
        sensors = [name for name in columns["eeg"] if name not in _NOT_SENSORS]
        kept, names = choose_channels(self._request, sensors)
        rate_hz = float(headset.get("settings", {}).get("eegRate") or self._profile.rate_hz)
        rails_uv = self._request.rails_uv or self._profile.rails_uv
        self._n_refusals = 0
        feed.connected(Layout(self._profile.id, names, rate_hz, rails_uv))
        decoder = _Decoder(feed, columns, [sensors[column] for column in kept], rate_hz)
        while True:
            message = await cortex.receive()
            if "eeg" in message:
                decoder.take_sample(message["eeg"], message["time"])
            elif "dev" in message:
                decoder.take_contact(message["dev"])


class _Decoder:
    """Reads Cortex's lists by their column names, and gathers single samples into chunks."""

    def __init__(
        self, feed: Feed, columns: dict[str, list[Any]], sensors: list[str], rate_hz: float
    ) -> None:
        self._feed, self._columns, self._sensors = feed, columns, sensors
        self._continuity = Continuity(feed, rate_hz, Counter(modulus=round(rate_hz)))
        self._chunk_rows = round(rate_hz / CHUNKS_A_SECOND)
        self._rows: list[list[float]] = []

    def take_sample(self, values: list[Any], stamp: float) -> None:
        sample = dict(zip(self._columns["eeg"], values, strict=False))
        made_up = sample.get("INTERPOLATED")
        signal = [math.nan if made_up else sample[sensor] for sensor in self._sensors]
        self._rows.append([stamp, sample["COUNTER"], *signal])
        markers = sample.get("MARKERS") or []
        if len(self._rows) >= self._chunk_rows or markers:
            self._continuity.add_table(np.array(self._rows, np.float64))
            self._rows = []
        for marker in markers:
            self._feed.marker(str(marker.get("label") or marker.get("value")), stamp)

    def take_contact(self, values: list[Any]) -> None:
        for names, levels in zip(self._columns["dev"], values, strict=False):
            if isinstance(names, list):
                level = dict(zip(names, levels, strict=False))
                self._feed.contact([level.get(s, math.nan) / _BEST_CONTACT for s in self._sensors])
