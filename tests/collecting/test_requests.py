"""What we rely on the `kubernetes` library for."""

import subprocess
import sys

import msgspec
import pytest

from kubelapse.kube.api import ConnectionProblem, ResponseError
from kubelapse.kube.auth import kubeconfig
from kubelapse.kube.auth.connection import connect
from kubelapse.kube.client import Client
from kubelapse.kube.objects.requests import images_and_requests
from tests.stage import daemonset


@pytest.mark.parametrize(
    ("memory", "expected"),
    [("1.5Ki", 1536), ("1500m", 2), ("12e3", 12000), ("1e999999999", 2**62), ("-1e999999", 0), ("NaN", 0)],
)
def test_a_quantity_of_any_size_is_read(memory, expected):
    template = {"spec": {"containers": [{"resources": {"requests": {"memory": memory}}}]}}

    assert images_and_requests(msgspec.Raw(msgspec.json.encode(template)))[1].bytes == expected


def test_a_redirect_is_not_followed(bare, proxy, tmp_path):
    proxy.intercept = lambda request: request.reply(b"Moved", 302, Location="/elsewhere")
    with pytest.raises(ResponseError, match="302"):
        Client(bare.write_kubeconfig(tmp_path / "config", server=proxy.server), None).get("/api")

    assert proxy.paths == ["/api"]


def test_verification_can_be_turned_off(bare, tmp_path):
    cluster = {"certificate-authority": None, "insecure-skip-tls-verify": True}

    assert b"APIVersions" in Client(bare.write_kubeconfig(tmp_path / "config", **cluster), None).get("/api")


def test_a_token_with_a_line_break_is_not_quoted():
    context = kubeconfig.Context("it", {"server": "https://127.0.0.1"}, {"token": "hunter\n2"}, "default")
    with pytest.raises(ConnectionProblem, match="line break") as raised:
        connect(context)

    assert "hunter" not in str(raised.value)


def test_a_command_that_reads_a_store_does_not_import_the_library(stage, product):
    stage.watch(daemonset("agent")).stop()
    command = [sys.executable, "-X", "importtime", "-m", "kubelapse", "status"]

    done = subprocess.run(
        command, env=product.env, cwd=product.home, capture_output=True, text=True, timeout=60
    )

    assert "agent" in done.stdout
    assert " kubernetes\n" not in done.stderr


def test_help_does_not_wait_for_the_libraries_of_the_store():
    command = [sys.executable, "-X", "importtime", "-m", "kubelapse", "--help"]

    done = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert " typer\n" in done.stderr
    assert " sqlalchemy\n" not in done.stderr
