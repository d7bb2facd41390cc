"""Tokens, erasure and recordings across replicas."""

import asyncio
import signal

import msgspec
import nats
import psycopg
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from baseline_rt.store.tables import metadata
from tests.cluster.senders import Sender, calibrated
from tests.resilience.rig import state
from tests.servers import MUSE, Server, read_until, wait_for
from tests.store.samples import bytes_in

PUSH = {"device": "push", "channels": MUSE, "rate_hz": 256}


def bearer(token):
    return {"Authorization": f"Bearer {token['token']}"}


def all_that_is_kept(pair):
    """Every row, every value in NATS, and the recordings."""

    async def values():
        connection = await nats.connect(pair.nats.url)
        found = []
        for stream in await connection.jetstream().streams_info():
            info = await connection.jetstream().stream_info(stream.config.name, ">")
            for subject in info.state.subjects or ():
                found.append(await connection.jetstream().get_last_msg(stream.config.name, subject))
        await connection.close()
        return b"".join(each.data or b"" for each in found)

    with psycopg.connect(pair.database) as database:
        rows = [database.execute(f"SELECT * FROM {name}").fetchall() for name in metadata.tables]
    return repr(rows).encode(), asyncio.run(values()), bytes_in(pair.recordings)


def test_a_token_and_its_revocation_hold_at_once_on_the_other_replica(pair):
    token = pair.a.http.post("/people/ada/tokens").json()
    assert pair.b.http.put("/streams/mine", json=PUSH, headers=bearer(token)).status_code == 201
    with pair.b.connect("/streams/mine/ws", additional_headers=bearer(token)) as client:
        pair.a.http.delete(f"/people/ada/tokens/{token['id']}")
        assert pair.b.http.get("/streams", headers=bearer(token)).status_code == 401
        with pytest.raises(ConnectionClosed, match="1008"):
            read_until(client, type="none")


def test_a_revocation_holds_without_nats(pair):
    token = pair.a.http.post("/people/ben/tokens").json()
    pair.nats.stop()
    try:
        assert pair.a.http.delete(f"/people/ben/tokens/{token['id']}").status_code == 204
        wait_for(lambda: pair.b.http.get("/streams", headers=bearer(token)).status_code == 401)
    finally:
        pair.nats.start()
    wait_for(lambda: not any(r.http.get("/status").json()["problems"] for r in (pair.a, pair.b)))


def test_a_persons_limit_of_streams_counts_all_replicas(pair):
    token = pair.a.http.post("/people/cy/tokens").json()
    replies = [
        replica.http.post("/streams", json=PUSH, headers=bearer(token)).status_code
        for replica in (pair.a, pair.b) * 5
    ]
    assert replies == [201] * 8 + [429] * 2


@pytest.mark.parametrize("holder", ["running", "paused", "killed"])
def test_an_erase_reaches_rows_snapshots_events_and_recordings(pair, holder):
    name = f"Erasable-{holder}"
    sender = calibrated(pair.a, person=name, record=True)
    baseline_id = state(pair.a, sender.stream)["baseline_id"]
    borrower = Sender(pair.a.open(person="lender's friend", baseline=baseline_id)).connect(pair.a)
    borrower.send(6)
    borrower.await_safe()
    sender.await_safe()
    traces = name.encode(), msgspec.msgpack.encode({"baseline_id": baseline_id})[1:]
    assert all(each in all_that_is_kept(pair)[1] for each in traces)
    if holder != "running":
        pair.a.process.send_signal(signal.SIGSTOP if holder == "paused" else signal.SIGKILL)
    try:
        assert pair.b.http.delete(f"/people/{name}").status_code == 204
        assert [each for each in traces if each in b"".join(all_that_is_kept(pair))] == []
    finally:
        pair.a.process.send_signal(signal.SIGCONT)
    if holder != "killed":
        wait_for(lambda: state(pair.a, sender.stream).get("person", name) is None)
        pair.a.http.get("/people")  # which stores the summaries
    assert pair.b.http.get(f"/streams/{sender.stream}/events").json() == []
    assert [each for each in traces if each in b"".join(all_that_is_kept(pair))] == []
    assert list(pair.recordings.rglob("*.brt")) == []


def test_a_replica_with_no_shared_folder_refuses_to_record_but_can_erase(pair, tmp_path):
    stream = pair.a.open(person="dee", record=True)
    pair.a.push(stream, Sender(stream).simulator.read(1024))
    export = pair.a.http.get("/people/dee/export").content
    with Server(tmp_path, *pair.options, token=pair.a.token) as bare:
        refusals = [
            bare.http.post("/streams", json=PUSH | {"record": True}),
            bare.http.post("/people/eve/import", content=export),
        ]
        assert {(r.status_code, "--recordings-dir" in r.text) for r in refusals} == {(409, True)}
        with pytest.raises(InvalidStatus, match="409"):
            Sender(stream).connect(bare)
        assert bare.http.delete("/people/dee").status_code == 204
    assert list(pair.recordings.rglob("*.brt")) == []
