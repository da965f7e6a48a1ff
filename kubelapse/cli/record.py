"""The commands that keep running: serve, collect and demo."""

import logging
import signal
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from kubelapse.cli import options
from kubelapse.cli.terminal import note


def _exit_cleanly_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))


def serve(
    address: Annotated[str | None, Option("--address", metavar="IP", help="Default: 127.0.0.1.")] = None,
    port: options.Port = None,
    allow_anonymous: Annotated[
        bool | None,
        Option("--allow-anonymous", help="Allow an address other than loopback, with no sign-in."),
    ] = None,
    no_collect: Annotated[bool, Option("--no-collect", help="Show the store; contact no cluster.")] = False,
    config: options.Config = None,
    store: options.StorePath = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Contexts = None,
    cluster_name: options.ClusterName = None,
    namespace: options.Namespaces = None,
    interval: options.Interval = None,
    watch: options.Watch = None,
    standby: options.Standby = None,
) -> None:
    """Run the collectors, the export schedules and the dashboard."""
    from kubelapse.config.load import load_settings
    from kubelapse.recorder.service import Service, open_clients
    from kubelapse.server.address import check_address
    from kubelapse.store.database import Store

    settings = load_settings(
        config,
        address=address,
        port=port,
        allow_anonymous=allow_anonymous,
        store=store,
        kubeconfig=kubeconfig,
        contexts=context,
        cluster_name=cluster_name,
        namespaces=namespace,
        interval=interval,
        watch=watch,
        standby=standby,
    )
    clients = [] if no_collect else open_clients(settings)
    check_address(settings.address, settings.port, settings.allow_anonymous)
    _exit_cleanly_on_signals()
    with Store(settings.store, create=True) as opened, closing(Service(opened, settings, clients)) as service:
        service.start()
        from kubelapse.server.web import run_server

        run_server(settings.store, settings.address, settings.port, service.stopping)


def collect(
    once: Annotated[
        bool, Option("--once", help="Poll once, run the schedules that are due, and exit.")
    ] = False,
    config: options.Config = None,
    store: options.StorePath = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Contexts = None,
    cluster_name: options.ClusterName = None,
    namespace: options.Namespaces = None,
    interval: options.Interval = None,
    watch: options.Watch = None,
    standby: options.Standby = None,
) -> None:
    """Run the collectors and the export schedules, with no dashboard."""
    from kubelapse.config.load import load_settings
    from kubelapse.recorder.service import Service, open_clients
    from kubelapse.store.database import Store

    settings = load_settings(
        config,
        store=store,
        kubeconfig=kubeconfig,
        contexts=context,
        cluster_name=cluster_name,
        namespaces=namespace,
        interval=interval,
        watch=watch,
        standby=standby,
    )
    clients = open_clients(settings)
    with Store(settings.store, create=True) as opened, closing(Service(opened, settings, clients)) as service:
        if once:
            service.run_once()
        else:
            _exit_cleanly_on_signals()
            service.start()
            service.stopping.wait()


def demo(port: options.Port = None) -> None:
    """Show the dashboard on a bundled recording. Needs no cluster."""
    from kubelapse.config.load import settings_from_flags
    from kubelapse.demo.replay import Replay
    from kubelapse.server.address import check_address
    from kubelapse.server.web import run_server
    from kubelapse.store.database import Store

    settings = settings_from_flags(port=port)
    check_address(settings.address, settings.port)
    _exit_cleanly_on_signals()
    with (
        TemporaryDirectory(prefix="kubelapse-demo-") as folder,
        Store(Path(folder) / "demo.db", create=True) as store,
        closing(Replay(store)) as replay,
    ):
        logging.getLogger("kubelapse.exports").setLevel(logging.WARNING)
        note("Replaying a recorded week...")
        replay.catch_up()
        replay.go_live()
        note(f"While the demo runs, try: kubelapse status --store {store.path}")
        run_server(store.path, settings.address, settings.port, replay.stopping)
