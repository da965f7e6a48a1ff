"""Records in this process, and does all that reads in a second one, so that no reader can hold up a recorder.

They meet in the store. The pipe between them carries only the recorders' state, edited incident settings,
and the end of either.
"""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from kubelapse.base.clock import PROCESS_CLOCK, elapsed
from kubelapse.base.errors import KubelapseError
from kubelapse.config.incidents import IncidentSettings
from kubelapse.config.settings import Settings
from kubelapse.exports.atomic_file import remove_unfinished
from kubelapse.service.recording import Recording, open_clients
from kubelapse.service.reloading import SettingsSource
from kubelapse.service.service import RecordingState, Service
from kubelapse.service.threads import FLUSH_SECONDS
from kubelapse.store.database import Store

_START_METHOD = "fork" if hasattr(os, "fork") else "spawn"
_TICK_SECONDS = 0.25
# The server takes two seconds to cut off its clients.
_STOP_SECONDS = FLUSH_SECONDS + 3


class Readers(NamedTuple):
    """What the second process runs."""

    # Gives it the command's log and its handling of signals, which only a fork inherits.
    set_up: Callable[[], None]
    # Answers requests until the service is stopping.
    serve: Callable[[Service], None]


class _Failure(NamedTuple):
    message: str
    exit_status: int


def record_and_serve(settings: Settings, source: SettingsSource, work: Readers) -> None:
    """Returns, or raises, when either process has ended the other."""
    # A fork shares the memory of all that is imported, as long as the garbage collector leaves it alone.
    gc.freeze()
    context: Any = multiprocessing.get_context(_START_METHOD)
    pipe, other_end = context.Pipe()
    # This comes first, since no thread and no connection may cross a fork.
    readers = context.Process(target=_run_readers, args=(other_end, pipe, settings, source, work))
    with ExitStack() as ending:
        # A signal that is handled in the middle of a fork is lost.
        _hold_signals(True)
        readers.start()
        ending.callback(_end, readers, 0)
        _hold_signals(False)
        other_end.close()
        clients = open_clients(settings)
        store = ending.enter_context(Store(settings.store, create=True))
        recording = Recording(store, settings, clients)
        # These run from last to first: both wind up side by side, and the store is closed after that.
        ending.callback(_end, readers, _STOP_SECONDS)
        ending.callback(recording.close)
        ending.callback(_send, pipe, None)
        _record(recording, pipe, readers)


def _hold_signals(is_held: bool) -> None:
    if _START_METHOD == "fork":
        how = signal.SIG_BLOCK if is_held else signal.SIG_UNBLOCK
        signal.pthread_sigmask(how, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))


def _record(recording: Recording, pipe: Connection, readers: BaseProcess) -> None:
    """It starts once the readers have, so that a bad route or schedule ends the command before that."""
    told, has_started = None, False
    while not recording.threads.stopping.is_set():
        if (state := recording.state()) != told:
            _send(pipe, told := state)
        if not pipe.poll(_TICK_SECONDS):
            continue
        match _receive(pipe):
            case IncidentSettings() as edited:
                recording.adopt(edited)
                if not has_started:
                    recording.start()
                    has_started = True
            case _Failure(message, exit_status):
                error = KubelapseError(message)
                error.exit_status = exit_status
                raise error
            case _:
                _check_ending(readers)
                return


def _check_ending(readers: BaseProcess) -> None:
    readers.join(_STOP_SECONDS)
    if status := readers.exitcode:
        how = f"was killed by signal {-status}. It may have run out of memory" if status < 0 else "has failed"
        raise KubelapseError(
            f"The process for requests, schedules and notifications {how}. Start kubelapse again."
        )


def _end(readers: BaseProcess, grace_seconds: float) -> None:
    readers.join(grace_seconds)
    readers.kill()
    readers.join()


def _run_readers(
    pipe: Connection, other_end: Connection, settings: Settings, source: SettingsSource, work: Readers
) -> None:
    work.set_up()
    _hold_signals(False)
    other_end.close()
    try:
        if not isinstance(state := _receive(pipe), RecordingState):
            return
        with (
            Store(settings.store) as store,
            closing(Service(store, settings, state, lambda edited: _send(pipe, edited))) as service,
        ):
            _follow(service, state)
            threading.Thread(target=_listen, args=(pipe, service), name="recorders", daemon=True).start()
            service.start(source)
            _send(pipe, service.settings.incidents)
            work.serve(service)
    except KubelapseError as error:
        _send(pipe, _Failure(str(error), error.exit_status))
    finally:
        remove_unfinished()


def _listen(pipe: Connection, service: Service) -> None:
    while (message := _receive(pipe)) is not EOFError:
        if isinstance(message, RecordingState):
            _follow(service, message)
        else:
            service.stopping.set()
    # The recording process was killed, and whoever did that meant this one too.
    os._exit(1)


def _follow(service: Service, state: RecordingState) -> None:
    PROCESS_CLOCK.set(elapsed() + state.clock_offset)
    service.recording = state


def _send(pipe: Connection, message: object) -> None:
    """If the other process has ended, the next `_receive` says so."""
    with suppress(OSError):
        pipe.send(message)


def _receive(pipe: Connection) -> object:
    try:
        return pipe.recv()
    except (EOFError, OSError):
        return EOFError
