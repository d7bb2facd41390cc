import json

import pytest
from typer.testing import CliRunner

from baseline_rt.cli.app import app
from baseline_rt.errors import ConflictError, NotFoundError, ServiceError
from baseline_rt.store.errors import FolderInUseError
from baseline_rt.store.store import Store
from tests.servers import Server
from tests.store.samples import bytes_in, fill

NAME = "Åsa/Erasable 100%"


@pytest.fixture
def folder(tmp_path):
    with Store(tmp_path / "data") as store:
        fill(store, NAME)
    return store.folder.path


def people(folder, *args, **options):
    command = ["people", *map(str, args), "--data-dir", str(folder)]
    return CliRunner().invoke(app, command, catch_exceptions=False, **options).stdout


def names(folder):
    return [person["name"] for person in json.loads(people(folder, "list", "--json"))]


def export_erase_and_import(folder):
    file = folder.with_name("export.zip")
    assert NAME in people(folder, "list")
    people(folder, "export", NAME, file)
    people(folder, "erase", NAME, "--yes")
    assert b"Erasable" not in bytes_in(folder)
    with pytest.raises((NotFoundError, ServiceError), match="Nothing is stored under that name"):
        people(folder, "export", NAME, folder.with_name("nothing.zip"))
    assert not folder.with_name("nothing.zip").exists()
    added = json.loads(people(folder, "import", file, "--json"))
    assert (added["n_baselines"], added["n_recordings"]) == (2, 1)
    people(folder, "import", file, "--as", "Ben")
    assert names(folder) == ["Ben", NAME]


def test_with_no_service(folder):
    export_erase_and_import(folder)


def test_through_the_service_that_holds_the_folder(folder, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:0")  # no port: using it would fail
    with Server(folder, token="open-sesame") as server:
        with pytest.raises(ServiceError, match="BASELINE_RT_TOKEN"):
            people(folder, "list")
        monkeypatch.setenv("BASELINE_RT_TOKEN", server.token)
        stream = server.open(person=NAME)
        export_erase_and_import(folder)
        assert server.http.get(f"/streams/{stream}").json()["person"] is None


def test_erase_asks_first(folder):
    people(folder, "erase", NAME, input="n\n")
    assert names(folder) == [NAME]
    people(folder, "erase", NAME, input="y\n")
    assert names(folder) == []


def test_export_overwrites_nothing(folder):
    with pytest.raises(ConflictError, match="exists already"):
        people(folder, "export", NAME, folder / "store.sqlite3")


def test_rescue_shows_what_it_saved(folder, tmp_path):
    assert NAME in people(folder, "rescue", tmp_path / "rescued")
    assert names(tmp_path / "rescued") == [NAME]


def test_a_mistyped_folder_is_not_created(tmp_path):
    with pytest.raises(NotFoundError, match="not a data folder"):
        people(tmp_path / "dtaa", "list")
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_another_command_holds_is_left_alone(folder):
    with Store(folder), pytest.raises(FolderInUseError):
        people(folder, "erase", NAME, "--yes")
