"""The demo command."""

import logging
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from kubelapse.cli import options
from kubelapse.cli.terminal import exit_cleanly_on_signals, note


def demo(port: options.Port = None) -> None:
    """Show the dashboard on a bundled recording. Needs no cluster."""
    from kubelapse.config.load import settings_from_flags
    from kubelapse.demo.replay import Replay
    from kubelapse.history.served import Served
    from kubelapse.server.address import check_address
    from kubelapse.server.web import run_server
    from kubelapse.store.database import Store

    settings = settings_from_flags(
        port=port, targets=[{"name": "shop", "namespaces": "shop", "availability": 99.5, "window": "3d"}]
    )
    check_address(settings, settings.port)
    exit_cleanly_on_signals()
    with (
        TemporaryDirectory(prefix="kubelapse-demo-") as folder,
        Store(Path(folder) / "demo.db", create=True) as store,
        closing(Replay(store)) as replay,
    ):
        logging.getLogger("kubelapse.exports").setLevel(logging.WARNING)
        note("Replaying a recorded week...")
        replay.catch_up()
        replay.go_live()
        note(f"While the demo runs, the commands can read it: export KUBELAPSE_STORE={store.location}")
        run_server(Served(store, lambda: settings), settings, replay.stopping)
