import os
import socket
import subprocess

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
        (("status", "-l", f"a in ({','.join(map(str, range(5000)))})"), "the limit is 4,000"),
        (("timeline", "--since", "0001-01-01T00:00:00+14:00"), "is before 1970"),
        (("export", "summary", "--since", "0001-06-01"), "is before 1970"),
        (("export", "daemonsets", "--to", "history.db"), "is the store itself"),
        (("export", "--due"), "There are no schedules"),
        (("mute", "--workload", "", "--node", "a", "--for", "1h"), "A pattern is empty"),
        (("status", "--store", "host=db password=x"), "Give a file's path, or postgresql://"),
        (("status", "--store", "postgresql://me:p@ss@127.0.0.1:1/db"), "%40"),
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


def run_redirected(product, redirection, *arguments, stdout=subprocess.PIPE):
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *product.program, *arguments]
    return subprocess.run(
        command, env=product.env, cwd=product.home, stdout=stdout, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize(
    ("redirection", "command"),
    [
        *((">/dev/full", line) for line in ("--version", "--help", "status", "export daemonsets", "doctor")),
        *((">&-", line) for line in ("status", "incidents -o json", "export daemonsets --gzip")),
    ],
)
def test_output_to_a_full_or_closed_stream(stage, product, redirection, command):
    stage.watch(daemonset("a")).stop()

    done = run_redirected(product, redirection, *command.split())

    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("kubelapse: Cannot write the output: ")
    assert "Error" not in done.stderr


@pytest.mark.parametrize("command", ["--version", "export daemonsets"])
def test_a_pipe_whose_reader_has_gone_ends_the_command_quietly(stage, product, command):
    stage.watch(daemonset("a")).stop()
    reader, writer = os.pipe()
    os.close(reader)

    done = run_redirected(product, "", *command.split(), stdout=writer)

    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "")


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_notes_that_cannot_be_written_change_neither_the_output_nor_the_status(stage, product, redirection):
    stage.watch(daemonset("a")).stop()
    for command, status in (("export daemonsets --to out.csv", 0), ("export nothing", 2)):
        done = run_redirected(product, redirection, *command.split())
        assert (done.returncode, done.stdout) == (status, "")


def test_a_table_keeps_only_the_start_and_the_end_of_a_long_message(stage, product):
    stage.watch(daemonset("a")).stop()
    product.run("mute", "--node", "a", "--for", "1h", "--reason", f"Start {'x' * 1900} end.")

    _, row = product.run("mute").stdout.splitlines()

    assert len(row) < 700
    assert all(part in row for part in ("Start x", "[1,411 characters left out]", "x end."))
