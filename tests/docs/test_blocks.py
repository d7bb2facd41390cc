"""Every code block of the manual runs, in the order of its page."""

import os
import re
import shutil
from contextlib import ExitStack, chdir
from functools import cache
from unittest.mock import patch

import pytest

from tests.docs.blocks import PAGES, Block, blocks_of, commands_in
from tests.docs.desk import Desk, reader_environment
from tests.docs.files import write_files
from tests.docs.languages import RUNNERS
from tests.docs.not_run import NOT_RUN
from tests.docs.pages import SET_UP
from tests.servers import Server


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("files"))
    return folder


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """Starts it when first called."""
    server = Server(tmp_path_factory.mktemp("data"))
    with ExitStack() as running:
        yield cache(lambda: running.enter_context(server))


@pytest.fixture
def desk(files, shared_server, tmp_path):
    folder = shutil.copytree(files, tmp_path / "desk", symlinks=True)
    environment = patch.dict(os.environ, reader_environment(folder))
    with environment, chdir(folder), Desk(folder, shared_server) as desk:
        yield desk
        for server in desk.servers.values():
            for stream in server.http.get("/streams").json():
                server.http.delete(f"/streams/{stream['id']}")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)])
def test_a_reader_can_follow_the_page(page, desk):
    if page in SET_UP:
        SET_UP[page](desk)
    for block in blocks_of(page):
        try:
            RUNNERS[block.language](desk, block)
        except Exception as error:
            error.add_note(f"In the block at {block.place}:\n{block.code}")
            raise


def test_no_exception_outlives_its_command():
    scripts = [block.code for page in PAGES for block in blocks_of(page) if block.language == "sh"]
    commands = commands_in("\n".join(scripts))
    assert [each for each in NOT_RUN if not any(re.match(each, line) for line in commands)] == []
    assert set(SET_UP) <= set(PAGES)


@pytest.mark.parametrize(
    ("language", "code", "error"),
    [
        ("sh", "baseline-rt analyze muse.csv --no-such-option", "No such option"),
        ("sh", "curl localhost:8256/v1/no-such-route", "404"),
        ("python", "from baseline_rt import Engine; Engine(['Cz'], 256, hop=1)", "hop"),
        ("json", '{"device": "cyton", "chanels": []}', "chanels"),
    ],
)
def test_a_wrong_block_fails(desk, language, code, error):
    with pytest.raises(Exception, match=error):
        RUNNERS[language](desk, Block("test", language, code))


@pytest.mark.parametrize("address", ["https://other.example/v1", "localhost:9", "nats://a:4222"])
def test_an_address_with_no_stand_in_is_refused(desk, address):
    with pytest.raises(AssertionError, match="stand-in"):
        desk.localised(f"curl {address}")
