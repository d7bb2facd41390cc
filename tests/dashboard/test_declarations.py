"""client.d.ts is written by hand, so hold it to the service's own definitions."""

import re
from enum import Enum
from importlib.resources import files
from typing import get_args

import pytest

from baseline_rt import api, messages
from baseline_rt.settings import Settings
from baseline_rt.sources import discovery
from baseline_rt.sources.simulator import faults
from baseline_rt.store import history, records

DECLARATIONS = files("baseline_rt.service").joinpath("dashboard/client.d.ts").read_text("utf-8")
NAMES = re.findall(r"^export (?:interface|type) (\w+)", DECLARATIONS, re.MULTILINE)
DEFINITIONS = {
    name: vars(module)[name]
    for module in (messages, api, history, records, discovery, faults)
    for name in NAMES
    if isinstance(vars(module).get(name), type)
} | {"Settings": Settings}


def members(name):
    """The names that an interface or class declares, with those that it inherits."""
    parent, body = re.search(
        rf" {name}(?: extends (\w+))? {{\n(.*?)\n}}", DECLARATIONS, re.S
    ).groups()
    own = set(re.findall(r"^  (\w+)[?:(]", body, re.MULTILINE))
    return own | members(parent) if parent else own


def test_every_message_is_declared():
    union = re.search(r"type Message =(.*?);", DECLARATIONS, re.S)[1]
    assert re.findall(r"\w+", union) == [kind.__name__ for kind in get_args(messages.Message)]


@pytest.mark.parametrize("name", sorted(DEFINITIONS.keys() - {"Profile"}))
def test_a_declaration_matches_its_definition(name):
    definition = DEFINITIONS[name]
    if issubclass(definition, Enum):
        codes = re.search(rf"type {name} =(.*?);", DECLARATIONS, re.S)[1]
        assert set(re.findall(r'"(\w+)"', codes)) == set(definition)
    else:
        fields = getattr(definition, "__struct_fields__", None) or definition.model_fields
        assert members(name) - {"type"} == set(fields)
