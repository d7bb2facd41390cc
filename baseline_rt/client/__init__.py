"""Typed clients of a running service, which reconnect by themselves and load no numba."""

from baseline_rt.client.asynchronous import AsyncClient
from baseline_rt.client.blocking import Client
from baseline_rt.client.transport import RefusedError, UnreachableError

__all__ = ["AsyncClient", "Client", "RefusedError", "UnreachableError"]
