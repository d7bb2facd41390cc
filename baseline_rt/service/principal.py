"""Who is calling, and whose data they may reach."""

from typing import NamedTuple


class Principal(NamedTuple):
    """A caller who has been let in: one `person`, or for None the service's owner."""

    person: str | None

    def may_see(self, person: str | None) -> bool:
        """Whether the caller may reach the streams and data of this person, or of nobody."""
        return self.person is None or self.person == person


OWNER = Principal(None)
