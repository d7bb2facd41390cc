"""A caller who has been let in, and whose data they may reach."""

from typing import NamedTuple


class Principal(NamedTuple):
    """One `person` with one of their tokens, or for None the service's owner."""

    person: str | None
    token_id: str | None = None

    @property
    def is_owner(self) -> bool:
        return self.person is None

    def may_see(self, person: str | None) -> bool:
        """Whether the caller may reach the streams and data of this person, or of nobody."""
        return self.person is None or self.person == person


OWNER = Principal(None)
