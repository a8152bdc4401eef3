"""Fixtures for the tests of the client and of the integrations."""

import pytest
from trodden_client import Trodden

from tests.support.client_rig import PATIENT, Relay, Task


@pytest.fixture
def task():
    return Task()


@pytest.fixture
def client(task):
    with Trodden(task.server.url, timeout=PATIENT) as client:
        yield client
        assert client.flush(PATIENT)


@pytest.fixture
def relay(task):
    with Relay(task.server) as relay:
        yield relay


@pytest.fixture
def relayed(relay):
    """A client whose requests pass through the relay."""
    client = Trodden(relay.url, timeout=PATIENT)
    yield client
    client.close(0)
