"""Fit, for a new person, who has no baseline."""

from playwright.sync_api import expect

from baseline_rt import read_recording
from baseline_rt.sources.simulator import Simulator
from tests.dashboard.pages import press, record_texts, show, standing_alerts, wait_for_view
from tests.servers import MUSE

SITS_WELL = "The headset sits well"


def open_fit(page, server):
    stream = server.open()
    page.goto(f"{server.url}/#fit")
    wait_for_view(page)
    return stream


def play(page, push, samples, step=512):
    """Send that many samples at a time, and let the page draw each lot."""
    for start in range(0, len(samples), step):
        push(samples[start : start + step])
        page.evaluate("new Promise(requestAnimationFrame)")


def electrode(page, name):
    return page.get_by_role("group", name="Head map").get_by_role("img", name=name)


def test_a_loose_electrode_is_red_until_it_is_mended(page, server):
    simulator = Simulator(seed=2)
    simulator.start("loose", channels=["TP9"])
    with server.pushing(open_fit(page, server)) as push:
        headlines = record_texts(page, ".fit-advice strong")
        play(page, push, simulator.read(256 * 8))
        expect(electrode(page, "TP9")).to_have_attribute("data-tone", "poor")
        advice = record_texts(page, ".fit-advice")
        play(page, push, simulator.read(256 * 50))
        assert advice()
        assert all("Check TP9" in text and "reseat it" in text.lower() for text in advice())
        assert SITS_WELL not in headlines()
        expect(electrode(page, "TP9")).to_have_attribute("data-tone", "poor")
        expect(electrode(page, "AF7")).to_have_attribute("data-tone", "good")

        simulator.stop("loose")
        play(page, push, simulator.read(256 * 24))
        expect(electrode(page, "TP9")).to_have_attribute("data-tone", "good")
        assert SITS_WELL in headlines()


def check_it_settles_and_stays_calm(page, server, samples):
    with server.pushing(open_fit(page, server)) as push:
        headlines = record_texts(page, ".fit-advice strong")
        push(samples[:640])
        for name in MUSE:
            expect(electrode(page, name)).to_have_attribute("data-state", "settling")
        play(page, push, samples[640:4096], step=64)  # frame by frame
        play(page, push, samples[4096 : 256 * 85])
    assert headlines() == ["The signal is settling", SITS_WELL]


def test_a_clean_signal_settles_and_stays_calm(page, server):
    check_it_settles_and_stays_calm(page, server, Simulator(seed=2).read(256 * 85))
    score = page.locator(".score").first
    assert score.evaluate("it => (it.textContent = '100%', it.scrollWidth <= it.clientWidth)")


def test_a_real_muse_settles_and_stays_calm(page, server, real_data):
    """Single frames of this one blame an electrode, three times in its first 16 s."""
    recording = read_recording(real_data / "muse-sittings" / "steady" / "p04b.edf")
    check_it_settles_and_stays_calm(page, server, recording.samples)


def test_an_electrode_is_left_out_and_taken_back(page, server):
    stream = server.open("simulator", speed=20)
    server.http.post(f"/streams/{stream}/faults", json={"fault": "loose", "channels": ["AF8"]})
    page.goto(f"{server.url}/#fit")
    expect(standing_alerts(page)).to_contain_text("AF8")
    press(page, "Leave out AF8")
    expect(page.get_by_text("Left out: AF8. The others have a good signal.")).to_be_visible()
    expect(standing_alerts(page)).to_be_empty()
    show(page, "Live")
    expect(page.get_by_label("Set aside", exact=True)).to_have_text(
        "Set aside: AF8. The others carry on."
    )
    show(page, "Fit")
    press(page, "Take back AF8")
    expect(page.get_by_text("Check AF8")).to_be_visible()
