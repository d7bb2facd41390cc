import zipfile
from urllib.parse import quote

import httpx
import pytest

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.sources.simulator import Simulator
from tests.store.samples import learned, members, numbered, zipped


@pytest.fixture(scope="module")
def server(tmp_path_factory, any_processes):
    with any_processes(tmp_path_factory.mktemp("data")) as server:
        yield server


def url(name, rest=""):
    return f"/people/{quote(name, safe='')}{rest}"


def give(server, name, baseline, device="push"):
    path = url(name, "/baselines/import")
    return server.http.post(path, params={"device": device}, content=baseline.to_bytes())


def names(server):
    return [person["name"] for person in server.http.get("/people").json()]


def baseline_in_force(server, stream):
    return server.http.get(f"/streams/{stream}").json()["baseline_id"]


def test_a_calibration_shows_in_baselines_and_history(server):
    stream = server.open(person="Ana")
    (done,) = server.calibrate(stream, Simulator().read(256 * 40))["baseline_ids"]
    assert [each["id"] for each in server.http.get("/people/Ana/baselines").json()] == [done]
    history = server.http.get("/people/Ana/history").json()
    assert history["series"][0]["latest_id"] == done
    (summary,) = history["streams"]
    assert summary["seconds"] == 40
    assert summary["usable_share"] > 0.5
    learned_db = history["series"][0]["baselines"][0]["band_means_db"]["beta"]
    assert summary["band_means_db"]["beta"] == pytest.approx(learned_db, abs=1.5)
    assert server.http.get("/people/Ana/history?since=1e12").json()["streams"] == []
    assert Baseline.from_bytes(server.http.get(f"/people/Ana/baselines/{done}").content).id == done


def test_streams_take_an_imported_baseline_and_leave_a_deleted_one(server):
    for number in (1, 2):
        assert give(server, "Ben", numbered(number)).status_code == 201
    stream = server.open(person="Ben")
    assert baseline_in_force(server, stream) == numbered(2).id
    assert server.http.delete(f"/people/Ben/baselines/{numbered(2).id}").status_code == 204
    assert baseline_in_force(server, stream) == numbered(1).id
    assert server.http.delete(f"/people/Ben/baselines/{numbered(2).id}").status_code == 404


def test_an_imported_baseline_is_filed_under_a_known_headset(server):
    assert give(server, "Cy", learned(), device="Muse_2").json()["device"] == "muse-2"
    assert "Unknown device" in give(server, "Cy", learned(), device="muze").json()["detail"]


@pytest.mark.parametrize(
    "name",
    ["a/history", "a/baselines/b", "../x", "100%", "%2F", "?#&", "李 🧠", '"><b>', "'; DROP--"],
)
def test_a_name_stays_text(server, name):
    give(server, name, learned())
    assert name in names(server)
    assert server.http.get(url(name, "/history")).json()["person"] == name
    assert server.http.get(url(name, "/export")).status_code == 200
    assert server.http.delete(url(name)).status_code == 204
    assert name not in names(server)


@pytest.mark.parametrize("name", ["%00", "a%0Ab", "%FF", "%20", "x" * 129])
def test_an_impossible_name_is_refused(server, name):
    assert server.http.get(f"/people/{name}/history").status_code == 422


@pytest.mark.parametrize("rest", ["/history", "/baselines", "/baselines/0", "/export"])
def test_an_unknown_person_gives_404(server, rest):
    assert server.http.get(url("Nobody", rest)).json()["code"] == "not_found"


def test_an_export_can_be_imported_under_another_name(server):
    give(server, "Dee", learned())
    exported = server.http.get("/people/Dee/export").content
    assert "manifest.json" in members(exported)
    added = server.http.post("/people/Eve/import", content=exported).json()
    assert added == {"n_baselines": 1, "n_streams": 0, "n_recordings": 0}
    assert baseline_in_force(server, server.open(person="Eve")) == learned().id


def test_an_export_that_an_erase_overtakes_breaks_off(server):
    give(server, "Gus", learned())
    files = members(server.http.get("/people/Gus/export").content)
    files |= {f"recordings/{number}.brt": bytes(2**20) for number in range(40)}
    server.http.post("/people/Gus/import", content=zipped(files, zipfile.ZIP_STORED))
    with server.http.stream("GET", "/people/Gus/export") as download:
        assert server.http.delete("/people/Gus").status_code == 204
        with pytest.raises(httpx.RemoteProtocolError):
            download.read()
    assert "Traceback" not in server.output


@pytest.mark.parametrize("rest", ["/import", "/baselines/import?device=push"])
def test_a_bad_upload_stores_nothing(server, rest):
    reply = server.http.post(url("Fay", rest), content=b"hello")
    assert reply.status_code == 422
    assert "damaged" in reply.json()["detail"]
    assert "Fay" not in names(server)
