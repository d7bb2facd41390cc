"""The JavaScript client as a package: its generated types, and what `npm install` makes of it."""

import json
import subprocess
import sys

from tests.dashboard.node import PACKAGE, ROOT, npm

USAGE = """
import { Client, type Frame } from "baseline-rt";

export async function use(client: Client): Promise<Frame[]> {
  const frames: Frame[] = [];
  const stream = await client.openStream({ device: "push", settings: { alignment: "riemann" } });
  const sender = await client.openSender(stream.id, {
    types: ["frame"],
    onMessage: (message) => void (message.type === "frame" && frames.push(message)),
  });
  sender.push(new Float32Array(48));
  await client.mark(stream.id, "cue", { sample: sender.index });
  // @ts-expect-error
  await client.changeStream(stream.id, { alignment: "best" });
  // @ts-expect-error
  frames[0].zscores.length;
  return frames;
}
"""


def test_the_declared_types_are_those_of_the_schemas():
    subprocess.run([sys.executable, ROOT / "scripts/generate_types.py", "--check"], check=True)


def test_it_installs_from_its_path_and_its_types_hold_for_an_app_and_the_dashboard(tmp_path):
    (tmp_path / "package.json").write_text(json.dumps({"type": "module"}))
    (tmp_path / "app.ts").write_text(USAGE)
    npm(tmp_path, "install", "--install-links", PACKAGE, "typescript")
    npm(tmp_path, "exec", "--", "tsc", "--strict", "--noEmit", "--module", "nodenext", "app.ts")
    npm(tmp_path, "exec", "--", "tsc", "--project", PACKAGE.parent / "dashboard/jsconfig.json")
    program = "import { Client } from 'baseline-rt'; new Client().openSender.call"
    subprocess.run(["node", "--input-type=module", "-e", program], cwd=tmp_path, check=True)
