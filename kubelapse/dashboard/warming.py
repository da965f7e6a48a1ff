"""Does before the first visitor comes what would otherwise make their page slow."""

import threading
from contextlib import suppress
from datetime import UTC
from importlib import import_module

from kubelapse.base.errors import KubelapseError
from kubelapse.dashboard import content, markup
from kubelapse.dashboard.source import served
from kubelapse.history.page_url import PAGES, PageUrl


def warm_up() -> None:
    import_module("kubelapse.dashboard.page")
    markup.compile_templates()
    for path in PAGES:
        content.module_of(path)
    # A large store takes seconds to read, and the probes must not wait for that.
    threading.Thread(target=_fill_read_cache, name="warming", daemon=True).start()


def _fill_read_cache() -> None:
    with suppress(KubelapseError):
        content.body(
            content.new_view(served().new_reader(served().whole), PageUrl(""), UTC, served().targets)
        )
