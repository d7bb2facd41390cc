"""A baseline as JSON. Arrays are base64 of little-endian floats; nothing in it is executed."""

import math
from base64 import b64encode
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from baseline_rt.channels import checked_channels
from baseline_rt.engine.baseline.statistics import (
    BaselineData,
    Kind,
    Signature,
    Statistics,
    Windows,
)
from baseline_rt.errors import BaselineFormatError, InvalidInputError
from baseline_rt.kernels.contact import looseness_db
from baseline_rt.kernels.window_stats import N_LEVELS
from baseline_rt.settings import MAX_RATE_HZ, MIN_RATE_HZ, Settings

FORMAT = 2
# Ten minutes at 64 channels and ten bands come to 145 MB.
MAX_BYTES = 256 * 2**20
# Format 1 stores can hold pooled baselines of up to four times that, which must still open.
MAX_STORED_BYTES = 10**9
_MAX_VALUES = 5000
_PIECE_BYTES = 3 * 2**16  # base64 takes three bytes at a time

_Id = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{16}\Z")]


class _Header(msgspec.Struct):
    type: Literal["baseline-rt baseline"]
    format: int


class _File(_Header):
    id: _Id
    kind: Kind
    condition: Annotated[str, msgspec.Meta(min_length=1, max_length=256)]
    channels: list[str]
    rate_hz: Annotated[float, msgspec.Meta(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)]
    settings: dict[str, Any]
    created_at: Annotated[float, msgspec.Meta(ge=-1e13, le=1e13)] | None
    seconds: Annotated[float, msgspec.Meta(gt=0, le=1e7)]
    pooled_from: list[_Id]
    n_windows: Annotated[int, msgspec.Meta(ge=2)]
    stride_s: Annotated[float, msgspec.Meta(ge=0.01, le=10)]
    shrinkage: Annotated[float, msgspec.Meta(ge=1e-3, le=1)]
    arrays: dict[str, bytes]
    unlearned: list[str] = []


def _layout(n_windows: int, n_channels: int, n_bands: int) -> dict[str, tuple[Any, ...]]:
    """Each array's type, shape and range. Window covariances are upper triangles."""
    n_features, n_pairs = n_channels * n_bands, n_channels * (n_channels + 1) // 2
    decibels = (-400, 400)
    return {
        "features": ("<f4", (n_windows, n_features), decibels),
        "weights": ("<f4", (n_windows, n_features), (0, 1)),
        "covariances": ("<f4", (n_windows, n_bands, n_pairs), (-1e30, 1e30)),
        "mean": ("<f8", (n_features,), decibels),
        "covariance": ("<f8", (n_features, n_features), (-1e6, 1e6)),
        "share_mean": ("<f8", (n_features,), decibels),
        "share_spread": ("<f8", (n_features,), (1e-3, 400)),
        "quiet_db": ("<f8", (n_channels, N_LEVELS), decibels),
        "wander_db": ("<f8", (n_channels, N_LEVELS), (0, 400)),
        "correlations": ("<f8", (n_channels, n_channels), (-1.001, 1.001)),
    }


def encode(baseline: BaselineData) -> bytes:
    """Encode a baseline in the current format."""
    windows, n_channels = baseline.windows, len(baseline.channels)
    rows, columns = np.triu_indices(n_channels)
    flat_covariances = windows.covariances.reshape(*windows.covariances.shape[:2], -1)
    parts = {
        **windows._asdict(),
        **baseline.statistics._asdict(),
        **baseline.signature._asdict(),
        "covariances": flat_covariances.take(rows * n_channels + columns, axis=2),
    }
    layout = _layout(len(windows.features), n_channels, len(baseline.settings.bands))
    return msgspec.json.encode(
        _File(
            type="baseline-rt baseline",
            format=FORMAT,
            id=baseline.id,
            kind=baseline.kind,
            condition=baseline.condition,
            channels=baseline.channels,
            rate_hz=baseline.rate_hz,
            settings=baseline.settings.for_features(),
            created_at=baseline.created_at,
            seconds=baseline.seconds,
            pooled_from=baseline.pooled_from,
            unlearned=baseline.unlearned,
            n_windows=len(windows.features),
            stride_s=windows.stride_s,
            shrinkage=baseline.statistics.shrinkage,
            arrays={
                name: _as_base64(np.ascontiguousarray(parts[name], dtype))
                for name, (dtype, _, _) in layout.items()
            },
        )
    )


def _as_base64(array: NDArray[Any]) -> Any:
    pieces = [b64encode(piece) for piece in _pieces(array.reshape(-1).view(np.uint8).data)]
    return msgspec.Raw(b"".join([b'"', *pieces, b'"']))


def _pieces(data: memoryview) -> list[memoryview]:
    """No other thread runs during one call on bytes, so a large baseline takes many calls."""
    return [data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES)]


def decode(data: bytes, max_bytes: int) -> dict[str, Any]:
    """The fields of a `Baseline`, checked so that no file can make the engine compute NaN."""
    if len(data) > max_bytes:
        raise BaselineFormatError(f"A baseline is at most {max_bytes >> 20} MB; this is larger.")
    # Base64 holds no comma or bracket, so this bounds what parsing can allocate.
    counts = (sum(map(bytes(piece).count, b",[{")) for piece in _pieces(memoryview(data)))
    if sum(counts) > _MAX_VALUES:
        raise BaselineFormatError(f"A baseline holds at most {_MAX_VALUES} values; this has more.")
    try:
        version = msgspec.json.decode(data, type=_Header).format
        if 1 <= version <= FORMAT:
            return _fields(msgspec.json.decode(data, type=_File))
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError, InvalidInputError) as error:
        raise BaselineFormatError(
            f"Expected a baseline saved by baseline-rt, but this is none, or is damaged: {error}"
        ) from None
    raise BaselineFormatError(
        f"This baseline has format {version}, and this version reads formats 1 to {FORMAT}. "
        "Upgrade baseline-rt."
    )


def _fields(file: _File) -> dict[str, Any]:
    channels, settings = checked_channels(file.channels), Settings().changed(file.settings)
    layout = _layout(file.n_windows, len(channels), len(settings.bands))
    arrays = {name: _array(file, name, *rule) for name, rule in layout.items()}
    rows, columns = np.triu_indices(len(channels))
    triangles = arrays["covariances"]
    pairs = np.empty((len(channels), len(channels)), np.int64)
    pairs[rows, columns] = pairs[columns, rows] = np.arange(len(rows))
    covariances = triangles.take(pairs, axis=2)
    covariance = arrays["covariance"]
    if (
        covariance.diagonal().min() < 1e-6
        or np.abs(covariance - covariance.T).max() > 1e-9
        or np.linalg.eigvalsh(covariance)[0] < -1e-10
        or triangles[..., rows == columns].min() < 0
        or arrays["weights"].sum(axis=0).min() <= 0
    ):
        raise InvalidInputError("its covariances or weights are not those of any signal")
    if not set(file.unlearned) < set(channels):
        raise InvalidInputError("its unlearned channels are not some of its channels")
    unlearned = file.unlearned
    if file.format == 1:
        # A loose electrode was learned like any other.
        floors_db = zip(channels, arrays["quiet_db"], strict=True)
        loose = [name for name, levels_db in floors_db if looseness_db(levels_db) > 0]
        unlearned = loose if 2 * len(loose) <= len(channels) else []
    return {
        "id": file.id,
        "kind": file.kind,
        "condition": file.condition,
        "channels": channels,
        "rate_hz": file.rate_hz,
        "settings": settings,
        "created_at": file.created_at,
        "seconds": file.seconds,
        "pooled_from": file.pooled_from,
        "unlearned": unlearned,
        "windows": Windows(arrays["features"], arrays["weights"], covariances, file.stride_s),
        "statistics": Statistics(
            arrays["mean"], covariance, arrays["share_mean"], arrays["share_spread"], file.shrinkage
        ),
        "signature": Signature(*(arrays[name] for name in Signature._fields)),
    }


def _array(
    file: _File, name: str, dtype: str, shape: tuple[int, ...], limits: tuple[float, float]
) -> NDArray[Any]:
    data = file.arrays.get(name, b"")
    if len(data) != math.prod(shape) * np.dtype(dtype).itemsize:
        raise InvalidInputError(f"array {name!r} does not have the shape {shape}")
    array = np.frombuffer(data, dtype).reshape(shape)
    if not limits[0] <= array.min() <= array.max() <= limits[1]:
        raise InvalidInputError(f"array {name!r} holds values outside {limits}")
    return array
