"""`?limit=` and `?offset=` for the routes that give a list."""

from collections.abc import Sequence
from typing import Annotated, TypeAlias, TypeVar

from fastapi import Depends, Query

from baseline_rt.service.http.responses import Reply

Item = TypeVar("Item")


class Page:
    """One part of a list. If more follows, the reply's `Link` header points to it."""

    def __init__(self, limit: int | None, offset: int) -> None:
        self._limit, self._offset = limit, offset
        self._has_more = False

    def of(self, items: Sequence[Item]) -> Sequence[Item]:
        """Cut this page out of the whole list."""
        stop = len(items) if self._limit is None else self._offset + self._limit
        self._has_more = stop < len(items)
        return items[self._offset : stop]

    def reply(self, content: Sequence[object]) -> Reply:
        """The response that carries the page."""
        link = f'<?limit={self._limit}&offset={self._offset + len(content)}>; rel="next"'
        return Reply(content, headers={"Link": link} if self._has_more else None)


async def _page(
    limit: Annotated[int | None, Query(ge=1, description="Left out, the whole list.")] = None,
    offset: Annotated[int, Query(ge=0, description="How many to skip.")] = 0,
) -> Page:
    return Page(limit, offset)


PageDep: TypeAlias = Annotated[Page, Depends(_page)]
