"""Replies made of msgspec structs, and their place in the OpenAPI document."""

from typing import Any

import msgspec
from starlette.responses import Response

_REFERENCE = "#/components/schemas/{name}"

COMPONENTS: dict[str, Any] = {}
"""The schema of every struct that a route has declared."""


class Reply(Response):
    """JSON that is encoded as the messages are."""

    media_type = "application/json"

    def render(self, content: object) -> bytes:
        return msgspec.json.encode(content)


def described(kind: object, description: str = "Done.") -> dict[str, Any]:
    """An entry of a route's `responses` whose body is of this type."""
    (schema,), components = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    COMPONENTS.update(components)
    return {"description": description, "content": {"application/json": {"schema": schema}}}
