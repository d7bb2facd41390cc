"""The signatures, fields and links that the manual prints between its blocks."""

import inspect
import re

import pytest

import baseline_rt
from baseline_rt import Aligner, AlignmentTransformer, Engine, Recording
from baseline_rt.api import StreamChange, StreamRequest
from baseline_rt.client import AsyncClient, Client
from baseline_rt.client.blocking import Sender
from baseline_rt.client.indexed_sender import AsyncSender
from baseline_rt.settings import EpochSettings, FeedbackSettings, Settings
from tests.docs.blocks import PAGES, ROOT, inline_tokens_of, tokens_of

CLIENTS, SENDERS = (Client, AsyncClient), (Sender, AsyncSender)
LIBRARY = [(baseline_rt,), (Engine,), (Aligner,), (AlignmentTransformer,), (Recording,)]
CALLS = [
    (page, *call.groups())
    for page in PAGES
    for token in inline_tokens_of(page)
    if token.type == "code_inline"
    and (call := re.fullmatch(r"(?:\w+\.)?(\w+)\((.*)\)", token.content))
]


def fits(function, printed):
    """Whether it can be called as printed, and has the names and the defaults that are shown."""
    signature = inspect.signature(function)
    taken = [each for each in signature.parameters.values() if each.name != "self"]
    by_name = {each.name: each for each in taken}
    has_more = any(each.kind is each.VAR_KEYWORD for each in taken)
    for place, word in enumerate(each for each in printed.split(", ") if each.strip("*")):
        name, is_keyword, default = word.partition("=")
        if word.startswith("**") or (is_keyword and name not in by_name):
            is_right = has_more
        elif is_keyword and (default != "None" or word in printed.partition("*, ")[2]):
            is_right = by_name[name].kind is not inspect.Parameter.POSITIONAL_ONLY
        else:
            # Beside a default of None, as in a signature, the order is a promise too.
            is_next = place < len(taken) and taken[place].name == name
            is_right = is_next and taken[place].kind < inspect.Parameter.KEYWORD_ONLY
            is_right = is_right and (not is_keyword or taken[place].default is None)
        if not is_right:
            return False
    shown = {word.partition("=")[0] for word in printed.split(", ")}
    needed = {e.name for e in taken if e.default is e.empty and e.kind is not e.VAR_KEYWORD}
    return needed <= shown


@pytest.mark.parametrize(("page", "name", "printed"), CALLS)
def test_a_printed_signature_is_the_codes(page, name, printed):
    owners = [CLIENTS, SENDERS] if page == "docs/clients.md" else LIBRARY
    assert any(
        all(hasattr(each, name) and fits(getattr(each, name), printed) for each in twins)
        for twins in owners
    )


@pytest.mark.parametrize("twins", [CLIENTS, SENDERS])
def test_the_blocking_class_has_the_methods_of_the_asynchronous_one(twins):
    blocking, asynchronous = (
        {
            name: list(inspect.signature(method).parameters)
            for name, method in inspect.getmembers(each, inspect.isfunction)
            if not name.startswith("_") and name not in ("start", "push_nowait")
        }
        for each in twins
    )
    assert blocking == asynchronous


@pytest.mark.parametrize(
    ("page", "models"),
    [
        ("docs/settings.md", [Settings, FeedbackSettings, EpochSettings]),
        ("docs/api.md", [StreamRequest, StreamChange]),
    ],
)
def test_every_field_is_on_its_page(page, models):
    shown = {token.content for token in inline_tokens_of(page) if token.type == "code_inline"}
    assert {name for model in models for name in model.model_fields} <= shown


def anchors_of(page):
    tokens = tokens_of(page)
    titles = [tokens[i + 1].content for i, each in enumerate(tokens) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_each_link_has_its_file_and_heading(page):
    links = [token.attrGet("href") or token.attrGet("src") for token in inline_tokens_of(page)]
    for link in (link for link in links if link and "://" not in link):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link
