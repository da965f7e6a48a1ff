"""Notices edits of the settings file, and reports those that cannot take effect."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from kubelapse.base.errors import KubelapseError
from kubelapse.base.times import MINUTE, wall_clock
from kubelapse.base.words import listed
from kubelapse.config.settings import Settings
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError

log = logging.getLogger(__name__)

# The Helm chart has the same list, and restarts its pods for any other setting.
RELOADED = ("notifications", "exports", "reports", "targets", "maintenance", "incidents", "access")
_TICK_SECONDS = 1
# A problem goes away this long after the process that has it.
_SHOWN_FOR = 2 * MINUTE


class SettingsSource(NamedTuple):
    path: Path | None
    # Reads that file, with the command's flags on top.
    load: Callable[[], Settings]


class SettingsWatcher:
    """`load` reads the settings. `adopt` puts them into effect, or raises and changes nothing."""

    def __init__(
        self,
        store: Store,
        path: Path,
        started_with: Settings,
        load: Callable[[], Settings],
        adopt: Callable[[Settings], None],
    ) -> None:
        self._store = store
        self._path = path
        self._started_with = started_with
        self._load = load
        self._adopt = adopt
        self._problem = ""
        self._shown_at = 0
        self._has_had_content = bool(self._content())

    def run_forever(self, stop: threading.Event) -> None:
        # The file may have been edited since the start, so the first reading counts as an edit.
        handled: bytes | Literal[False] | None = False
        last = self._content()
        while not stop.wait(_TICK_SECONDS):
            content = self._content()
            # An editor may be halfway through saving, so it must read the same twice.
            if content == last and content != handled:
                with suppress(StoreError):
                    self._reload()
                    handled = content
            elif self._problem and wall_clock() - self._shown_at > _SHOWN_FOR // 2:
                self._show()
            last = content

    def _content(self) -> bytes | None:
        with suppress(OSError):
            return self._path.read_bytes()
        return None

    def _reload(self) -> None:
        try:
            if (content := self._content()) is not None and not content.strip() and self._has_had_content:
                # More often a save that failed than a wish to remove every route.
                raise KubelapseError(f"{self._path} is empty.")
            self._has_had_content = bool(content)
            edited, old = self._load(), self._started_with
            self._adopt(old.model_copy(update={name: getattr(edited, name) for name in RELOADED}))
        except StoreError:
            raise
        except KubelapseError as error:
            self._problem = f"{error} The settings from before this edit stay in force."
        else:
            others = [
                repr(name) for name, value in edited if name not in RELOADED and value != getattr(old, name)
            ]
            self._problem = (
                f"The edit of {listed(others)} takes effect only after a restart." if others else ""
            )
        if self._problem:
            log.error("settings: %s", self._problem)
        self._show()

    def _show(self) -> None:
        state, now = ConditionState.FAILING if self._problem else ConditionState.OK, wall_clock()
        with suppress(StoreError), self._store.writing() as connection:
            condition = CollectorCondition(Job(JobKind.SETTINGS), state, self._problem)
            put_condition(connection, condition, now, now + _SHOWN_FOR)
            self._shown_at = now
