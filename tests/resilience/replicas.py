"""Three replicas behind a load balancer are killed and paused, and both servers are restarted."""

import asyncio
import itertools
import os
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec
import nats
import numpy as np
import psycopg

from baseline_rt import read_recording
from baseline_rt.client import AsyncClient
from baseline_rt.errors import RecordingError, ServiceError
from tests.clusters import PASSWORD, WEBHOOK_SECRET, Cluster, Postgres
from tests.receivers import Receiver
from tests.resilience.rig import RATE_HZ, signal_of, stored_ids
from tests.servers import MUSE, wait_for

_CHUNK, _SPEED, _TOKEN = 64, 4, "secret"
_ROUND_S, _DEAD_S, _CALIBRATION_S = 120, (60, 90), 20
_SNAPSHOTS = "KV_baseline-rt-snapshots"
# Notes which process wrote anything of a stream, and under which lease. A stream is its wearer's.
_AUDIT = """
CREATE TABLE audit (number bigserial, stream text, holder text, process text);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO audit (stream, holder, process)
    SELECT stream, holder, current_setting('application_name') FROM requests
    WHERE person = NEW.person AND (holder IS NOT NULL OR TG_TABLE_NAME <> 'requests');
    RETURN NULL;
END $$;
""" + "".join(
    f"CREATE TRIGGER audit AFTER INSERT OR UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION audit();"
    for table in ("requests", "baselines", "summaries", "outbox")
)


class Balancer:
    """Gives each connection to the next replica that listens, even if that one is paused."""

    def __init__(self, replicas):
        self._ports = itertools.cycle([each.port for each in replicas])

    async def connect(self, near_reader, near_writer):
        for port in itertools.islice(self._ports, 3):
            with suppress(OSError):
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
                ways = (near_reader, far_writer), (far_reader, near_writer)
                with suppress(asyncio.CancelledError):
                    await asyncio.gather(*(self._carry(*way) for way in ways))
                break
        near_writer.close()

    async def _carry(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**20):
                writer.write(data)
        writer.close()


class Participant:
    """Repeats two minutes of signal, with a dead electrode in each, and calibrates now and then."""

    def __init__(self, number):
        data = Path(os.environ.get("BASELINE_RT_TEST_DATA", ""))
        files = sorted(data.glob("muse-sittings/steady/*"))
        real = files and read_recording(files[number % len(files)], channels=MUSE).samples
        self.signal = (real if files else signal_of(_ROUND_S, number))[: _ROUND_S * RATE_HZ]
        self.signal = self.signal.astype("f4")
        self.signal[_DEAD_S[0] * RATE_HZ : _DEAD_S[1] * RATE_HZ, number % 4] = 0
        self.name, self.dead, self.began_at = f"p{number}", MUSE[number % 4], time.time()
        self.n_sent, self.events, self.frames_at = 0, [], []

    async def take_part(self, client, is_over):
        types = ["frame", "drift", "calibration", "gap"]
        sender = await client.open_sender(self.name, types=types, on_message=self._note)
        start, requests = time.monotonic(), set()
        while not is_over.is_set() or self.n_sent % len(self.signal):
            first, self.n_sent = self.n_sent % len(self.signal), self.n_sent + _CHUNK
            await asyncio.sleep(start + self.n_sent / RATE_HZ / _SPEED - time.monotonic())
            last_time = self.began_at + (self.n_sent - 1) / RATE_HZ
            await sender.push(self.signal[first : first + _CHUNK], last_time)
            if first == 0:
                requests.add(asyncio.create_task(self._calibrate(client)))
        await sender.close()
        await asyncio.wait(requests)
        assert sender.n_dropped == 0

    async def _calibrate(self, client):
        with suppress(ServiceError):
            body = {"seconds": _CALIBRATION_S}
            await client.request("POST", f"/streams/{self.name}/calibration", body)

    def _note(self, message):
        if message.type == "frame":
            self.frames_at.append(time.monotonic())
        elif message.type in ("drift", "calibration", "gap"):
            self.events.append(message)

    def longest_wait_s(self, start, stop):
        times = np.array(self.frames_at)
        return np.diff(times)[(times[1:] > start) & (times[:-1] < stop)].max()


class Faults:
    """Applies each fault, and waits until it is over and every sender gets frames again."""

    def __init__(self, cluster, postgres, participants, webhook):
        self._cluster, self._postgres, self._participants = cluster, postgres, participants
        self._rng, self._numbers = random.Random(0), itertools.count()
        self.logs, self.waits_s = [], defaultdict(list)
        env = {"BASELINE_RT_WEBHOOK_SECRET": WEBHOOK_SECRET, "BASELINE_RT_WEBHOOK": webhook}
        self.replicas = [
            self._cluster.replica(token=_TOKEN, env=env | self._new_name()) for _ in range(3)
        ]

    def apply(self, name):
        began_at = time.monotonic()
        getattr(self, name)(self._rng.choice(self.replicas))
        ended_at = time.monotonic()
        wait_for(lambda: all(each.frames_at[-1] > ended_at for each in self._participants))
        waits_s = [each.longest_wait_s(began_at, ended_at) for each in self._participants]
        self.waits_s[name].append(max(waits_s))
        time.sleep(self._rng.uniform(0, 1))

    def kill(self, replica):
        replica.kill()
        self._restart(replica)

    def terminate(self, replica):
        assert replica.stop() == 0
        self._restart(replica)

    def pause(self, replica):
        replica.process.send_signal(signal.SIGSTOP)
        time.sleep(self._rng.uniform(1, 9))
        replica.process.send_signal(signal.SIGCONT)

    def restart_nats(self, _):
        self._interrupt(self._cluster.nats, [signal.SIGKILL, signal.SIGTERM], "restart_nats")

    def restart_postgres(self, _):
        self._interrupt(self._postgres, [signal.SIGQUIT, signal.SIGINT], "restart_postgres")

    def _interrupt(self, server, signals, name):
        server.stop(signals[len(self.waits_s[name]) % 2])
        time.sleep(8)
        server.start()
        for replica in self.replicas:
            wait_for(lambda each=replica: not each.http.get("/status").json()["problems"])

    def _restart(self, replica):
        self.logs.append(replica.output)
        replica.env |= self._new_name()
        replica.start()

    def _new_name(self):
        return {"PGAPPNAME": f"process {next(self._numbers)}"}


async def _keep_every_snapshot(url):
    connection = await nats.connect(url)
    config = (await connection.jetstream().stream_info(_SNAPSHOTS)).config
    await connection.jetstream().update_stream(config, max_msgs_per_subject=10**6)
    await connection.close()


async def _snapshot_writers(url):
    """For each stream, the lease that wrote each of its snapshots."""
    connection, writers = await nats.connect(url), defaultdict(list)
    state = (await connection.jetstream().stream_info(_SNAPSHOTS)).state
    for number in range(state.first_seq, state.last_seq + 1):
        message = await connection.jetstream().get_msg(_SNAPSHOTS, number)
        writers[message.subject].append(msgspec.msgpack.decode(message.data)[0])
    await connection.close()
    return writers


async def _run(faults, participants, plan):
    heard, is_over = [], asyncio.Event()
    door = await asyncio.start_server(Balancer(faults.replicas).connect, "127.0.0.1", 0)
    async with door, AsyncClient(f"127.0.0.1:{door.sockets[0].getsockname()[1]}", _TOKEN) as client:

        async def watch():
            async for message in client.messages(None, types=["drift", "calibration"]):
                heard.append(message)

        async def disturb():
            await asyncio.to_thread(wait_for, lambda: all(p.frames_at for p in participants))
            for name in plan:
                await asyncio.to_thread(faults.apply, name)
            is_over.set()

        watcher = asyncio.create_task(watch())
        await asyncio.gather(disturb(), *(p.take_part(client, is_over) for p in participants))
        assert not watcher.done()
        watcher.cancel()
    return heard


def replicas(folder, n_faults=100, n_people=12, n_outages=2):
    plan = [("kill", "pause")[number % 2] for number in range(n_faults)]
    plan += ["restart_nats", "restart_postgres"] * n_outages + ["terminate"] * (1 + n_faults // 10)
    random.Random(0).shuffle(plan)
    participants = [Participant(number) for number in range(n_people)]
    with Receiver() as hook, Postgres() as postgres, Cluster(folder, postgres) as cluster:
        faults = Faults(cluster, postgres, participants, hook.url)
        asyncio.run(_keep_every_snapshot(cluster.nats.url))
        with psycopg.connect(cluster.database) as database:
            database.execute(_AUDIT)
        server = faults.replicas[0]
        for each in participants:
            request = {"device": "push", "channels": MUSE, "rate_hz": RATE_HZ, "record": True}
            server.http.put(f"/streams/{each.name}", json=request | {"person": each.name})
        heard = asyncio.run(_run(faults, participants, plan))

        counts = Counter()
        _check_one_writer(cluster, counts)
        with psycopg.connect(cluster.database, autocommit=True) as database:
            wait_for(lambda: database.execute("SELECT * FROM outbox").fetchone() is None)
            folders = dict(database.execute("SELECT name, folder FROM people"))
        for each in participants:
            server.http.delete(f"/streams/{each.name}").raise_for_status()
            _check_events(server, each, heard, hook, counts)
            _check_samples(each, cluster.recordings / folders[each.name])
        for log in faults.logs + [each.output for each in faults.replicas]:
            assert "Traceback" not in log, log
            assert PASSWORD not in log
    waits = "; ".join(
        f"{len(waits_s)} × {name}: {np.median(waits_s):.1f} s, at worst {max(waits_s):.1f} s"
        for name, waits_s in sorted(faults.waits_s.items())
    )
    return (
        f"{n_people} senders lost no sample; all {counts['done']} done baselines are stored; all "
        f"{counts['alerts']} alert messages that a client heard, and an alert for each of "
        f"{counts['dead']} dead electrodes, reached the webhook; {counts['rows']} rows and "
        f"{counts['snapshots']} snapshots "
        f"under {counts['leases']} leases never had two writers. The longest wait for a "
        f"frame, median of the faults: {waits}"
    )


def _check_one_writer(cluster, counts):
    """Each lease is one process's, and once another has written, it never writes again."""
    with psycopg.connect(cluster.database) as database:
        rows = database.execute("SELECT stream, holder, process FROM audit ORDER BY number")
        processes, of_rows = defaultdict(set), defaultdict(list)
        for stream, holder, process in rows:
            processes[holder].add(process)
            of_rows[stream].append(holder)
    assert None not in processes
    assert {len(each) for each in processes.values()} == {1}
    of_snapshots = asyncio.run(_snapshot_writers(cluster.nats.url))
    for holders in [*of_rows.values(), *of_snapshots.values()]:
        turns = [holder for holder, _ in itertools.groupby(holders)]
        assert len(turns) == len(set(turns))
    counts.update(leases=len(processes), rows=sum(map(len, of_rows.values())))
    counts.update(snapshots=sum(map(len, of_snapshots.values())))


def _check_events(server, participant, heard, hook, counts):
    name = participant.name
    events = participant.events + [each for each in heard if each.stream == name]
    assert [each for each in events if each.type == "gap"] == []
    outcomes = [each for each in events if each.type == "calibration"]
    done = {baseline_id for each in outcomes for baseline_id in each.baseline_ids}
    assert done <= stored_ids(server, name)
    posted = [each["data"] for each in hook.events() if each["type"].startswith("drift")]
    posted = sorted((each for each in posted if each["stream"] == name), key=lambda each: each["t"])
    alerts = {(each.id, each.state, each.cause) for each in events if each.type == "drift"}
    assert alerts <= {(each["id"], each["state"], each["cause"]) for each in posted}
    n_rounds = participant.n_sent // len(participant.signal)
    for dead_until_s in range(_DEAD_S[1], n_rounds * _ROUND_S, _ROUND_S):
        latest = {each["id"]: each for each in posted if each["t"] <= dead_until_s}.values()
        standing = [each["channels"] for each in latest if each["state"] == "raised"]
        assert participant.dead in itertools.chain(*standing)
    counts.update(done=len(done), alerts=len(alerts), dead=n_rounds)


def _check_samples(participant, folder):
    """Together, the recordings hold every sample in its place."""
    is_recorded = np.zeros(participant.n_sent, bool)
    for file in folder.glob("*.brt"):
        with suppress(RecordingError):  # its replica was killed before the first sample
            recording = read_recording(file)
            first = round((recording.start_time - participant.began_at) * RATE_HZ)
            rows = np.arange(first, first + len(recording.samples))
            expected = participant.signal[rows % len(participant.signal)]
            np.testing.assert_array_equal(recording.samples, expected)
            is_recorded[rows] = True
    assert is_recorded.all()
