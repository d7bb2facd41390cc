import json
import re
from pathlib import Path

import jsonschema
import msgspec

from baseline_rt import messages
from baseline_rt.service.bus import TYPES
from tests.servers import read_until

PAGE = (Path(__file__).parents[2] / "docs" / "messages.md").read_text(encoding="utf-8")
EXAMPLES = [json.loads(block) for block in re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)]


def test_each_type_has_one_example_with_exactly_its_fields():
    assert sorted(example["type"] for example in EXAMPLES) == sorted(TYPES)
    for example in EXAMPLES:
        assert msgspec.to_builtins(msgspec.convert(example, messages.Message)) == example


def test_every_code_is_named():
    for codes in messages.Code.__subclasses__():
        assert [code for code in codes if f"`{code}`" not in PAGE] == []


def test_the_examples_and_live_messages_fit_the_published_schema(service, muse):
    validator = jsonschema.Draft202012Validator(service.http.get("/schema").json())
    stream = service.open()
    with service.connect(f"/streams/{stream}/ws?types={','.join(TYPES)}") as client:
        service.calibrate(stream, muse(21))
        live = {m["type"]: m for m in read_until(client, type="frame", t=21.0)}
    for message in [*EXAMPLES, *live.values()]:
        validator.validate(message)
    assert not validator.is_valid({**live["frame"], "features": None})
