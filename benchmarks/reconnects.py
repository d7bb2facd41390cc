"""How soon clients hear that a headset is lost, and get frames again once its signal is back.

A real server drives twelve emulated headsets at once. Each suffers its outages at several lengths,
so that the signal returns at different moments of the reconnection.
"""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

os.environ["LSLAPICFG"] = str(Path(__file__).parents[1] / "tests" / "lsl_api.cfg")

from baseline_rt.sources.simulator import Simulator
from tests.servers import Server, wait_for
from tests.sources.bench import drivers
from tests.sources.emulators import outlets
from tests.sources.emulators.cortex import Cortex
from tests.sources.emulators.cyton import Cyton
from tests.sources.emulators.playback import write_muse_playback
from tests.sources.outages import Outage, listening

LENGTHS_S = (2.0, 3.6, 5.3, 8.1)


def _switching(name: str, emulator: object, attribute: str, during: bool) -> Outage:
    switch = partial(setattr, emulator, attribute)
    return Outage(name, partial(switch, during), partial(switch, not during))


def _killing(server: Server, device_file: Path) -> Outage:
    def holds_it(child) -> bool:
        held = Path(f"/proc/{child.pid}/fd").iterdir()
        return device_file.resolve() in (each.resolve() for each in held)

    return Outage(
        "driver killed", lambda: next(filter(holds_it, drivers(server.process.pid))).kill()
    )


def _headsets(server: Server, folder: Path, cortex: Cortex, stack: ExitStack):
    """Each one's name, request and outages."""
    for number in range(4):
        board = Cyton(folder / f"tty{number}", daisy=number >= 2)
        stack.callback(board.unplug)
        outages = [
            [
                Outage("50 packets lost", partial(setattr, board, "n_to_lose", 50)),
                Outage("dongle unplugged", board.unplug, board.plug_in),
            ],
            [_switching("board off", board, "powered", False), _killing(server, board.path)],
        ][number % 2]
        yield board.profile.title, {"device": board.profile.id, "address": str(board.path)}, outages
    device = write_muse_playback(folder, Simulator().read(256 * 600))
    yield "Muse by playback", {"device": device}, [_killing(server, folder / "muse.tsv")]
    senders = {
        "muse-lsl": outlets.muse_lsl(),
        "BlueMuse": outlets.bluemuse(),
        "Petal": outlets.petal(),
        "OpenBCI GUI": outlets.openbci_gui(),
        "EmotivPRO": outlets.emotivpro(),
        "muse-lsl, a second": outlets.muse_lsl(),
    }
    for index, (name, sender) in enumerate(senders.items()):
        stack.callback(sender.stop)
        outage = Outage("sender restarted", sender.stop, sender.start)
        if index == 5:
            outage = _switching("sender silent", sender, "silent", True)
        yield name, {"device": "lsl", "address": sender.address}, [outage]
    restart = Outage("Cortex restarted", cortex.stop, cortex.start)
    yield (
        "EPOC X",
        {"device": "epoc-x"},
        [_switching("headset off", cortex, "silent", True), restart],
    )


def _suffer(server: Server, name: str, stream_id: str, outages: list[Outage]) -> list[str]:
    rows = []
    with listening(server, stream_id) as listener:
        for outage in outages:
            lengths_s = LENGTHS_S if outage.end else (0, 0)
            reported, resumed = zip(*(outage.suffer(listener, s) for s in lengths_s), strict=True)
            rows.append(f"{name:20}{outage.name:18}{max(reported):10.2f}{max(resumed):10.2f}")
    return rows


def _wait_for_signal(server: Server) -> None:
    def silent() -> list[tuple[str, str]]:
        streams = server.http.get("/streams").json()
        return [(each["device"], each["advice"]) for each in streams if each["t"] < 3]

    try:
        wait_for(lambda: not silent())
    except AssertionError:
        raise SystemExit(f"These never streamed: {silent()}") from None


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cortex = Cortex(folder)
        stack.callback(cortex.stop)
        ports = [word for n in range(4) for word in ("--serial-port", folder / f"tty{n}")]
        environment = {**cortex.environment, "BASELINE_RT_CONFIG_DIR": str(folder)}
        server = stack.enter_context(Server(folder / "data", *ports, env=environment))
        cases = [
            (name, server.open(**request), outages)
            for name, request, outages in _headsets(server, folder, cortex, stack)
        ]
        _wait_for_signal(server)
        print(f"{'Headset':20}{'Outage':18}{'Told, s':>10}{'Back, s':>10}  (the worst of each)")
        with ThreadPoolExecutor(len(cases)) as pool:
            for rows in pool.map(lambda case: _suffer(server, *case), cases):
                print(*rows, sep="\n")


if __name__ == "__main__":
    main()
