"""Posts alerts and calibration outcomes to the operator's URL, at least once.

They wait in the store's outbox, and are signed as https://www.standardwebhooks.com specifies.
"""

import asyncio
import base64
import hmac
import logging
import secrets
import time
from collections.abc import Iterable
from datetime import UTC, datetime

import httpx
import msgspec

from baseline_rt.errors import StoreError
from baseline_rt.messages import Calibration, Drift, LoggedEvent
from baseline_rt.service.repository import Repository
from baseline_rt.store.records import Delivery
from baseline_rt.store.writes import DropDelivery, PostponeDelivery, QueueDelivery, Write

logger = logging.getLogger(__name__)

SECRET_PREFIX = "whsec_"
_TIMEOUT_S = 15.0
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.25, 10.0
# One that the receiver keeps refusing goes to the back, so that it holds up no other.
_REFUSALS_IN_A_ROW = 5


def new_secret() -> str:
    """A random signing secret."""
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


class Webhook:
    """Sends the outbox in order, one request at a time, and retries for as long as it takes."""

    def __init__(self, url: str, secret: str, repository: Repository) -> None:
        self.problem: str | None = None
        self._url, self._repository = url, repository
        self._key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
        self._has_news = asyncio.Event()

    def writes(self, events: Iterable[LoggedEvent]) -> list[Write]:
        """The writes that put events in the outbox. Queue them before the next `await`."""
        writes: list[Write] = [
            QueueDelivery(self._repository.person(event.person), _delivery(event))
            for event in events
            if isinstance(event, Drift | Calibration)
        ]
        if writes:
            self.wake()
        return writes

    def wake(self) -> None:
        """Look in the outbox again."""
        self._has_news.set()

    async def run(self) -> None:
        """Deliver until cancelled."""
        trust = httpx.create_ssl_context()  # with a lab's own authority, from SSL_CERT_FILE
        async with httpx.AsyncClient(timeout=None, trust_env=False, verify=trust) as client:
            n_failures = 0
            while True:
                try:
                    failure = await self._deliver_next(client, n_failures)
                except StoreError as error:
                    failure = str(error)
                if failure and not self.problem:
                    logger.warning("The webhook is not delivered; GET /v1/status says why.")
                self.problem = failure and f"The webhook is not delivered yet: {failure}"
                n_failures = n_failures + 1 if failure else 0
                if failure:
                    await asyncio.sleep(
                        min(_FIRST_RETRY_S * 2 ** min(n_failures - 1, 9), _LONGEST_RETRY_S)
                    )

    async def _deliver_next(self, client: httpx.AsyncClient, n_failures: int) -> str | None:
        """Returns why it failed, if it did. The reason never holds the URL, which may be secret."""
        self._has_news.clear()
        # Read anew for each attempt, since an erase may have emptied the outbox.
        if (delivery := await self._repository.oldest_delivery()) is None:
            self.problem = None
            await self._has_news.wait()
            return None
        request = client.stream(
            "POST", self._url, content=delivery.body, headers=self._headers(delivery)
        )
        try:
            async with asyncio.timeout(_TIMEOUT_S), request as response:
                status = response.status_code
        except (httpx.HTTPError, TimeoutError) as error:
            return f"its receiver cannot be reached ({type(error).__name__})."
        if httpx.codes.is_success(status):
            await self._repository.writer.write(DropDelivery(delivery.id))
            return None
        if (n_failures + 1) % _REFUSALS_IN_A_ROW == 0:
            await self._repository.writer.write(PostponeDelivery(delivery.id))
        return f"its receiver answered HTTP {status}."

    def _headers(self, delivery: Delivery) -> dict[str, str]:
        now = str(int(time.time()))
        digest = hmac.digest(self._key, f"{delivery.id}.{now}.".encode() + delivery.body, "sha256")
        return {
            "content-type": "application/json",
            "webhook-id": delivery.id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
        }


def _delivery(event: Drift | Calibration) -> Delivery:
    body = {"type": f"{event.type}.{event.state}", "timestamp": datetime.now(UTC), "data": event}
    return Delivery(f"msg_{secrets.token_hex(12)}", msgspec.json.encode(body))
