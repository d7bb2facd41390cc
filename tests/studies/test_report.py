import base64
import json
import re
from xml.etree import ElementTree

import numpy as np

from baseline_rt.studies.report import Note, Plot, Report, Table
from baseline_rt.studies.statistics import Estimate

AWKWARD = "<b>Zoë & 李</b> [red]$x^{$ \x1b[2J"


def report_about(name):
    def draw(figure):
        figure.subplots().bar([name], [1])

    parts = [
        Note(name),
        Table(name, [name, "Value"], [[name, 0.12345], ["none", float("nan")]], caption=name),
        Table("Details", ["Person"], [["only on the page"]], in_terminal=False),
        Plot(name, draw, caption=name),
    ]
    return Report(name, name, parts, {"name": name})


def test_json_takes_numpy_values_and_never_holds_nan():
    data = {"row": np.array([1.5, np.nan]), "n": np.int64(3), "mean": Estimate(np.float64(1), 0, 2)}
    assert json.loads(Report("", "", [], data).to_json()) == {
        "row": [1.5, None],
        "n": 3,
        "mean": {"value": 1, "low": 0, "high": 2},
    }


def test_terminal_shows_text_as_text(capsys):
    report_about(AWKWARD).print()
    shown = capsys.readouterr().out
    assert "<b>Zoë & 李</b> [red]$x^{$" in shown
    assert "\x1b" not in shown
    assert "0.123" in shown
    assert "only on the page" not in shown


def test_page_shows_text_as_text_and_needs_no_other_file():
    name = AWKWARD.partition(" \x1b")[0]
    page = report_about(name).to_html()
    assert "<b>" not in page
    assert "&lt;b&gt;Zoë &amp; 李" in page
    assert "only on the page" in page
    [address] = re.findall(r'(?:src|href)="([^"]*)"', page)
    svg = base64.b64decode(address.removeprefix("data:image/svg+xml;base64,"))
    assert name in ElementTree.fromstring(svg).itertext()


def test_only_columns_of_figures_are_set_to_the_right():
    table = Table("", ["n", "Gain", "Why"], [[1, "+2.0%", "far"], [2, None, "3 of them"]])
    assert table.numeric == [False, True, False]
