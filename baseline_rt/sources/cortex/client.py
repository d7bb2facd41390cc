"""JSON-RPC with Emotiv's Cortex service, over verified TLS. Errors and logs hold no secret."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidURI, WebSocketException

from baseline_rt.errors import BaselineError, SourceError
from baseline_rt.sources.cortex.advice import explain_error, explain_warning
from baseline_rt.sources.source import FatalSourceError
from baseline_rt.sources.threads import call

OPEN_S, REPLY_S, CLOSE_S = 5.0, 20.0, 0.5
MAX_MESSAGE_CHARACTERS = 300
NO_CREDENTIALS = (
    "Emotiv headsets need an application's credentials from your Emotiv account. Set "
    "BASELINE_RT_CORTEX_CLIENT_ID and BASELINE_RT_CORTEX_CLIENT_SECRET, then start the service."
)

# At debug level websockets logs every frame, and so the secret. This logger has no parent.
_SILENT = logging.Logger("cortex", logging.CRITICAL + 1)


class CortexOptions(BaseSettings):
    """From the service's environment alone, so that no request or store ever holds them."""

    model_config = SettingsConfigDict(env_prefix="BASELINE_RT_CORTEX_", env_ignore_empty=True)

    client_id: SecretStr = SecretStr("")
    client_secret: SecretStr = SecretStr("")
    license: SecretStr = SecretStr("")
    ca_file: Path | None = None
    url: str = "wss://localhost:6868"

    @property
    def has_credentials(self) -> bool:
        """Whether Cortex can be used at all."""
        return bool(self.client_id and self.client_secret)

    def tls(self) -> ssl.SSLContext:
        """Trusts the system's authorities, or `ca_file` alone."""
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError:
            raise FatalSourceError(
                "BASELINE_RT_CORTEX_CA_FILE must name a PEM certificate: Emotiv's rootCA.pem."
            ) from None
        # Emotiv's root has no keyUsage extension, which Python 3.13 would refuse.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context


class CortexClient:
    """One connection. Errors, and warnings that end it, are raised as advice."""

    def __init__(self, socket: ClientConnection, options: CortexOptions) -> None:
        self.credentials = {
            "clientId": options.client_id.get_secret_value(),
            "clientSecret": options.client_secret.get_secret_value(),
        }
        self.headset: str | None = None
        self.session: str | None = None
        self._socket = socket
        self._license = options.license.get_secret_value()
        self._secrets = [*self.credentials.values(), self._license]
        self._ids = count(1)

    async def ask(self, method: str, **parameters: object) -> Any:
        """A method's result. Replies are matched by id, since anything may come between."""
        number = next(self._ids)
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": parameters}
        await self._socket.send(msgspec.json.encode(request), text=True)
        try:
            async with asyncio.timeout(REPLY_S):
                while (reply := await self.receive()).get("id") != number:
                    pass
        except TimeoutError:
            raise SourceError(f"Cortex did not answer {method}. Restart EMOTIV Launcher.") from None
        if "error" in reply:
            raise self.explain(reply["error"])
        return reply["result"]

    async def authorize(self) -> str:
        """A token that is good for one session."""
        licensed = {"license": self._license} if self._license else {}
        reply = await self.ask("authorize", **self.credentials, **licensed, debit=1)
        self._secrets.append(token := str(reply["cortexToken"]))
        return token

    async def receive(self) -> dict[str, Any]:
        """The next message."""
        message = msgspec.json.decode(await self._socket.recv(decode=False), type=dict[str, Any])
        warning = message.get("warning")
        if warning and self._concerns_us(warning) and (error := explain_warning(warning["code"])):
            raise error
        return message

    def explain(self, error: dict[str, Any]) -> SourceError:
        """An error object as advice."""
        message = str(error.get("message", ""))
        for secret in filter(None, self._secrets):
            message = message.replace(secret, "[hidden]")
        return explain_error(int(error["code"]), message[:MAX_MESSAGE_CHARACTERS])

    def _concerns_us(self, warning: dict[str, Any]) -> bool:
        """Whether it is about our headset or session; Cortex sends every client all warnings."""
        about = warning.get("message")
        return not isinstance(about, dict) or (
            about.get("headsetId", self.headset) == self.headset
            and about.get("sessionId", self.session) == self.session
        )


@asynccontextmanager
async def open_cortex(options: CortexOptions) -> AsyncIterator[CortexClient]:
    """Connect. Whatever goes wrong with the connection inside becomes a `SourceError`."""
    if not options.url.startswith("wss://"):
        raise FatalSourceError("BASELINE_RT_CORTEX_URL must begin with wss://.")
    try:
        socket = await connect(
            options.url,
            ssl=await call(options.tls),
            proxy=None,
            compression=None,
            logger=_SILENT,
            open_timeout=OPEN_S,
            close_timeout=CLOSE_S,
        )
    except ssl.SSLCertVerificationError as error:
        raise FatalSourceError(
            f"Cortex's certificate could not be verified ({error.verify_message}). Set "
            "BASELINE_RT_CORTEX_CA_FILE to Emotiv's rootCA.pem."
        ) from None
    except InvalidURI:
        raise FatalSourceError("BASELINE_RT_CORTEX_URL is not a valid address.") from None
    except (OSError, WebSocketException):
        raise SourceError(
            "Cortex cannot be reached. It comes with EMOTIV Launcher, which must run on the same "
            "computer as this service and the headset."
        ) from None
    try:
        async with socket:
            yield CortexClient(socket, options)
    except BaselineError:
        raise
    except WebSocketException:
        raise SourceError("Cortex closed the connection. Is EMOTIV Launcher running?") from None
    except (LookupError, TypeError, AttributeError, msgspec.DecodeError):
        # Not chained or quoted: the message that caused it may hold the token.
        raise SourceError("Cortex sent a message of an unknown form. Update Launcher.") from None
