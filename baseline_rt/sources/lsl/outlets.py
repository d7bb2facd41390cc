"""Finds LSL outlets and chooses one. An ambiguous address is an error."""

import re
import threading
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Self

from baseline_rt.sources.source import FatalSourceError

SEARCH_S = 1.0
"""A shorter search misses outlets."""
FORGET_S = 2.0
POLL_S = 0.1
MAX_LISTED = 12

_BLUEMUSE_NAME = re.compile(r"(.+) \((.+)\) \w+")
# A source id is `Muse<mac>` from muse-lsl, `Muse_<mac>` from MuseLSL2, `<mac>_eeg` from OpenMuse.
_AROUND_MUSE_ADDRESS = re.compile(r"^Muse_?|_eeg$")
_MAC = re.compile(r"[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}")


def load_pylsl() -> ModuleType:
    """The library, loaded only now, so that its absence stops no other source."""
    try:
        import pylsl
    except (ImportError, RuntimeError, OSError):
        raise FatalSourceError(
            "LSL's native library, liblsl, could not be loaded. Install it (`conda install -c "
            "conda-forge liblsl`, or the copy in mne-lsl) and set PYLSL_LIB to its path."
        ) from None
    module: ModuleType = pylsl
    return module


@dataclass(frozen=True)
class Outlet:
    """An outlet's resolved description. `uid` changes whenever its sender restarts."""

    name: str
    kind: str
    source_id: str
    host: str
    uid: str
    n_channels: int
    rate_hz: float
    is_text: bool = False
    created_at: float = 0.0
    info: Any = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, info: Any) -> Self:
        """From pylsl's `StreamInfo`."""
        return cls(
            info.name(),
            info.type(),
            info.source_id(),
            info.hostname(),
            info.uid(),
            info.channel_count(),
            info.nominal_srate(),
            info.channel_format() == load_pylsl().cf_string,
            info.created_at(),
            info,
        )

    @property
    def unit(self) -> tuple[str, str, str, str]:
        """What stays the same when its sender restarts."""
        return self.name, self.kind, self.source_id, self.host

    @property
    def is_eeg(self) -> bool:
        """Whether its type or name declares it as EEG."""
        says_so = self.kind.casefold() == "eeg" or self.name == "EmotivDataStream-EEG"
        return says_so and not self.is_text

    @property
    def is_openmuse(self) -> bool:
        """Whether OpenMuse sends it, which serves the Athena."""
        return self.name.startswith(("Muse_EEG", "Muse-EEG")) and self.source_id.endswith("_eeg")

    def answers_to(self, address: str) -> bool:
        """Whether the address matches this outlet. Only whole names count, never parts of them."""
        names = [*self._addresses(), _AROUND_MUSE_ADDRESS.sub("", self.source_id)]
        if bluemuse := _BLUEMUSE_NAME.fullmatch(self.name):
            names += bluemuse.groups()
        return _comparable(address) in map(_comparable, names)

    def address_among(self, outlets: Sequence["Outlet"]) -> str:
        """The simplest address that matches this outlet and none of the others."""
        others = [outlet for outlet in outlets if outlet != self]
        for address in self._addresses():
            if address and not any(other.answers_to(address) for other in others):
                return address
        return self.uid

    def _addresses(self) -> list[str]:
        return [self.name, self.source_id, f"{self.name}@{self.host}", self.uid]


class _SharedResolver:
    """One LSL resolver, shared by all searches and kept while any is running.

    Each search holds several of the 32 ports that LSL has on a computer. A classroom of them would
    leave none for the outlets that they are looking for.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._resolver: Any = None
        self._n_users = 0

    def __enter__(self) -> Self:
        with self._lock:
            if not self._n_users:
                self._resolver = load_pylsl().ContinuousResolver(forget_after=FORGET_S)
            self._n_users += 1
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._resolver = None

    def outlets(self) -> list[Outlet]:
        """Those that have answered within `FORGET_S`."""
        return [Outlet.of(info) for info in self._resolver.results()]


_shared_resolver = _SharedResolver()


def visible_outlets() -> list[Outlet]:
    """One bounded search."""
    with _shared_resolver:
        time.sleep(SEARCH_S)
        return _shared_resolver.outlets()


class OutletFinder:
    """Finds the one matching outlet, and on reconnection only the same device."""

    def __init__(self, address: str | None, suits: Callable[[Outlet], bool], wanted: str) -> None:
        self._found: Outlet | None = None
        self.alive_until = 0.0
        """When the found outlet last sent samples, on its own host's LSL clock."""
        self._address, self._suits, self._wanted = address, suits, wanted
        self._concurrent_uids: set[str] = set()

    def search(self) -> Generator[str | None, None, Outlet]:
        """Block until the outlet is there, yielding advice meanwhile."""
        began_at = missed_at = time.monotonic()
        with _shared_resolver:
            while True:
                time.sleep(POLL_S)
                outlets, now = _shared_resolver.outlets(), time.monotonic()
                n_candidates = len(self._candidates(outlets))
                if not n_candidates:
                    missed_at = now
                # Wait for a second match to answer, or for a dead one to be forgotten.
                elif now - missed_at >= SEARCH_S + FORGET_S * (n_candidates > 1):
                    return self.choose(outlets)
                overdue = not n_candidates and now - began_at > SEARCH_S
                yield self._advice(outlets) if overdue else None

    def choose(self, outlets: Sequence[Outlet]) -> Outlet:
        """Settle on the one candidate among these outlets."""
        candidates = self._candidates(outlets)
        if len(candidates) > 1:
            raise FatalSourceError(
                f"{len(candidates)} LSL outlets could be meant. Name one of them: "
                + _listed(repr(outlet.address_among(candidates)) for outlet in candidates)
            )
        self._found = chosen = candidates[0]
        self._concurrent_uids |= {each.uid for each in outlets if each.unit == chosen.unit} - {
            chosen.uid
        }
        return chosen

    def _candidates(self, outlets: Sequence[Outlet]) -> list[Outlet]:
        if (found := self._found) is not None:
            # An outlet that ran at the same time is another headset, whatever its names.
            successors = [
                each
                for each in outlets
                if each.unit == found.unit
                and each.uid not in (found.uid, *self._concurrent_uids)
                and not found.created_at < each.created_at < self.alive_until
            ]
            return successors or [each for each in outlets if each.uid == found.uid]
        if self._address is not None:
            outlets = [each for each in outlets if each.answers_to(self._address)]
        return [each for each in outlets if self._suits(each)]

    def _advice(self, outlets: Sequence[Outlet]) -> str:
        if self._found is not None:
            return f"The LSL outlet {self._found.name!r} is gone. Start its sender again."
        named = f" named {self._address!r}" if self._address else ""
        seen = _listed(f"{outlet.name!r} ({outlet.kind})" for outlet in outlets)
        return (
            f"Still searching for an LSL outlet of {self._wanted}{named}. Start its sender, and "
            f"let it through the firewall. Outlets seen: {seen}"
        )


def _comparable(address: str) -> str:
    """Without letter case, and a MAC without its separators, which some senders leave out."""
    address = address.casefold()
    return re.sub("[:-]", "", address) if _MAC.fullmatch(address) else address


def _listed(items: Iterable[str]) -> str:
    names = sorted(items)
    return ", ".join(names[:MAX_LISTED] or ["none"]) + ("..." if len(names) > MAX_LISTED else ".")
