"""What a source's columns are, and which of them a stream keeps."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from baseline_rt.api import SourceRequest
from baseline_rt.channels import find_channel, folded
from baseline_rt.errors import InvalidInputError


@dataclass(frozen=True)
class Layout:
    """A stream's channels, rate and rails. Baselines are filed under `profile`."""

    profile: str
    channels: tuple[str, ...]
    rate_hz: float
    rails_uv: tuple[float, float] | None


def placeholders(n_channels: int) -> list[str]:
    """Names for columns that have none."""
    return [f"ch{number}" for number in range(1, n_channels + 1)]


def columns_of(wanted: Iterable[str], labels: Sequence[str]) -> list[int]:
    """Where each name is among the labels."""
    columns = []
    for name in wanted:
        if (column := find_channel(labels, name)) is None:
            raise InvalidInputError(
                f"There is no channel {name!r}. The channels are {', '.join(labels)}."
            )
        columns.append(column)
    return columns


def choose_channels(
    request: SourceRequest, labels: Sequence[str], usual: Sequence[str] | None = None
) -> tuple[list[int], tuple[str, ...]]:
    """The columns to keep and their names. `usual` are kept when the request picks none."""
    wanted = request.channels or usual or labels
    if all(map(_is_placeholder, labels)) and not any(map(_is_placeholder, wanted)):
        if len(wanted) != len(labels):
            raise InvalidInputError(
                f"The source has {len(labels)} unnamed columns, but {len(wanted)} names came. "
                f"Name them all, or pick from ch1 to ch{len(labels)} and use `rename`."
            )
        labels = wanted
    columns = columns_of(wanted, labels)
    names = [labels[column] for column in columns]
    for position, name in zip(
        columns_of(request.rename, names), request.rename.values(), strict=True
    ):
        names[position] = name
    if len(set(folded(names))) < len(names):
        raise InvalidInputError(f"Channel names must differ, but they are {', '.join(names)}.")
    return columns, tuple(names)


def _is_placeholder(name: str) -> bool:
    return re.fullmatch(r"ch\d+", name, re.IGNORECASE) is not None
