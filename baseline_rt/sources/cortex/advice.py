"""What Cortex's error and warning codes mean to a user, and whether trying again can help."""

from baseline_rt.errors import SourceError
from baseline_rt.sources.source import FatalSourceError

APPROVE = "Approve this application in EMOTIV Launcher."
_SIGN_IN = "Sign in to EMOTIV Launcher."
_LICENCE = (
    "Your Emotiv licence does not cover raw EEG from this headset. Check it in your Emotiv "
    "account, or use EmotivPRO's LSL outlet with the device `lsl`."
)
_RENEWING = "Cortex ended the session, so a new one is being opened."
_NO_HEADSET = "Cortex has lost the headset. Check that it is on, charged and near its receiver."
_NO_OS_USER = (
    "Cortex cannot tell which user of this computer is connecting. Run the service as the user "
    "who is signed in to EMOTIV Launcher."
)

_FATAL_ERRORS = {
    -32002: "Emotiv does not accept the licence id. Correct BASELINE_RT_CORTEX_LICENSE, or unset "
    "it so that your account's licence is used. If it is unset, the account has none for EEG.",
    -32006: _LICENCE,
    -32016: _LICENCE,
    -32024: _LICENCE,
    -32232: _LICENCE,
    -32027: "This application may not use your licence. Ask Emotiv for access to the raw EEG API.",
    -32019: "Your Emotiv licence has no sessions left. Check its quota in your Emotiv account.",
    -32021: "Emotiv does not know this client id and secret. Check BASELINE_RT_CORTEX_CLIENT_ID "
    "and BASELINE_RT_CORTEX_CLIENT_SECRET.",
}
_PASSING_ERRORS = {
    -32003: "Cortex needs the internet to check your licence.",
    -32004: _NO_HEADSET,
    -32005: "This application already has a session with the headset. Close its other copy.",
    -32007: _RENEWING,
    -32012: _RENEWING,
    -32014: _RENEWING,
    -32015: _RENEWING,
    -32033: _SIGN_IN,
    -32041: "Accept the licence agreement in EMOTIV Launcher.",
    -32102: APPROVE,
}
_ACCESS_REFUSED = 10
_ENDING_WARNINGS = {
    0: _RENEWING,
    1: _RENEWING,
    3: _SIGN_IN,
    11: _NO_OS_USER,
    12: _NO_OS_USER,
    16: "Another user of this computer is signed in to EMOTIV Launcher. Sign in as yourself.",
    101: _NO_HEADSET,
    102: _NO_HEADSET,
    103: _NO_HEADSET,
}


class UnknownCortexError(SourceError):
    """An error whose code is not listed here, so that trying again may or may not help."""


def explain_error(code: int, message: str) -> SourceError:
    """The error to raise for an error reply. `message` must already be free of secrets."""
    if code in _FATAL_ERRORS:
        return FatalSourceError(f"{_FATAL_ERRORS[code]} (Cortex error {code})")
    if code in _PASSING_ERRORS:
        return SourceError(f"{_PASSING_ERRORS[code]} (Cortex error {code})")
    return UnknownCortexError(f"{message} (Cortex error {code})")


def explain_warning(code: int) -> SourceError | None:
    """The error to raise for a warning, or None if the connection can go on."""
    if code == _ACCESS_REFUSED:
        return FatalSourceError(f"Access was refused. {APPROVE} Then open the stream again.")
    if code in _ENDING_WARNINGS:
        return SourceError(f"{_ENDING_WARNINGS[code]} (Cortex warning {code})")
    return None
