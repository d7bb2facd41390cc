"""Every error that baseline-rt raises. Each says what was expected, what came and what to do."""


class BaselineError(Exception):
    """The root of the tree."""


class InvalidInputError(BaselineError, ValueError):
    """An argument, a request or a chunk of samples cannot be used as it is."""


class SettingsError(InvalidInputError):
    """A setting is unknown, out of range, or does not suit the signal."""


class RecordingError(InvalidInputError):
    """A recording cannot be read or written."""


class BaselineFormatError(InvalidInputError):
    """A saved baseline is damaged, or comes from a newer version."""


class BaselineMismatchError(InvalidInputError):
    """A baseline was learned with another montage or other feature settings."""


class LimitError(BaselineError):
    """A stated limit of size, count or rate was passed."""


class NotFoundError(BaselineError, LookupError):
    """No stream, person, baseline, profile or protocol has that name."""


class ConflictError(BaselineError):
    """The request is well formed, but the present state does not allow it."""


class SourceError(BaselineError):
    """A headset, its driver or its outlet cannot deliver samples."""


class StoreError(BaselineError):
    """The data folder cannot be opened, read or written."""


class ServiceError(BaselineError):
    """The service cannot start, cannot be reached, or refused a client's request."""
