from tests.support.client_fixtures import client, flavour, new_client, task  # noqa: F401
