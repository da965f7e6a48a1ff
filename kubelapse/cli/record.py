"""The commands that record: serve and collect."""

from contextlib import closing
from typing import Annotated

from typer import Context, Option

from kubelapse.cli import options
from kubelapse.cli.flags import settings_of
from kubelapse.cli.terminal import exit_cleanly_on_signals, note


def serve(
    command: Context,
    address: options.Address = None,
    port: options.Port = None,
    allow_anonymous: options.AllowAnonymous = None,
    kube_state_metrics: options.KubeStateMetrics = None,
    no_collect: Annotated[bool, Option("--no-collect", help="Show the store; contact no cluster.")] = False,
    config: options.Config = None,
    store: options.StorePath = None,
    kubeconfig: options.Kubeconfig = None,
    contexts: options.Contexts = None,
    cluster_name: options.ClusterName = None,
    namespaces: options.Namespaces = None,
    interval: options.PollInterval = None,
    watch: options.Watch = None,
    standby: options.Standby = None,
) -> None:
    """Run the collectors, the export schedules and the dashboard."""
    from kubelapse.config.load import settings_path
    from kubelapse.server.address import check_address
    from kubelapse.service.service import Service, open_clients
    from kubelapse.store.database import Store

    settings = settings_of(command)
    clients = [] if no_collect else open_clients(settings)
    check_address(settings, settings.port)
    exit_cleanly_on_signals()
    with (
        Store(settings.store, create=True, migrate=not no_collect) as opened,
        closing(Service(opened, settings, clients)) as service,
    ):
        service.start(settings_path(config), lambda: settings_of(command))
        from kubelapse.server.web import run_server

        run_server(service.served, settings, service.stopping, service.clusters)


def collect(
    command: Context,
    once: Annotated[
        bool, Option("--once", help="Poll once, run the schedules that are due, and exit.")
    ] = False,
    metrics_port: Annotated[
        str | None, Option(metavar="PORT", help="Serve /metrics and the probes here.")
    ] = None,
    address: options.Address = None,
    allow_anonymous: options.AllowAnonymous = None,
    kube_state_metrics: options.KubeStateMetrics = None,
    config: options.Config = None,
    store: options.StorePath = None,
    kubeconfig: options.Kubeconfig = None,
    contexts: options.Contexts = None,
    cluster_name: options.ClusterName = None,
    namespaces: options.Namespaces = None,
    interval: options.PollInterval = None,
    watch: options.Watch = None,
    standby: options.Standby = None,
) -> None:
    """Run the collectors and the export schedules, with no dashboard."""
    from kubelapse.config.load import settings_path
    from kubelapse.server.address import check_address
    from kubelapse.service.service import Service, open_clients
    from kubelapse.store.database import Store

    settings = settings_of(command)
    clients = open_clients(settings)
    if settings.notifications and not settings.dashboard_url:
        note(f"Notifications will link to {settings.link_to_dashboard}. 'dashboard_url' changes that.")
    if settings.metrics_port and not once:
        check_address(settings, settings.metrics_port, "--metrics-port")
    with Store(settings.store, create=True) as opened, closing(Service(opened, settings, clients)) as service:
        if once:
            service.run_once(settings_path(config))
            return
        exit_cleanly_on_signals()
        service.start(settings_path(config), lambda: settings_of(command))
        if settings.metrics_port:
            from kubelapse.server.monitoring import serving_metrics

            with serving_metrics(service.served, settings, settings.metrics_port, service.clusters):
                service.stopping.wait()
        service.stopping.wait()
