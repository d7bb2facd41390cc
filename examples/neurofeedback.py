"""One smooth value from 0 to 1 that rises with alpha. Run `baseline-rt demo` first, then this.

Press "More alpha" in the dashboard to raise it. It holds still while the signal is not usable.
"""

import asyncio
import math
from statistics import NormalDist, fmean

from baseline_rt.client import AsyncClient
from baseline_rt.messages import Config, Frame

SMOOTHING_S = 2.0


async def main() -> None:
    level = 0.5  # as in the calibration
    async with AsyncClient() as client:
        async for message in client.messages(types=["frame"]):
            match message:
                case Config(feature_names=names, settings=settings):
                    alpha = [i for i, name in enumerate(names) if name.endswith(".alpha")]
                    step = 1 - math.exp(-settings["hop_s"] / SMOOTHING_S)
                # `relative` ignores a change of contact; `aligned` would absorb progress.
                case Frame(relative=list(relative), usable=usable, feature_reliability=trust):
                    weights = [trust[i] for i in alpha]
                    if usable and any(weights):
                        target = NormalDist().cdf(fmean([relative[i] for i in alpha], weights))
                        level += step * fmean(weights) * (target - level)
                    bar = "#" * round(40 * level)
                    print(f"{level:.3f} {'live' if usable else 'held'} {bar}", flush=True)


asyncio.run(main())
