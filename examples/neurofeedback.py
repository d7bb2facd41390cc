"""A bar that follows alpha, with a star while it is rewarded. Run `baseline-rt demo` first.

Press "More alpha" in the dashboard to raise it. It holds still during a blink or an artifact.
"""

import asyncio

from baseline_rt.client import AsyncClient
from baseline_rt.messages import Feedback


async def main() -> None:
    async with AsyncClient() as client:
        await client.change_stream(settings={"feedback": {"metric": "alpha", "reward_rate": 0.6}})
        async for message in client.messages(types=["feedback"]):
            if isinstance(message, Feedback):
                state = "held" if message.held else "live"
                bar = "#" * round(40 * message.value)
                print(f"{message.value:.3f} {state} {bar:40} {'*' * message.reward}", flush=True)


asyncio.run(main())
