"""The report on one recording: usable time, quality by channel, features and alerts."""

from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from baseline_rt.studies.recording_summary import BaselineChange, ChannelSummary, Summary
from baseline_rt.studies.report import COLOURS, Note, Part, Plot, Report, Table

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_ALERTS_SHOWN, _MAX_BASELINES_SHOWN = 100, 5
_MIN_FAULT_SHARE = 0.005
_NO_FRAMES = "#e8ebee"


def recording_report(name: str, summary: Summary) -> Report:
    """`name` is the file's, without its folder."""
    n_channels = len(summary.channels)
    usable_share = summary.usable_s / summary.duration_s if summary.duration_s else 0.0
    parts: list[Part] = [
        Note(_describe_baselines(summary.baselines)),
        Plot(
            "Usable time and quality by channel",
            partial(_draw_quality, summary),
            "Grey stretches have no frames, because samples were lost or the first window was "
            "still filling.",
            height_in=2.4 + 0.2 * n_channels,
        ),
        Table(
            "Channels",
            ["Channel", "Mean quality", "Commonest faults (share of frames)"],
            [[c.name, f"{c.mean_quality:.0%}", _describe_faults(c)] for c in summary.channels]
            if summary.n_frames
            else [],
        ),
        _alert_table(summary) if summary.alerts else Note(_describe_no_alerts(summary)),
        Plot(
            "Features over time",
            partial(_draw_features, summary),
            "Moving means over the channels, weighted by reliability, and left out where too "
            "little is reliable. A dashed line marks where a baseline takes effect.",
            height_in=4.6 if summary.baselines else 2.8,
        ),
        Table(
            "Mean band power (dB re 1 µV²)",
            ["Channel", *summary.bands],
            [[channel.name, *channel.power_db.values()] for channel in summary.channels],
            "Weighted by reliability, so that artefacts count for little.",
        ),
    ]
    data = {f.name: getattr(summary, f.name) for f in fields(summary) if f.name != "course"}
    return Report(
        f"Recording {name}",
        f"{_length(summary.duration_s)} of {_count(n_channels, 'channel')} at "
        f"{summary.rate_hz:g} Hz, of which {_length(summary.usable_s)} ({usable_share:.0%}) is "
        f"usable. {_count(len(summary.alerts), 'drift alert')}, "
        f"{_count(summary.n_markers, 'marker')} and {_count(summary.n_gaps, 'gap')}"
        + (f", in which {summary.lost_s:,.2f} s were lost." if summary.n_gaps else "."),
        parts,
        {"file": name, "usable_share": usable_share, **data},
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _length(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def _describe_baselines(changes: list[BaselineChange]) -> str:
    if not changes:
        return (
            "No baseline was in force, as the recording has less than a minute of usable signal. "
            "Give --baseline or --calibrate to get z-scores and drift alerts."
        )
    described = [
        f"{f'{change.kind} {change.id}' if change.id else 'none'} from {_clock(change.t)}"
        for change in changes[:_MAX_BASELINES_SHOWN]
    ]
    return f"Baseline: {'; '.join(described)}{'; ..' * (len(changes) > len(described))}."


def _describe_faults(channel: ChannelSummary) -> str:
    common = [item for item in channel.fault_shares.items() if item[1] >= _MIN_FAULT_SHARE]
    return ", ".join(f"{_words(code)} {share:.0%}" for code, share in common[:3]) or "none"


def _describe_no_alerts(summary: Summary) -> str:
    return "No drift alert was raised" + ("." if summary.baselines else ", as none could be.")


def _words(code: str) -> str:
    return code.replace("_", " ")


def _alert_table(summary: Summary) -> Table:
    shown = summary.alerts[:_MAX_ALERTS_SHOWN]
    return Table(
        "Drift alerts",
        ["Raised", "Cleared", "Cause", "Channels", "Size (dB)", "Advice"],
        [
            [
                _clock(alert.raised_s),
                None if alert.cleared_s is None else _clock(alert.cleared_s),
                _words(alert.cause),
                ", ".join(alert.channels),
                f"{alert.size_db:+.1f}",
                alert.advice,
            ]
            for alert in shown
        ],
        f"The first {len(shown)}; --json lists all." if len(shown) < len(summary.alerts) else "",
    )


def _draw_quality(summary: Summary, figure: "Figure") -> None:
    from matplotlib.colors import LinearSegmentedColormap

    course, n_channels = summary.course, len(summary.channels)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[1.3, 0.4 + 0.2 * n_channels])
    edges_s = course.edges_s
    shown: dict[str, Artist] = {
        "usable": top.stairs(course.usable, edges_s, fill=True, color=COLOURS[2], alpha=0.25),
        "reliability": top.stairs(course.reliability, edges_s, baseline=None, color=COLOURS[0]),
    }
    if summary.alerts:
        spans = [
            (alert.raised_s, (alert.cleared_s or summary.duration_s) - alert.raised_s)
            for alert in summary.alerts
        ]
        shown["drift alert"] = top.broken_barh(spans, (1.06, 0.08), color=COLOURS[1])
    _legend_above(top, shown)
    top.set(ylim=(0, 1.16), yticks=[0, 0.5, 1])
    colours = LinearSegmentedColormap.from_list("quality", [COLOURS[1], "#f7dc8a", "#cfe9e1"])
    mesh = bottom.pcolormesh(
        course.edges_s,
        np.arange(n_channels + 1),
        course.quality.T,
        cmap=colours,
        vmin=0,
        vmax=1,
        rasterized=True,
    )
    bottom.set_yticks(np.arange(n_channels) + 0.5, [channel.name for channel in summary.channels])
    bottom.set(ylim=(n_channels, 0), facecolor=_NO_FRAMES)
    bottom.grid(False)
    bottom.hlines(np.arange(1, n_channels), 0, course.edges_s[-1], color="white", linewidth=1)
    figure.colorbar(
        mesh, ax=bottom, label="quality", ticks=[0, 0.5, 1], pad=0.01, aspect=4 + 1.5 * n_channels
    )
    _label_time(bottom, summary)


def _draw_features(summary: Summary, figure: "Figure") -> None:
    course = summary.course
    panels = {"power (dB re 1 µV²)": course.power_db}
    if summary.baselines:
        panels["z-score against the baseline"] = course.zscores
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    middles_s = (course.edges_s[:-1] + course.edges_s[1:]) / 2
    for axes, (label, values) in zip(column, panels.items(), strict=True):
        axes.plot(middles_s, values, linewidth=1)
        axes.set_ylabel(label)
        for change in summary.baselines:
            axes.axvline(change.t, color=COLOURS[-1], linestyle="--", linewidth=0.8)
    _legend_above(column[0], dict(zip(summary.bands, column[0].lines, strict=False)))
    _label_time(column[-1], summary)


def _legend_above(axes: "Axes", artists: "Mapping[str, Artist]") -> None:
    axes.legend([*artists.values()], [*artists], loc="lower left", bbox_to_anchor=(0, 1), ncols=8)


def _label_time(axes: "Axes", summary: Summary) -> None:
    from matplotlib.ticker import FuncFormatter, MultipleLocator

    end_s = float(summary.course.edges_s[-1])
    steps_s = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600)
    step_s = next((step for step in steps_s if end_s / step <= 10), end_s / 8)
    axes.xaxis.set_major_locator(MultipleLocator(step_s))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: _clock(max(seconds, 0))))
    axes.set(xlim=(0, end_s), xlabel="time (h:min:s)" if end_s >= 3600 else "time (min:s)")
