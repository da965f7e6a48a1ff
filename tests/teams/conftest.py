import pytest
import urllib3

from tests.deploying.conftest import hook  # noqa: F401
from tests.explaining.conftest import scene  # noqa: F401

PASSWORD, TOKEN = "the platform's password", "the-token-of-pay"


def ask(server, path, secret=TOKEN, method="GET", **options):
    headers = {"Authorization": f"Bearer {secret}"} | options.pop("headers", {})
    return urllib3.request(method, server.url + path, headers=headers, retries=False, timeout=60, **options)


@pytest.fixture
def as_team(product):
    """Runs a command through the server."""

    def run(server, *arguments, secret=TOKEN, status=0):
        product.env["KUBELAPSE_PASSWORD"] = secret
        try:
            return product.run(*arguments, "--server", server.url, status=status)
        finally:
            del product.env["KUBELAPSE_PASSWORD"]

    return run
