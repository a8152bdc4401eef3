"""Fixtures for the tests of the client and of the integrations."""

import pytest
from trodden_client import Trodden

from tests.support.client_rig import PATIENT, Relay, Task
from tests.support.typescript import remote_client


@pytest.fixture
def task():
    return Task()


@pytest.fixture
def flavour():
    """Which client a test gets. `both_clients` overrides it."""
    return "python"


@pytest.fixture
def new_client(flavour):
    return remote_client() if flavour == "typescript" else Trodden


@pytest.fixture
def client(new_client, task):
    with new_client(task.server.url, timeout=PATIENT) as client:
        yield client
        assert client.flush(PATIENT)


@pytest.fixture
def relay(task):
    with Relay(task.server) as relay:
        yield relay


@pytest.fixture
def relayed(new_client, relay):
    """A client whose requests pass through the relay."""
    client = new_client(relay.url, timeout=PATIENT)
    yield client
    client.close(0)
