"""What a stream has been asked to be, as it stands after every change."""

from dataclasses import dataclass

from baseline_rt.api import StreamChange, StreamRequest
from baseline_rt.store.people import Person
from baseline_rt.store.writes import ForgetRequest, SaveRequest, Write


@dataclass
class Setup:
    """Shared by the parts of one stream. `person` is the store's handle for `request.person`."""

    id: str
    request: StreamRequest
    person: Person
    stores_unasked: bool = True
    """False from an erase until the next person: whoever was erased may still be session it."""

    def update(self, **fields: object) -> None:
        """Replace fields of the request with values that are already valid."""
        self.request = self.request.model_copy(update=fields)

    def as_write(self) -> Write:
        """What brings this stream back after a restart, or keeps it from coming back."""
        if self.request.persistent:
            return SaveRequest(self.person, self.id, self.request.model_dump(mode="json"))
        return ForgetRequest(self.id)


def revised(request: StreamRequest, change: StreamChange) -> StreamRequest:
    """The request that would open the stream as `change` wants it."""
    fields = change.model_dump(include={"condition", "persistent", "record"}, exclude_none=True)
    fields |= change.model_dump(include={"person", "baseline"}, exclude_unset=True)
    fields["settings"] = request.settings.changed(change.setting_changes())
    if change.baseline is not None:
        fields.setdefault("condition", None)
    elif any(fields.get(key, old) != old for key, old in request if key in ("person", "condition")):
        fields["baseline"] = None
    return request.model_copy(update=fields)
