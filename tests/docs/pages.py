"""What a page takes for granted, set up before its first block. Most pages need nothing.

An entry gets the `Desk`. It can start something with `desk.enter_context`, put its address in
place of the printed one in `desk.stand_ins`, and give Python blocks their `desk.names`.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from baseline_rt.sources.simulator import Simulator
from tests.clusters import MISSING, Cluster, shared_postgres
from tests.docs.blocks import ROOT
from tests.docs.desk import SPEED
from tests.receivers import Receiver
from tests.servers import MUSE
from tests.studies import synthetic

_OLD_DATA = ROOT / "tests" / "fixtures" / "format2"


def signal(desk):
    desk.names |= {"channels": MUSE, "rate_hz": 256, "samples": Simulator().read(1024)}


def running_stream(desk):
    desk.server.http.put("/streams/default", json={"device": "simulator", "speed": SPEED})


def clients(desk):
    signal(desk)
    desk.names |= {"url": desk.server.url, "token": None}
    request = {"device": "push", "channels": MUSE, "rate_hz": 256}
    desk.server.http.put("/streams/p17", json=request).raise_for_status()
    # A browser has no environment to find the service in.
    desk.stand_ins["new Client()"] = f'new Client({{ url: "{desk.server.url}" }})'


def cluster(desk):
    if MISSING:
        pytest.skip(f"install {' and '.join(MISSING)}")
    servers = desk.enter_context(Cluster(desk.folder))
    desk.stand_ins["nats://lab:PASSWORD@nats.lab:4222"] = servers.nats.url
    printed = "postgresql://lab:PASSWORD@db.lab:5432"
    desk.stand_ins[f"{printed}/eeg"] = servers.database
    desk.stand_ins[f"{printed}/empty"] = shared_postgres().new_database()
    desk.stand_ins["/srv/"] = f"{desk.folder}/srv/"
    Path("old-data").mkdir()
    shutil.copy(_OLD_DATA / "store.sqlite3", "old-data")


def docker(desk):
    """The container's part is played by a service with the same token."""
    desk.before["curl "] = lambda: desk.shell("baseline-rt serve")


def library(desk):
    epochs, labels = synthetic.imagery(0)
    rows = np.random.default_rng(0).standard_normal((60, 5))
    desk.names |= {"calibration_rows": rows, "row": rows[0], "epochs": epochs, "labels": labels}
    desk.names |= {"days": np.repeat([1, 2], 30), "todays_epochs": synthetic.imagery(1)[0]}


def stored_person(desk):
    """Ada, with a baseline and a recording."""
    desk.shell(f"baseline-rt people import {_OLD_DATA / 'export.zip'} --as ada")


def remote_study(desk):
    receiver = desk.enter_context(Receiver())
    desk.stand_ins["https://lab.example/alerts"] = receiver.url
    desk.stand_ins["/srv/"] = f"{desk.folder}/srv/"
    shutil.copy(ROOT / "examples" / "muse_browser" / "index.html", ".")
    Path("dist").mkdir()

    def take_part():
        desk.shell(f"baseline-rt people import {_OLD_DATA / 'export.zip'} --as p017")
        (token,) = desk.server.http.get("/people/p017/tokens").json()
        desk.stand_ins["--revoke ID"] = f"--revoke {token['id']}"

    def without_tls():
        desk.stand_ins["https://eeg.lab.example"] = desk.server.url

    desk.before |= {"--revoke ID": take_part, "curl ": without_tls}


def settings(desk):
    signal(desk)
    desk.stand_ins['"device": "cyton"'] = '"device": "cyton", "via": "simulator"'


def studies(desk):
    desk.stand_ins["evaluate screening"] = "evaluate screening --simulations 20"
    for seed, day in enumerate(("monday", "tuesday", "today")):
        desk.names[day] = synthetic.covariances(seed)


SET_UP = {
    "docs/calibration.md": running_stream,
    "docs/clients.md": clients,
    "docs/cluster.md": cluster,
    "docs/docker.md": docker,
    "docs/feedback.md": running_stream,
    "docs/files.md": signal,
    "docs/operations.md": stored_person,
    "docs/privacy.md": stored_person,
    "docs/python.md": library,
    "docs/remote-study.md": remote_study,
    "docs/research.md": stored_person,
    "docs/settings.md": settings,
    "docs/studies.md": studies,
}
