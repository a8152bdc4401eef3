from tests.support.client_fixtures import client, relay, relayed, task  # noqa: F401
