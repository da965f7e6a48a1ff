import ssl

import pytest

from tests.collecting.peers import issue_chain


@pytest.fixture
def server_tls(tmp_path):
    """For a server on loopback. Its certificate is signed by middle.crt, and that by root.crt."""
    issue_chain(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    return tls
