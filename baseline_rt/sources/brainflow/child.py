"""The process that holds one BrainFlow board, so that a native crash costs only a reconnect.

It reads one `BoardConfig` from its input and writes `ChildMessage`s, a JSON line each. When its
input closes, because the service stopped it or died, it releases the board and exits.
"""

import os
import signal
import threading
from collections.abc import Callable
from importlib.resources import files
from types import ModuleType
from typing import Any

import msgspec

# BrainFlow has no blocking read, and feedback waits for each poll.
POLL_S = 0.008
SILENT_S = 1.0
BUFFER_S = 60
PLAYBACK_BOARD = -3


class BoardConfig(msgspec.Struct):
    """Which board to open, and which of its EEG channels to send."""

    board_id: int
    parameters: dict[str, str]
    commands: tuple[str, ...]
    columns: list[int]
    rate_hz: float
    by_radio: bool
    scan_log: str | None

    @property
    def release_s(self) -> float:
        """How long a release may take. A Muse's driver sleeps 4 s before it disconnects."""
        return 8.0 if self.by_radio else 1.5


class Ready(msgspec.Struct, tag=True):
    """The board is streaming."""


class Rows(msgspec.Struct, tag=True):
    """Float64 rows of a Unix stamp, the packet counter and the channels."""

    data: bytes


class BoardFailure(msgspec.Struct, tag=True):
    """Why the board cannot be opened: BrainFlow's exit code, or 0 if BrainFlow cannot load."""

    code: int
    text: str


ChildMessage = Ready | Rows | BoardFailure


def load_board_shim() -> ModuleType:
    """BrainFlow's board module with its native library loaded, and its log off."""
    from brainflow import board_shim

    # On Python 3.11 its own lookup fails, and falls back on pkg_resources, which is gone.
    board_shim.files = lambda _: files("brainflow")
    board_shim.BoardShim.disable_board_logger()
    module: ModuleType = board_shim
    return module


def _open_board(shim: ModuleType, config: BoardConfig) -> Any:
    parameters = shim.BrainFlowInputParams()
    vars(parameters).update(config.parameters, master_board=config.board_id)
    board = shim.BoardShim(PLAYBACK_BOARD if parameters.file else config.board_id, parameters)
    if config.scan_log:
        board.set_log_file(config.scan_log)
        board.enable_dev_board_logger()
    board.prepare_session()
    board.disable_board_logger()
    return board


def _start(board: Any, config: BoardConfig) -> list[int]:
    """Start streaming, and give the rows of the board's data that are to be sent."""
    layout = board.get_board_descr(config.board_id)
    eeg_rows = [layout["eeg_channels"][column] for column in config.columns]
    for command in config.commands:
        board.config_board(command)
    board.start_stream(round(BUFFER_S * config.rate_hz))
    return [layout["timestamp_channel"], layout["package_num_channel"], *eeg_rows]


def _stream(
    board: Any, config: BoardConfig, send: Callable[[ChildMessage], None], stop: threading.Event
) -> None:
    silent_s = 0.0
    try:
        rows = _start(board, config)
        send(Ready())
        while not stop.wait(POLL_S):
            silent_s += POLL_S
            if board.get_board_data_count():
                silent_s = 0.0
                send(Rows(board.get_board_data()[rows].T.tobytes()))
    finally:
        # A silent Cyton is not streaming, and releasing it would take a second.
        if silent_s < SILENT_S or config.by_radio:
            board.release_session()


def main() -> None:
    """Read one board's configuration, and stream that board until stopped."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the service, which stops us.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Native code prints to standard output.
    # On Windows a library that is loading inspects standard input, and hangs while a thread reads
    # it. Drivers load theirs as a board is opened, so the pipe moves to another descriptor.
    parent_pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    config = msgspec.json.decode(parent_pipe.readline(), type=BoardConfig)
    opened, stop = threading.Event(), threading.Event()

    def send(message: ChildMessage) -> None:
        output.write(msgspec.json.encode(message) + b"\n")
        output.flush()

    def exit_with_parent() -> None:
        parent_pipe.read()
        stop.set()
        if opened.is_set():
            threading.Event().wait(config.release_s)
        os._exit(0)

    try:
        shim = load_board_shim()
    except (ImportError, OSError) as error:
        return send(BoardFailure(0, str(error)))
    threading.Thread(target=exit_with_parent, daemon=True).start()
    try:
        board = _open_board(shim, config)
        opened.set()
        _stream(board, config, send, stop)
    except shim.BrainFlowError as error:
        send(BoardFailure(error.exit_code, str(error)))
    except LookupError:
        send(BoardFailure(0, "it lacks the profile's channels"))
    os._exit(0)  # Drivers' destructors are known to hang and abort.


if __name__ == "__main__":
    main()
