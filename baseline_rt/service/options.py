"""What the operator decides, on the command line or in `BASELINE_RT_` environment variables."""

import re
import socket
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from baseline_rt.errors import SettingsError
from baseline_rt.settings import describe_faults

_ORIGIN = re.compile(r"null|[a-z][a-z0-9+.-]*://[^/\s*]+")
_DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")
_URL = re.compile(
    r"https?://([!-.0-?A-~]+@)?([\w.-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?([/?][!-~]*)?", re.ASCII
)
_WEBHOOK_SECRET = re.compile(r"(whsec_)?([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?")
_NATS_URL = re.compile(
    r"(nats|tls)://([^\s@/?#,\[\]]+@)?([\w.-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?/?"
)
_TOKEN = re.compile(r"[!-'*-~]+")


def _split_commas(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


CommaList: TypeAlias = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class ServiceOptions(BaseSettings):
    """Where the service listens, whom it lets in, and the stream that it opens at the start."""

    model_config = SettingsConfigDict(env_prefix="BASELINE_RT_", env_ignore_empty=True, frozen=True)

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8256, ge=0, le=65_535)
    data_dir: Path | None = None
    token: SecretStr | None = None
    allow_origin: CommaList = []
    allow_osc_host: CommaList = []
    allow_lsl_output: bool = False
    serial_port: CommaList = []
    max_streams: int = Field(default=3000, ge=1)
    max_sockets: int = Field(default=10_000, ge=1)
    webhook: SecretStr | None = None
    webhook_secret: SecretStr | None = None

    nats: SecretStr | None = None
    database: SecretStr | None = None
    recordings_dir: Path | None = None
    machine: str = Field(default_factory=socket.gethostname, min_length=1)

    device: str | None = None
    address: str | None = None
    replay: Path | None = None
    person: str | None = None
    record: bool = False

    @field_validator("allow_origin")
    @classmethod
    def _spell_as_browsers_do(cls, origins: list[str]) -> list[str]:
        spelled = [_DEFAULT_PORT.sub(r"\1\2", origin.lower().rstrip("/")) for origin in origins]
        if not all(map(_ORIGIN.fullmatch, spelled)):
            raise ValueError("an origin is a scheme and a host, such as https://app.example")
        return spelled

    @classmethod
    def load(cls, **given: Any) -> Self:
        """The options given, then the environment's, then the defaults; raises `SettingsError`."""
        try:
            options = cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise SettingsError(f"Invalid option {describe_faults(error)}.") from None
        # Checked here because pydantic's messages quote the input, which would show the token.
        if options.token is None and not is_loopback(options.host):
            raise SettingsError(
                f"Other machines could reach {options.host}, so a token is required. "
                "Set BASELINE_RT_TOKEN to a long random string, or leave --host at 127.0.0.1."
            )
        if options.token is not None and not _TOKEN.fullmatch(options.token.get_secret_value()):
            raise SettingsError("A token is printable ASCII, with no spaces or parentheses.")
        if options.webhook and not _URL.fullmatch(options.webhook.get_secret_value()):
            raise SettingsError("Expected a webhook's URL such as https://app.example/alerts.")
        secret = options.webhook_secret
        if secret and not _WEBHOOK_SECRET.fullmatch(secret.get_secret_value()):
            raise SettingsError(
                "A webhook's secret is whsec_ and the base64 of at least 24 random bytes. Leave it "
                "out, and the service makes one."
            )
        options._check_cluster()
        return options

    def _check_cluster(self) -> None:
        if (self.nats is None) != (self.database is None):
            raise SettingsError("A replica needs both --nats and --database, but one was given.")
        if self.nats is None:
            if self.recordings_dir:
                raise SettingsError(
                    "--recordings-dir goes with --nats and --database. A single process keeps "
                    "recordings in its --data-dir."
                )
            return
        if not all(map(_NATS_URL.fullmatch, self.nats.get_secret_value().split(","))):
            raise SettingsError(
                "Expected --nats to be like nats://user:password@host:4222, with any @ : / ? # or "
                "comma in the password percent-encoded."
            )
        if self.webhook and not self.webhook_secret:
            raise SettingsError(
                "All replicas must sign the webhook alike. Set BASELINE_RT_WEBHOOK_SECRET on each "
                "to whsec_ and the base64 of at least 24 random bytes."
            )


def is_loopback(host: str) -> bool:
    """Whether this name or address can only mean this machine. It looks nothing up."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
