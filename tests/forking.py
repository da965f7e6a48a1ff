"""Starts the command in a process of its own, forked from one that has done the slow imports."""

import ctypes
import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

# With this variable set to a time in ms, the command's clock stands still at that time.
FROZEN_AT = "TEST_FROZEN_AT"
# This one names a file, which says by how many ms the machine's clock is ahead at present.
AHEAD_BY = "TEST_AHEAD_BY"

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "tests.forking",
        "kubelapse.cli.main",
        "kubelapse.cli.checks",
        "kubelapse.service.processes",
        "kubelapse.service.single_pass",
        "kubelapse.notifications.leftovers",
        "kubelapse.notifications.routing",
        "alembic.command",
        "psycopg",
    ]
)


def obey_file_modes():
    """Gives up root's right to ignore them. Becoming another user would put root's Python out of reach."""
    if os.geteuid() == 0:
        version_3, this_thread, no_capabilities = 0x20080522, 0, (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(version_3, this_thread), no_capabilities) == 0


def _run(arguments, env, folder, stdout, stderr):
    from kubelapse.cli.main import main

    obey_file_modes()
    # A shell starts a background job with Ctrl-C ignored, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    if frozen := env.get(FROZEN_AT):
        time.time_ns = lambda: int(frozen) * 1_000_000
    if ahead := env.get(AHEAD_BY):
        right = time.time_ns
        time.time_ns = lambda: right() + int(Path(ahead).read_text()) * 1_000_000
    for number, path in enumerate((os.devnull, stdout, stderr)):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND), number)
    sys.argv = ["kubelapse", *arguments]
    main()


class Forked:
    """With as much of Popen's interface as the tests use."""

    def __init__(self, arguments, env, folder, stdout, stderr):
        self._process = _CONTEXT.Process(target=_run, args=(arguments, env, folder, stdout, stderr))
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, f"Still running after {timeout} s"
        return self.poll()
