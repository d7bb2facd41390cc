"""Labels that come as bytes: markers, annotations and the names in a header."""

import logging

logger = logging.getLogger(__name__)


class LabelDecoder:
    r"""Decodes one source's UTF-8. Any other byte is spelled out, as in `caf\xe9`, with a warning.

    Its encoding cannot be known. Spelled out, nothing is lost and different labels stay different.
    """

    def __init__(self, what: str) -> None:
        self._what, self._has_warned = what, False

    def __call__(self, data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            if not self._has_warned:
                self._has_warned = True
                logger.warning(
                    "%s hold bytes that are not UTF-8. Each is spelled out, such as \\x%02x.",
                    *(self._what, data[error.start]),
                )
            return data.decode(errors="backslashreplace")
