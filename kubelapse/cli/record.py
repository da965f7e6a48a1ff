"""The commands that record: serve and collect."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from kubelapse.cli import options
from kubelapse.cli.flags import settings_loader
from kubelapse.cli.terminal import exit_cleanly_on_signals, note, start_logging

if TYPE_CHECKING:
    from kubelapse.service.service import Service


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
    from kubelapse.service.processes import Readers, record_and_serve
    from kubelapse.service.reloading import SettingsSource
    from kubelapse.service.service import Service
    from kubelapse.store.database import Store

    source = SettingsSource(settings_path(config), settings_loader(command))
    settings = source.load()
    check_address(settings, settings.port)
    exit_cleanly_on_signals()
    if not no_collect:
        record_and_serve(settings, source, Readers(_set_up, _serve_dashboard))
        return
    with (
        Store(settings.store, create=True, migrate=False) as opened,
        closing(Service(opened, settings)) as service,
    ):
        service.start(source)
        _serve_dashboard(service)


def _serve_dashboard(service: "Service") -> None:
    from kubelapse.server.web import run_server

    run_server(service.served, service.settings, service.stopping, service.clusters)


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
    from kubelapse.service.processes import Readers, record_and_serve
    from kubelapse.service.reloading import SettingsSource

    source = SettingsSource(settings_path(config), settings_loader(command))
    settings = source.load()
    if settings.notifications and not settings.dashboard_url:
        note(f"Notifications will link to {settings.link_to_dashboard}. 'dashboard_url' changes that.")
    if once:
        from kubelapse.service.single_pass import run_once

        run_once(settings, source.path)
        return
    if settings.metrics_port:
        check_address(settings, settings.metrics_port, "--metrics-port")
    exit_cleanly_on_signals()
    record_and_serve(settings, source, Readers(_set_up, _serve_metrics))


def _serve_metrics(service: "Service") -> None:
    if port := service.settings.metrics_port:
        from kubelapse.server.monitoring import serving_metrics

        with serving_metrics(service.served, service.settings, port, service.clusters):
            service.stopping.wait()
    service.stopping.wait()


def _set_up() -> None:
    start_logging()
    exit_cleanly_on_signals()
