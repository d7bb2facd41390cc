"""A run of training, from the choice of a metric to its dot in History."""

from playwright.sync_api import expect

from tests.dashboard.pages import press, show
from tests.servers import read_until
from tests.wearers import Wearer

FEEDBACK = "/streams/default/ws?types=feedback"
# Notes what is heard and shown, since a pushed signal goes stale too soon to be asked about.
OBSERVE = """const connect = GainNode.prototype.connect;
    GainNode.prototype.connect = function (to) {
        window.volume = this.gain;
        return connect.call(this, to);
    };
    window.seen = new Set();
    setInterval(() => {
        const meter = document.querySelector(".gauge");
        const sound = window.volume?.value > 0.05 ? "tone" : "silence";
        seen.add(`${meter?.ariaValueNow} ${meter?.dataset.tone} ${sound}`);
        seen.add(document.querySelector(".training p")?.textContent);
    }, 20);"""


def test_the_meter_and_the_tone_follow_the_reward_and_each_run_is_summed_up(page, server, names):
    wearer = Wearer(server, person=names[0])
    meter = page.get_by_role("meter", name="Feedback")
    page.add_init_script(OBSERVE)
    page.goto(f"{server.url}/#train")
    page.get_by_label("Metric").select_option("alpha/theta")
    page.get_by_label("AF7").uncheck()
    press(page, "Start training")
    expect(meter).to_be_visible()
    setting = server.http.get("/streams/default").json()["settings"]["feedback"]
    assert (setting["metric"], setting["channels"]) == ("alpha/theta", ["TP9", "AF8", "TP10"])

    with server.pushing("default") as push, server.connect(FEEDBACK) as socket:

        def wear_until(condition):
            """Gives the service's last message, once it meets the condition."""
            while True:
                push(wearer.read(0.25))
                t = server.http.get("/streams/default").json()["t"]
                if condition(last := read_until(socket, type="feedback", t=t)[-1]):
                    return last

        def expect_seen(text):
            page.wait_for_function("text => seen.has(text)", arg=text)

        push(wearer.read(5))
        last = wear_until(lambda last: not last["reward"] and not last["held"])
        expect_seen(f"{100 * last['value']:.0f} accent silence")
        wearer.simulator.start("alpha", size=4)
        last = wear_until(lambda last: last["reward"] and last["value"] > 0.8)
        expect_seen(f"{100 * last['value']:.0f} good tone")
        page.wait_for_function("() => volume.value < 0.001")  # no message, no tone
        wearer.simulator.start("muscle")
        wear_until(lambda last: last["held"])
        expect_seen("Held until the signal is clean.")
    wearer.simulator.stop()

    press(page, "Finish")
    summary = page.get_by_role("status", name="Summary")
    expect(summary).to_contain_text("Raising alpha/theta at TP9, AF8 and TP10")
    run = server.http.get("/streams/default").json()["feedback"]
    expect(summary).to_contain_text(f"{run['mean_power_db']:.1f} dB".replace("-", "\N{MINUS SIGN}"))

    press(page, "Start training")
    expect(meter).to_be_visible()
    wearer.wear(10)
    press(page, "Finish")
    expect(summary).to_contain_text("10 s")
    show(page, "History")
    dots = page.get_by_role("img", name="Training: raising alpha/theta").locator(".dots")
    assert dots.get_attribute("d").count("M") == 2
