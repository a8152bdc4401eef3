from tests.support.client_fixtures import client, flavour, new_client, relay, relayed, task  # noqa: F401
