import json
import socket

from typer.testing import CliRunner

from baseline_rt.cli.app import app
from tests.sources.emulators import outlets
from tests.sources.emulators.cortex import EPOC


def test_devices_lists_what_is_in_reach_and_a_faulty_profile(sending, cortex, config_folder):
    (config_folder / "devices" / "cap.toml").write_text("driver = ")
    sender = sending(outlets.openbci_gui())
    listed = json.loads(CliRunner().invoke(app, ["devices", "--json"]).stdout)
    assert {"muse-2", "cyton", "mn8"} <= {profile["id"] for profile in listed["profiles"]}
    found = {(each["device"], each["address"]) for each in listed["found"]}
    assert {("lsl", sender.address), ("epoc-x", EPOC)} <= found
    assert any("cap.toml" in note for note in listed["notes"])


def test_doctor_says_what_to_do(tmp_path, cortex):
    cortex.stop()
    (tmp_path / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = ["--port", str(taken.getsockname()[1]), "--data-dir", str(tmp_path / "file/data")]
        result = CliRunner().invoke(app, ["doctor", "--json", *options])
    checks = {check["name"]: check for check in json.loads(result.stdout)}
    assert result.exit_code == 1
    assert checks["BrainFlow"]["state"] == checks["LSL"]["state"] == "ok"
    assert "--port" in checks["Port"]["detail"]
    assert "--data-dir" in checks["Data folder"]["detail"]
    assert "Launcher" in checks["Emotiv Cortex"]["detail"]
