"""A Muse as BrainFlow's playback board gives it, set up by a user's profile."""

from importlib.resources import files

import numpy as np

N_ROWS, STAMP_ROW = 8, 6


def write_muse_playback(config_folder, signal, lost_packets=()):
    """Writes the file and the profile, and gives the profile's name."""
    number = np.arange(len(signal))
    table = np.zeros((len(signal), N_ROWS))
    table[:, 0], table[:, 1:5], table[:, STAMP_ROW] = number // 12, signal, 1.7e9 + number / 256
    recording = config_folder / "muse.tsv"
    (config_folder / "devices").mkdir(parents=True, exist_ok=True)
    np.savetxt(recording, table[~np.isin(number // 12, lost_packets)], "%.6f", delimiter="\t")
    muse = (files("baseline_rt.headsets") / "muse-2.toml").read_text()
    profile = f"playback_file = '{recording}'\n{muse}"
    (config_folder / "devices" / "played-muse.toml").write_text(profile)
    return "played-muse"
