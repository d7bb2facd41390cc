"""client.js as an app would use it, and the example page."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.cables import Cable
from tests.dashboard.node import PACKAGE
from tests.dashboard.pages import OUTAGE, forgive, open_client, serving
from tests.wearers import Wearer

EXAMPLE = Path(__file__).parents[2] / "examples" / "web_page.html"


def test_it_has_the_declared_methods_and_rejects_with_a_code(page, server, errors):
    open_client(page, server.url)
    present = page.evaluate(
        "Object.keys(client).concat(Object.getOwnPropertyNames(client.__proto__))"
    )
    declared = re.search(
        r"class Client {(.*?)\n}", (PACKAGE / "client.d.ts").read_text("utf-8"), re.S
    )[1]
    assert set(present) == set(re.findall(r"^  (\w+)[:(]", declared, re.MULTILINE))
    assert page.evaluate("client.follow('nobody', () => {}).catch(e => e.code)") == "not_found"
    forgive(errors, "status of 404")

    page.evaluate("client.openStream({ device: 'simulator' }, 'mine')")
    assert page.evaluate("client.mark('mine', 'go')")["label"] == "go"
    assert page.evaluate("client.follow('mine', () => { throw 'mine'; }).catch(e => e)") == "mine"
    page.evaluate("client.follow('mine', m => m.type === 'config' && client.closeStream('mine'))")
    assert page.evaluate("client.status()")["streams"] == []


def test_alerts_that_began_or_ended_during_a_break_come_once(page, server, errors):
    def alerts_until_a_greeting_ends():
        page.wait_for_function("() => /config.*status/.test(seen.map(m => m.type).join())")
        seen = page.evaluate("seen.splice(0)")
        return sorted((each["state"], *each["channels"]) for each in seen if "cause" in each)

    wearer = Wearer(server)
    wearer.start("flat", "TP9")
    wearer.start("noise", "AF8")
    with Cable(server) as cable:
        open_client(page, cable.url)
        page.evaluate(
            "seen = []; void client.follow('default', m => seen.push(m), { types: ['drift'] })"
        )
        assert alerts_until_a_greeting_ends() == [("raised", "AF8"), ("raised", "TP9")]

        cable.unplug()
        page.wait_for_function("() => seen.some(m => m.state === 'reconnecting')")
        wearer.stop("flat")
        wearer.start("gain", "TP10", size=3)
        cable.plugged_in = True
        assert alerts_until_a_greeting_ends() == [("cleared", "TP9"), ("raised", "TP10")]
        page.close()
    forgive(errors, *OUTAGE)


def test_the_example_page_follows_a_stream_from_another_origin(page, server, tmp_path):
    source = EXAMPLE.read_text(encoding="utf-8").replace("http://127.0.0.1:8256", server.url)
    (tmp_path / "index.html").write_text(source, encoding="utf-8")
    wearer = Wearer(server)
    with serving(tmp_path) as url:
        page.goto(url)
    expect(page.get_by_role("status")).not_to_be_empty()

    wearer.start("noise", "AF8")
    expect(page.get_by_role("listitem")).to_contain_text("AF8")
    wearer.stop("noise")
    expect(page.get_by_role("listitem")).to_have_count(0)
    assert page.get_by_role("meter").evaluate("meter => meter.value") != 0
