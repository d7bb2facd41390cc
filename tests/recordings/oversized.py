"""Reads small files that claim or unpack to huge sizes, under a cap on memory and time.

Run as `python -m tests.recordings.oversized FOLDER`, on Linux.
"""

import resource
import struct
import sys
import time
import zlib
from pathlib import Path

from baseline_rt import read_recording
from baseline_rt.errors import LimitError, RecordingError
from baseline_rt.recordings import journal
from tests.recordings.samples import MUSE, edf, eeg, muse_lsl, xdf_stream, zipped

CAP_BYTES, CAP_CPU_S, MAX_RESIDENT_BYTES = 2 * 2**30, 120, 2**29
TEXT = muse_lsl(eeg(100, 4))
EDF = edf(dict(zip(MUSE, eeg(256, 4).T, strict=True)))
XDF = b"XDF:" + xdf_stream(1, "a", "EEG", 256, range(9), eeg(9, 4))
MARKERS = xdf_stream(2, "m", "Markers", 0, [1], [["a"]])


def patched(content, position, new):
    return content[:position] + new + content[position + len(new) :]


def files():
    bomb = zipped(("a.csv", TEXT + "0,0,0,0,0\n" * 5_000_000))
    yield "a zip bomb", bomb
    yield "a zip bomb that hides its size", patched(bomb, bomb.rindex(b"PK\1\2") + 24, b"\0\0\1\0")
    yield "a zip in a zip", zipped(("a.zip", bomb))
    yield "one endless line", b"1," * 10_000_000
    yield "an endless line after sound rows", (muse_lsl(eeg(20_000, 4)) + "1" * 20_000_000).encode()
    yield "20,000 columns", (b"1," * 20_000 + b"\n") * 20
    names = ",".join(f"ch{i}" for i in range(1000))
    wide = f"# fs = 200\n{names}\n" + ("1," * 1000 + "\n") * 50
    yield "1,000 columns over empty lines", (wide + "\n" * 20_000_000).encode()
    yield "a quotation mark that never closes", (muse_lsl(eeg(20_000, 4)) + '1,"' + TEXT).encode()
    yield "EDF of 9,999 signals", patched(EDF, 252, b"9999")
    yield "EDF of huge records", patched(EDF, 256 + 216 * 5, b"99999999" * 5)
    yield "XDF of a huge chunk", XDF + b"\x08" + b"\xff" * 8 + bytes(99)
    yield (
        "XDF of 4 billion markers",
        XDF + MARKERS.replace(b"\4\1\0\0\0\x08", b"\4\xff\xff\xff\xff\x08"),
    )
    yield (
        "XDF of a billion channels",
        b"XDF:" + xdf_header(b"<channel_count>999999999</channel_count>"),
    )
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))
    doctype = f'<!DOCTYPE info [<!ENTITY e0 "ha">{entities}]>'.encode()
    yield "XDF of nested entities", b"XDF:" + xdf_header(b"<name>&e10;</name>", doctype)
    size_and_crc = struct.pack("<II", 2**32 - 1, 0)
    head = size_and_crc + struct.pack("<I", zlib.crc32(size_and_crc))
    yield "our own, of a 4 GiB block", journal.MAGIC + head + b"x"


def xdf_header(fields, doctype=b""):
    usual = b"<type>EEG</type><nominal_srate>256</nominal_srate>"
    xml = doctype + b"<info>" + usual + fields + b"</info>"
    return struct.pack("<BIHI", 4, len(xml) + 6, 2, 1) + xml


def main(folder):
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CAP_CPU_S, CAP_CPU_S))
    path = folder / "oversized"
    for title, content in files():
        path.write_bytes(content)
        started_s = time.process_time()
        try:
            read_recording(path)
        except (RecordingError, LimitError) as error:
            print(f"{title}: refused in {time.process_time() - started_s:.2f} s. {error}")
            if "fit in memory" in str(error):
                raise
        else:
            sys.exit(f"{title}: was read")
    path.unlink()
    status = Path("/proc/self/status").read_text()
    peak_bytes = 1024 * int(status.partition("VmHWM:")[2].split()[0])
    print(f"Peak memory: {peak_bytes / 1e6:.0f} MB")
    assert peak_bytes < MAX_RESIDENT_BYTES


if __name__ == "__main__":
    main(Path(sys.argv[1]))
