"""Recording goes on whatever becomes of the readers, and the two processes end together."""

import os
import signal
import sys
import urllib.request

import psutil
import pytest

from tests.trial import Trial
from tests.waiting import free_port, wait_for

COMMANDS = pytest.mark.parametrize("command", ["serve", "collect"])


@pytest.fixture
def trial(bare, product):
    return Trial(bare, product)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@COMMANDS
def test_readers_that_never_yield_leave_no_gap_and_do_not_hold_up_the_end(trial, product, command):
    running = product.serve(command=command)
    trial.wait_until_watching()
    recorder, readers = running.processes
    assert [connection for connection in recorder.net_connections() if connection.status == "LISTEN"] == []

    # Never in the middle of a write, which would lock the store as any other program's can.
    with product.read(lambda reader: reader.store).writing():
        readers.suspend()
    try:
        trial.assert_recovered(with_gap=False)
        assert running.stop() == 0
        assert has_ended(readers)
    finally:
        has_ended(readers) or readers.kill()


@COMMANDS
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("told", [[0], [1], [0, 1]], ids=["recorder", "readers", "both"])
def test_a_signal_to_either_ends_both_cleanly(trial, product, command, number, told):
    running = product.serve(command=command)
    trial.wait_until_watching()
    processes = running.processes
    product.read(lambda reader: reader.store).close()

    for place in told:
        os.kill(processes[place].pid, number)

    assert running.process.wait(30) == 0
    assert has_ended(processes[1])
    assert [line for line in running.log.splitlines() if "Traceback" in line or " ERROR " in line] == []
    assert [path.name for path in product.home.glob("history.db*")] == ["history.db"]
    assert trial.events()[-1] == "unobserved"


def test_a_signal_during_the_fork_is_not_lost(trial, product):
    code = (
        "import os, signal; "
        "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM)); "
        "from kubelapse.cli.main import main; main()"
    )
    running = product.start_peer(sys.executable, "-c", code, "collect")

    assert (running.process.wait(30), running.log) == (0, "")


def test_killing_the_command_leaves_no_process_behind(trial, product):
    running = product.serve()
    _, readers = running.processes

    running.process.kill()

    wait_for(lambda: has_ended(readers))


def test_without_its_notifications_the_command_does_not_go_on_in_silence(trial, product):
    running = product.start("collect")
    trial.wait_until_watching()

    running.processes[1].kill()

    assert running.process.wait(30) == 1
    assert "notifications was killed by signal 9. It may have run out of memory." in running.log


def test_it_runs_where_there_is_no_fork(trial, product):
    port = free_port()
    code = (
        "from kubelapse.service import processes; processes._START_METHOD = 'spawn'; "
        "from kubelapse.cli.main import main; main()"
    )
    running = product.start_peer(sys.executable, "-c", code, "serve", "--port", str(port))
    running.wait_until_serving(port)
    trial.wait_until_watching()

    assert b"agent" in urllib.request.urlopen(f"{running.url}/metrics").read()
    assert "Dashboard: " in running.log
    assert running.stop() == 0
