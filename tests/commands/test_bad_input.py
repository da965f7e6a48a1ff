import socket

import pytest

from tests.stage import daemonset
from tests.waiting import free_port


def assert_short(done, *words):
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr


@pytest.mark.parametrize("command", ["serve", "collect"])
def test_no_kubeconfig_is_an_error_and_never_the_demo(product, command):
    assert_short(product.run(command, status=1), "No kubeconfig", "--kubeconfig")
    assert not product.store.exists()


def test_an_unknown_context(bare, product):
    assert_short(
        product.run("collect", "--context", "tset", status=1), "no context 'tset'", "Did you mean 'test'"
    )


def test_an_unreachable_server(bare, product):
    server = f"https://127.0.0.1:{free_port()}"
    product.use(bare.write_kubeconfig(product.home / "config", server=server))

    assert_short(product.run("collect", "--once", status=1), f"Cannot reach {server}", "refused", "Check")
    assert "FAIL  cluster: Cannot reach" in product.run("doctor", status=1).stdout


def test_rejected_credentials(bare, product):
    product.use(bare.write_kubeconfig(product.home / "config", credentials={"token": "expired-token"}))

    done = product.run("collect", "--once", status=1)

    assert_short(done, "rejected the credentials", "Sign in again")
    assert "expired-token" not in done.stderr


def test_a_server_with_an_unknown_certificate(bare, product):
    authority = {"certificate-authority": str(bare.folder / "client.crt")}
    product.use(bare.write_kubeconfig(product.home / "config", **authority))

    assert_short(product.run("collect", "--once", status=1), "No secure connection", "certificate-authority")


def test_a_misspelt_setting(product):
    product.configure(intervall="5s")
    assert_short(product.run("collect", status=2), "line 1", "Did you mean 'interval'")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("export", "daemonset"), "Did you mean 'daemonsets'"),
        (("export", "daemonsets", "--since", "yesterday-ish"), "is not a time. Write 90m"),
        (("export", "daemonsets", "--since", "1h", "--until", "2h"), "must be before"),
        (("export", "daemonsets", "--cluster", "prd"), "Did you mean 'prod'"),
        (("export", "daemonsets", "-l", "a=(b"), "is not a label selector"),
        (("export", "daemonsets", "--to", "history.db"), "is the store itself"),
        (("export", "--due"), "There are no schedules"),
        (("mute", "--workload", "", "--node", "a", "--for", "1h"), "A pattern is empty"),
        (("status", "--store", "host=db password=x"), "Give a file's path, or postgresql://"),
        (("status", "--store", "postgresql://me:p@ss@127.0.0.1:1/db"), "%40"),
        (("status", "--store", "postgresql://127.0.0.1:1/db?user=me@localhost"), "%40"),
        (("status", "--at", "2999-01-01"), "in the future"),
        (("serve", "--no-collect", "--address", "0.0.0.0"), "--allow-anonymous"),
    ],
)
def test_bad_arguments(stage, product, arguments, words):
    stage.watch(daemonset("a")).stop()
    assert_short(product.run(*arguments, status=2), words)


def test_a_failed_export_leaves_the_old_file(stage, product):
    (product.home / "out.csv").write_text("last week's")
    product.run("export", "daemonsets", "--cluster", "none", "--to", "out.csv", status=2)
    assert (product.home / "out.csv").read_text() == "last week's"


@pytest.mark.parametrize("command", [("serve", "--no-collect"), ("demo",)])
def test_a_taken_port(product, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_short(
            product.run(*command, "--port", port, status=1), f"Port {port} is already in use", "--port"
        )


def test_a_store_that_is_not_ours(bare, product):
    product.store.write_text("my notes\n" * 100)

    for command in (("collect", "--once"), ("status",)):
        assert_short(product.run(*command, status=1), "not a kubelapse store", "--store")
    assert product.store.read_text() == "my notes\n" * 100


def test_reading_before_anything_is_recorded(product):
    assert_short(product.run("status", status=1), "no history", "kubelapse serve")
    assert not product.store.exists()
