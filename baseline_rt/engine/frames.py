"""Writes a stream's frames, and the `config` that says how to read them."""

from functools import cache
from importlib.metadata import version

from baseline_rt.channels import feature_names, tangent_names
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.features.reasons import name_reasons
from baseline_rt.engine.scoring import Scorer
from baseline_rt.kernels.pipeline import HAS_REASONS, IS_REPAIRED, USABLE
from baseline_rt.messages import Config, Frame
from baseline_rt.settings import Settings

_version = cache(version)


class FrameWriter:
    """Numbers the frames, and marks each with the revision of the config that it follows."""

    def __init__(self, path: FeaturePipeline, scorer: Scorer) -> None:
        self._path, self._scorer = path, scorer
        self.n_frames = self.revision = 0

    def frame(self, t: float, flags: int, reliability: float, distance: float) -> Frame:
        """The window that the pipeline has just processed, with what it returned."""
        path, scorer = self._path, self._scorer
        has_baseline = scorer.baseline is not None
        frame = Frame(
            t=t,
            seq=self.n_frames,
            revision=self.revision,
            features=path.features_db.tolist(),
            aligned=scorer.align(),
            zscores=path.zscores.tolist() if has_baseline else None,
            relative=path.relative.tolist() if has_baseline else None,
            distance=distance if has_baseline else None,
            excursion=distance > scorer.excursion_distance if has_baseline else None,
            reliability=reliability,
            feature_reliability=path.feature_reliability.tolist(),
            quality=path.quality.tolist(),
            usable=flags & USABLE != 0,
            bad_channels=scorer.bad_channels.copy(),
            reasons=name_reasons(path.reasons, path.channels) if flags & HAS_REASONS else [],
        )
        if flags & IS_REPAIRED:  # Python would pass a sixteenth keyword through a dictionary
            frame.repaired = path.repaired_share
        self.n_frames += 1
        return frame

    def config(
        self, t: float, settings: Settings, condition: str, start_time: float | None
    ) -> Config:
        """The present revision."""
        channels, baseline = self._path.channels, self._scorer.baseline
        names = feature_names(channels, settings.bands)
        is_riemann = settings.alignment == "riemann"
        return Config(
            t=t,
            revision=self.revision,
            version=_version("baseline-rt"),
            start_time=start_time,
            channels=list(channels),
            rate_hz=self._path.framing.rate_hz,
            settings=settings.model_dump(mode="json"),
            condition=condition,
            baseline_id=baseline.id if baseline else None,
            baseline_kind=baseline.kind if baseline else None,
            feature_names=names,
            aligned_names=tangent_names(channels, settings.bands) if is_riemann else names.copy(),
        )
