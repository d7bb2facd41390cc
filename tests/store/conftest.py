import pytest

from baseline_rt.store.postgres import PostgresDatabase
from baseline_rt.store.store import Store
from tests.clusters import BACK_ENDS, shared_postgres


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture(params=BACK_ENDS)
def open_store(request, folder):
    """Opens the same store each time."""
    if request.param == "sqlite":
        return lambda: Store(folder)
    url = shared_postgres().new_database()
    return lambda: Store(folder, PostgresDatabase(url), folder / "recordings")


@pytest.fixture
def store(open_store):
    with open_store() as store:
        yield store
