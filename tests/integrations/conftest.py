from tests.support.client_fixtures import client, task  # noqa: F401
