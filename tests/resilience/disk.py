"""A disk that really is full: a few megabytes of memory, mounted where only the trial sees it."""

import errno
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.resilience.rig import assert_unharmed, calibrate, signal_of, state, stored_ids
from tests.servers import Server, wait_for
from tests.store.samples import learned

_SIZE_BYTES = 8 * 2**20
_UNSHARE = ["unshare", "--map-root-user", "--mount"]


def can_mount():
    probe = [*_UNSHARE, "true"]
    return shutil.which("nsenter") and not subprocess.run(probe, capture_output=True).returncode


def full_disk(folder):
    with _small_disk(folder) as (prefix, disk), Server(folder / "data", prefix=prefix) as server:
        stream = server.open(person="ana", record=True)
        before = calibrate(server, stream)["baseline_ids"]
        _fill(disk / "filler")

        outcome = calibrate(server, stream, seed=1)
        assert outcome["state"] == "failed"
        assert "is full" in outcome["reason"]
        assert state(server, stream)["baseline_id"] in before
        wait_for(lambda: state(server, stream)["recording"]["failure"])
        server.push(stream, signal_of(10))
        assert state(server, stream)["t"] == 90
        assert "is full" in str(server.http.get("/status").json()["problems"])
        upload = learned().to_bytes()
        refusal = server.http.post("/people/ben/baselines/import?device=push", content=upload)
        assert "is full" in refusal.json()["detail"]
        assert server.http.get("/people/ana/export").status_code == 200
        assert "is full" in server.http.delete("/people/ana").json()["detail"]
        assert_unharmed(server)

        assert server.stop() == 0
        _fill(disk / "filler")
        stream = server.start().open(person="ana")
        assert state(server, stream)["baseline_id"] in before

        (disk / "filler").unlink()
        after = calibrate(server, stream, seed=2)["baseline_ids"]
        assert stored_ids(server, "ana") >= {*before, *after}
        assert server.http.get("/status").json()["status"] == "ok"
        assert_unharmed(server)
    return (
        "a calibration, a recording, an import and an erase each failed with the cause; frames, "
        "export and a restart went on; the old baseline stayed; saving resumed with room"
    )


@contextmanager
def _small_disk(folder):
    """The prefix of a command that sees the disk at `folder`, and where we see it."""
    script = f'mount -t tmpfs -o size={_SIZE_BYTES} tmpfs "$0" && echo && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*_UNSHARE, "sh", "-c", script, folder], **pipes) as holder:
        assert holder.stdout.readline(), "the small disk could not be mounted"
        prefix = ["nsenter", f"--target={holder.pid}", "-U", "-m", "--preserve-credentials"]
        yield prefix, Path(f"/proc/{holder.pid}/root{folder}")


def _fill(path):
    assert shutil.disk_usage(path.parent).total == _SIZE_BYTES
    try:
        with path.open("ab") as filler:
            filler.write(bytes(_SIZE_BYTES))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
