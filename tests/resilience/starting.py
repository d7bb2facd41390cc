"""Starts that must be refused, in one clear line and with nothing lost."""

import sqlite3
from contextlib import closing

from tests.resilience.rig import assert_unharmed, calibrate, refused_start, stored_ids
from tests.servers import Server


def refused_starts(folder):
    data_dir, file = folder / "data", folder / "data" / "store.sqlite3"
    with Server(data_dir) as server:
        done = calibrate(server, server.open(person="ana"))["baseline_ids"]
        assert f"in use by the service at {server.url}" in refused_start(data_dir)
        assert f"Port {server.port} is in use" in refused_start(folder / "other", server.port)
        assert_unharmed(server)
        server.stop()

        sound = file.read_bytes()
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript("UPDATE alembic_version SET version_num = '99'")
        for words, content in ("newer version", file.read_bytes()), ("damaged", sound[:-20_000]):
            file.write_bytes(content)
            assert words in refused_start(data_dir)
            assert file.read_bytes() == content

        file.write_bytes(sound)
        assert stored_ids(server.start(), "ana") == set(done)
    return (
        "a second service, a port in use, a newer store and a damaged store each gave one line; "
        "the first service went on, and no byte of the store changed"
    )
