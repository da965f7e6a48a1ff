"""A real primary and a real standby change places under a running collector."""

import socket
import threading
from contextlib import suppress

import pytest
import urllib3

from tests.postgres import Postgres
from tests.waiting import wait_for


@pytest.fixture
def servers():
    with Postgres() as primary:
        primary.database = primary.new_database()
        with Postgres(standby_of=primary) as standby:
            yield primary, standby


class Address:
    """A name that points to one server at a time. Connections stay with the one that they were made to."""

    def __init__(self, port):
        self.points_to = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            try:
                server = socket.create_connection(("127.0.0.1", self.points_to))
            except OSError:
                client.close()
                continue
            for ends in ((client, server), (server, client)):
                threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, target):
        with suppress(OSError), source, target:
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


def readiness(running):
    return urllib3.request("GET", f"{running.url}/readyz").status


def test_it_leaves_a_demoted_server_by_itself_and_is_not_ready_meanwhile(servers, trial, product):
    primary, standby = servers
    address = Address(primary.port)
    product.use_store(primary.database.replace(f":{primary.port}/", f":{address.port}/"))
    running = product.serve(command="collect")
    trial.wait_until_watching()

    primary.hand_over_to(standby)
    wait_for(lambda: "read-only" in running.log)
    assert readiness(running) == 503
    address.points_to = standby.port

    wait_for(lambda: readiness(running) == 200)
    product.wait_for_row("daemonsets", event="resumed")
    trial.assert_recovered()


def test_a_url_with_several_hosts_finds_the_one_that_may_be_written_to(servers, trial, product):
    primary, standby = servers
    both = f"127.0.0.1:{standby.port},127.0.0.1:{primary.port}"
    product.use_store(primary.database.replace(f"127.0.0.1:{primary.port}", both))
    running = product.serve(command="collect")
    trial.wait_until_watching()

    primary.hand_over_to(standby)

    trial.change()
    trial.wait_until_watching()
    assert readiness(running) == 200
    assert trial.events()[:2] == ["added", "changed"]
