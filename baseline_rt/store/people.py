"""People's names, and the handle through which their data is written."""

import unicodedata
from dataclasses import dataclass, field

from baseline_rt.errors import InvalidInputError

MAX_NAME_LENGTH = 128
ANONYMOUS = "anonymous"
"""Holds what streams without a person learn. Any wearer may be behind it, so it is never reused."""


@dataclass(eq=False)
class Person:
    """A handle for writing one person's data. Once they are `erased`, its writes are dropped."""

    name: str = field(repr=False)
    erased: bool = False


def clean_name(name: str) -> str:
    """The one spelling of a name, whichever way a keyboard composed its accents."""
    cleaned = unicodedata.normalize("NFC", name).strip()
    if not 1 <= len(cleaned) <= MAX_NAME_LENGTH:
        raise InvalidInputError(
            f"A person's name has 1 to {MAX_NAME_LENGTH} characters, but this has {len(cleaned)}."
        )
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in cleaned):
        raise InvalidInputError("A person's name is one line of text, with no control characters.")
    if cleaned in (".", ".."):
        raise InvalidInputError("A person cannot be named '.' or '..', which a URL cannot hold.")
    return cleaned
