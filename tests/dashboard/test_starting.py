"""A first start, which compiles the kernels before it serves."""

import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import httpx
import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import TOKEN
from tests.first_start import FirstStart
from tests.servers import read_until, wait_for

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def test_the_demo_shows_a_page_at_once_while_programs_wait_and_then_all_go_on(tmp_path, page):
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" >> "{opened}"\n')
    browser.chmod(0o700)

    def first_frame():
        with server.connect("/streams/default/ws") as client:
            return read_until(client, type="frame")[-1]

    options = {"command": "demo", "token": TOKEN, "env": {"BROWSER": str(browser)}}
    with ThreadPoolExecutor() as pool, FirstStart(tmp_path, **options) as server:
        server.hold_compiler()
        paths = f"{server.url}/health", f"{server.url}/", "/streams/default"
        early = [*(pool.submit(server.http.get, path) for path in paths), pool.submit(first_frame)]
        with pytest.raises(httpx.ReadTimeout):  # one that gives up must leave no error behind
            server.http.get("/status", timeout=0.2)
        silent = socket.create_connection(("127.0.0.1", server.port))

        page.goto(wait_for(lambda: opened.exists() and opened.read_text().strip()))
        expect(page.get_by_role("heading")).to_have_text("Compiling the signal kernels")
        assert not wait(early, 0).done
        assert "Serving on" not in server.output

        server.release_compiler()
        expect(page.get_by_role("heading", level=1)).to_have_text("Live")
        *replies, frame = (each.result() for each in early)
        assert [reply.status_code for reply in replies] == [200] * 3
        assert "app/main.js" in replies[1].text
        assert frame["zscores"]
        with silent:
            silent.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert silent.recv(12) == b"HTTP/1.1 200"
        assert len(opened.read_text().splitlines()) == 1
        assert "ERROR" not in server.output
        page.close()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_while_it_compiles_ends_the_compiler_and_tells_the_page(
    tmp_path, page, errors, signal_number
):
    with FirstStart(tmp_path) as server:
        compiler = server.hold_compiler()
        page.goto(server.url)
        server.stop(signal_number)
        wait_for(lambda: not compiler.is_running() or compiler.status() == "zombie")
        assert "Traceback" not in server.output
        expect(page.get_by_role("status")).to_contain_text("If it was stopped")
    page.close()
    errors[:] = [each for each in errors if "ERR_" not in each]
