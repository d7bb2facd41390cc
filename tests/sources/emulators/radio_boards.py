"""Stands in for `brainflow.board_shim`, with the timing of its Bluetooth drivers."""

import json
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

MUSE_2 = 38
MUSE_RELEASE_S = 4.5  # it sleeps 2 s twice before it disconnects


class BrainFlowError(Exception):
    pass


def BrainFlowInputParams():  # noqa: N802
    return SimpleNamespace(file="", other_info="")


class BoardShim:
    def __init__(self, board_id, parameters):
        self._board_id, self._parameters, self._n_sent = board_id, parameters, 0

    @staticmethod
    def disable_board_logger():
        pass

    def prepare_session(self):
        self._note(disconnected=False)

    def get_board_descr(self, board_id):
        return {"package_num_channel": 0, "eeg_channels": [1, 2, 3, 4], "timestamp_channel": 5}

    def start_stream(self, n_buffered):
        pass

    def get_board_data_count(self):
        return 2

    def get_board_data(self):
        self._n_sent += 1
        return np.tile([self._n_sent, 0, 0, 0, 0, time.time()], (2, 1)).T

    def release_session(self):
        time.sleep(MUSE_RELEASE_S if self._board_id == MUSE_2 else 0)
        self._note(disconnected=True)

    def _note(self, **facts):
        log = Path(__file__).with_name("log.json")
        log.write_text(json.dumps({**vars(self._parameters), **facts}))
