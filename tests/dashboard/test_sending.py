"""Samples sent from Chromium: the JavaScript sender, and the example page with a mocked Muse."""

import shutil
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from baseline_rt import read_recording
from baseline_rt.sources.simulator import Simulator
from tests.cables import Cable
from tests.dashboard.node import PACKAGE, ROOT, npm
from tests.dashboard.pages import OUTAGE, forgive, open_client, serving
from tests.resilience.rig import state
from tests.servers import Server, read_until

STEP_UV = 1000 / 2048


def recorded(server, stream):
    file = server.data_dir / state(server, stream)["recording"]["file"]
    server.http.patch(f"/streams/{stream}", json={"record": False}).raise_for_status()
    return read_recording(file)


def test_the_sender_loses_nothing_in_a_break_and_keeps_no_backlog_for_another(page, server, errors):
    signal = Simulator(seed=1).read(256 * 6).astype("f4")
    stream = server.open(person="Sam", record=True)
    with Cable(server) as cable:
        open_client(page, cable.url)
        page.evaluate(
            """async stream => {
                times = [];
                const onMessage = m => m.type === "frame" && times.push(m.t);
                sender = await client.openSender(stream, { types: ["frame"], onMessage });
            }""",
            stream,
        )
        page.evaluate("rows => sender.push(rows, 1.8e9)", signal[:700].tolist())
        page.wait_for_function("() => times.length")
        cable.unplug()
        rest = signal[700:].ravel().tolist()
        page.evaluate("v => { sender.skip(5); sender.push(v, 1.8e9 + 841 / 256) }", rest)
        cable.plugged_in = True
        page.wait_for_function("() => times.includes(6)")
        recording = recorded(server, stream)
        np.testing.assert_array_equal(recording.samples, signal)
        assert recording.gaps == [(700, 5)]

        cable.unplug()
        page.evaluate("sender.push(new Float32Array(4 * 256))")
        server.http.patch(f"/streams/{stream}", json={"person": "Kim"})
        cable.plugged_in = True
        page.evaluate("sender.close()")
        assert page.evaluate("sender.dropped") >= 256
        assert state(server, stream)["t"] == (len(signal) + 5) / 256
        page.close()
    forgive(errors, *OUTAGE)


def test_the_example_page_streams_a_muse_with_a_persons_token(page, tmp_path):
    site = shutil.copytree(
        ROOT / "examples" / "muse_browser",
        tmp_path / "examples" / "muse_browser",
        ignore=shutil.ignore_patterns("node_modules", "dist"),
    )
    shutil.copytree(PACKAGE, tmp_path / PACKAGE.relative_to(ROOT))
    npm(site, "install")
    npm(site, "run", "build")
    codes = np.rint(Simulator(seed=1, blinks_per_minute=0).read(12 * 300) / STEP_UV) + 2048
    packets = [
        [electrode, (65_500 + number) % 65_536, codes[12 * number :][:12, electrode].tolist()]
        for number in range(300)
        for electrode in range(4)
        if number != 50 and (number, electrode) != (60, 2)
    ]
    with Server(tmp_path / "data", token="secret") as server:
        html = (site / "index.html").read_text("utf-8").replace("http://127.0.0.1:8256", server.url)
        (site / "index.html").write_text(html, "utf-8")
        token = server.http.post("/people/Ada/tokens").json()["token"]
        page.add_init_script(path=Path(__file__).with_name("web_bluetooth.js"))
        with serving(site) as url:
            page.goto(f"{url}/#token={token}&stream=home")
        page.get_by_role("button", name="Connect").click()
        page.wait_for_function("() => muse.commands.includes('d')")
        with server.connect("/streams/home/ws?types=samples,gap") as owner:
            page.evaluate("packets => packets.forEach(each => muse.send(...each))", packets)
            expect(page.get_by_role("status")).to_have_text("Good signal")
            page.evaluate("muse.disconnect()")
            expect(page.get_by_role("status")).to_have_text("Disconnected")
            messages = read_until(owner, type="samples", t=12 * 299 / 256)
        assert state(server, "home")["person"] == "Ada"
    expected = (codes[: 12 * 299] - 2048) * STEP_UV
    expected[12 * 60 : 12 * 61, 2] = np.nan
    values = [value for each in messages if each["type"] == "samples" for value in each["values"]]
    received = np.array(values, float).reshape(-1, 4)
    np.testing.assert_array_equal(received, np.delete(expected, np.s_[600:612], axis=0))
    assert [(m["t"], m["n_lost"]) for m in messages if m["type"] == "gap"] == [(600 / 256, 12)]
