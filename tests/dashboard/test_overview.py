"""The table of all streams."""

from playwright.sync_api import expect

from tests.dashboard.pages import standing_alerts
from tests.wearers import Wearer


def test_the_worst_come_first_and_a_row_leads_to_its_person(page, server, names):
    server.open(person="Waiting")
    Wearer(server, "level", person=names[0]).start("gain", "AF8", size=3)
    wearer = Wearer(server, "dead", person=names[1])
    wearer.start("flat", "TP9")
    page.goto(f"{server.url}/#overview")
    rows = page.get_by_role("region", name="Streams").locator("tbody tr:visible")
    expect(rows.locator("strong")).to_have_text([names[1], names[0], "Waiting"])
    share = server.http.get("/streams/dead").json()["usable_share"]
    expect(rows.first.get_by_role("cell")).to_contain_text([f"{share:.0%}", "No contact at TP9"])
    expect(page.get_by_label("Totals")).to_contain_text("Need attention2")

    server.http.patch("/streams/dead", json={"person": "Next"})
    expect(rows.locator("strong").first).to_have_text(names[0])
    expect(rows.filter(has_text="Next")).not_to_contain_text("TP9")

    page.get_by_label("Find").fill(names[0].lower())
    rows.get_by_role("button", name="Show").click()
    expect(page.get_by_label("Stream", exact=True)).to_have_value("level")
    expect(standing_alerts(page)).to_contain_text("AF8")


def test_rows_are_put_in_order_with_few_moves(page, server):
    page.goto(server.url)
    moves = page.evaluate(
        """async orders => {
            const { arrange } = await import("./parts/dom.js");
            return orders.map(order => {
                const list = document.createElement("ul");
                const items = [..."abcdefg"].map(id => Object.assign(new Image(), { id }));
                list.append(...items.slice(0, 6));
                const watcher = new MutationObserver(() => {});
                watcher.observe(list, { childList: true });
                arrange(list, [...order].map(id => items.find(item => item.id === id)));
                const added = watcher.takeRecords().flatMap(record => [...record.addedNodes]);
                return [[...list.children].map(({ id }) => id).join(""), added.length];
            });
        }""",
        ["abcdef", "bcdefa", "fabcde", "agce", "fedcba"],
    )
    assert dict(moves) == {"abcdef": 0, "bcdefa": 1, "fabcde": 1, "agce": 1, "fedcba": 5}
