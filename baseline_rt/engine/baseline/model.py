"""A baseline, and the rules for matching it to a stream."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from baseline_rt.arrays import Bools, Floats
from baseline_rt.channels import feature_names, folded
from baseline_rt.engine.baseline import codec
from baseline_rt.engine.baseline.statistics import (
    BaselineData,
    Signature,
    Statistics,
    Windows,
    mean_covariances,
    summarise,
)
from baseline_rt.errors import BaselineFormatError, BaselineMismatchError
from baseline_rt.files import write_private
from baseline_rt.settings import Settings


class Baseline(BaselineData):
    """One person's features in one condition. It holds no waveform."""

    def __repr__(self) -> str:
        return f"<Baseline {self.id}: {self.kind}, {self.condition}, {', '.join(self.channels)}>"

    @property
    def feature_names(self) -> list[str]:
        return feature_names(self.channels, self.settings.bands)

    @property
    def mean(self) -> Floats:
        """Each feature's mean in dB."""
        return self.statistics.mean

    @property
    def spread(self) -> Floats:
        """Each feature's standard deviation in dB."""
        return np.sqrt(self.statistics.covariance.diagonal())

    @property
    def is_unlearned(self) -> Bools:
        """For each channel, whether it is in `unlearned`."""
        return np.array([name in self.unlearned for name in self.channels])

    @cached_property
    def key(self) -> str:
        """Equal to `compatibility_key` of every stream that this baseline suits."""
        return compatibility_key(self.channels, self.rate_hz, self.settings)

    @cached_property
    def mean_covariances(self) -> Floats:
        """Each band's Riemannian mean, which takes a fifth of a second at 64 channels."""
        return mean_covariances(self.windows)

    def for_stream(self, channels: Sequence[str], rate_hz: float, settings: Settings) -> "Baseline":
        """This baseline in a stream's channel order, or an error that names what differs."""
        own = _identity(self.channels, self.rate_hz, self.settings)
        other = _identity(channels, rate_hz, settings)
        if own != other:
            shown = [
                {"channels": list(names), "rate_hz": rate, **chosen.for_features()}
                for names, rate, chosen in (
                    (self.channels, self.rate_hz, self.settings),
                    (channels, rate_hz, settings),
                )
            ]
            differences = "; ".join(
                f"its {name}: {shown[0][name]}, the stream's: {shown[1][name]}"
                for name in own
                if own[name] != other[name]
            )
            raise BaselineMismatchError(
                f"Baseline {self.id} does not suit this stream ({differences}). "
                "Use the baseline's montage and settings, or calibrate again."
            )
        return self._in_order(channels)

    def for_channels(self, channels: Sequence[str]) -> "Baseline":
        """This baseline with its channels in another order or letter case."""
        return self.for_stream(channels, self.rate_hz, self.settings)

    def _in_order(self, channels: Sequence[str]) -> "Baseline":
        if list(channels) == self.channels:
            return self
        own = folded(self.channels)
        order = np.array([own.index(name) for name in folded(channels)])
        columns = np.arange(len(self.mean)).reshape(len(order), -1)[order].ravel()
        windows, statistics, signature = self.windows, self.statistics, self.signature
        return replace(
            self,
            channels=list(channels),
            unlearned=[
                channels[index] for index in np.flatnonzero(self.is_unlearned[order]).tolist()
            ],
            windows=Windows(
                windows.features[:, columns],
                windows.weights[:, columns],
                windows.covariances.take(order, axis=2).take(order, axis=3),
                windows.stride_s,
            ),
            statistics=Statistics(
                statistics.mean[columns],
                statistics.covariance[np.ix_(columns, columns)],
                statistics.share_mean[columns],
                statistics.share_spread[columns],
                statistics.shrinkage,
            ),
            signature=Signature(
                signature.quiet_db[order],
                signature.wander_db[order],
                signature.correlations[np.ix_(order, order)],
            ),
        )

    def pooled_with(self, others: Sequence["Baseline"]) -> "Baseline":
        """A baseline of all their windows. Drift is still judged from this one's headset fit."""
        for other in others:
            if other.condition != self.condition:
                raise BaselineMismatchError(
                    f"Baseline {other.id} is for {other.condition}, and {self.id} for "
                    f"{self.condition}. Two conditions are never pooled."
                )
        parts = [self, *(o.for_stream(self.channels, self.rate_hz, self.settings) for o in others)]
        # Placeholders are pooled only with placeholders.
        n_bands = len(self.settings.bands)
        alike = [(part.is_unlearned == self.is_unlearned).repeat(n_bands) for part in parts]
        windows = Windows(
            np.concatenate([part.windows.features for part in parts]),
            np.concatenate([p.windows.weights * its for p, its in zip(parts, alike, strict=True)]),
            np.concatenate([part.windows.covariances for part in parts]),
            self.windows.stride_s,
        )
        return replace(
            self,
            id=content_id(windows, self.kind, self.condition, self.key, self.created_at),
            seconds=sum(part.seconds for part in parts),
            windows=windows,
            statistics=summarise(windows, self.settings),
            pooled_from=[part.id for part in parts],
        )

    def with_channels_of(self, other: "Baseline", channels: Bools) -> "Baseline":
        """This baseline with another's values for some channels. Their montages must be equal."""
        if not channels.any():
            return self
        own, theirs = self.windows, other.windows
        rows = np.linspace(0, len(theirs.features) - 1, len(own.features)).round().astype(int)
        columns = channels.repeat(len(self.settings.bands))
        windows = Windows(
            np.where(columns, theirs.features[rows], own.features),
            np.where(columns, np.maximum(theirs.weights[rows], 1e-6), own.weights),
            _blocks(channels, theirs.covariances[rows], own.covariances),
            own.stride_s,
        )
        statistics = {
            name: np.where(columns, getattr(other.statistics, name), getattr(self.statistics, name))
            for name in ("mean", "share_mean", "share_spread")
        }
        covariance = _blocks(columns, other.statistics.covariance, self.statistics.covariance)
        is_unlearned = np.where(channels, other.is_unlearned, self.is_unlearned)
        return replace(
            self,
            id=content_id(windows, self.kind, self.condition, self.key, self.created_at),
            windows=windows,
            statistics=Statistics(
                **statistics, covariance=covariance, shrinkage=self.statistics.shrinkage
            ),
            signature=Signature(
                np.where(channels[:, None], other.signature.quiet_db, self.signature.quiet_db),
                np.where(channels[:, None], other.signature.wander_db, self.signature.wander_db),
                np.where(
                    channels | channels[:, None],
                    other.signature.correlations,
                    self.signature.correlations,
                ),
            ),
            unlearned=[self.channels[index] for index in np.flatnonzero(is_unlearned)],
        )

    def to_bytes(self) -> bytes:
        """Encode the baseline as the JSON that `save` writes."""
        return codec.encode(self)

    @classmethod
    def from_bytes(cls, data: bytes, max_bytes: int = codec.MAX_BYTES) -> Self:
        """The inverse of `to_bytes`; raises `BaselineFormatError`."""
        return cls(**codec.decode(data, max_bytes))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file that only its owner can read. An old one is replaced in one step."""
        try:
            write_private(Path(path), [self.to_bytes()])
        except OSError as error:
            raise BaselineFormatError(
                f"Cannot save the baseline as {path}: {error.strerror}."
            ) from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        try:
            with Path(path).open("rb") as file:
                # One byte past the limit is enough for `decode` to refuse it.
                data = file.read(min(Path(path).stat().st_size, codec.MAX_BYTES) + 1)
        except OSError as error:
            raise BaselineFormatError(
                f"Cannot read the baseline {path}: {error.strerror}."
            ) from None
        return cls.from_bytes(data)


def _blocks(chosen: Bools, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Block-diagonal matrices: the chosen rows and columns of the first, the rest of the second."""
    return np.where(np.outer(chosen, chosen), first, second * np.outer(~chosen, ~chosen))


def content_id(windows: Windows, *context: object) -> str:
    """Hash the windows into an id, so that a replay of the same signal gives the same id."""
    return hashlib.sha256(repr(context).encode() + windows.features.tobytes()).hexdigest()[:16]


def compatibility_key(channels: Sequence[str], rate_hz: float, settings: Settings) -> str:
    """Equal for streams whose features mean the same. Channel order and case do not count."""
    identity = msgspec.json.encode(_identity(channels, rate_hz, settings), order="sorted")
    return hashlib.sha256(identity).hexdigest()[:16]


def _identity(channels: Sequence[str], rate_hz: float, settings: Settings) -> dict[str, Any]:
    reference = settings.reference
    return {
        **settings.for_features(),
        "channels": sorted(folded(channels)),
        "rate_hz": float(rate_hz),
        "bands": list(settings.bands.items()),
        "notches_hz": sorted(settings.notches_hz),
        "reference": reference if isinstance(reference, str) else sorted(set(folded(reference))),
    }
