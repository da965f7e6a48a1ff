"""The doctor command."""

import typer

from kubelapse.cli import options
from kubelapse.cli.terminal import printable


def doctor(
    config: options.Config = None,
    store: options.StorePath = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Contexts = None,
    cluster_name: options.ClusterName = None,
    namespace: options.Namespaces = None,
) -> None:
    """Check the settings, the connection, the permissions and the store, and say how to mend each."""
    from kubelapse.cli.checks import Verdict, run_checks
    from kubelapse.config.load import load_settings, settings_path

    settings = load_settings(
        config,
        store=store,
        kubeconfig=kubeconfig,
        contexts=context,
        cluster_name=cluster_name,
        namespaces=namespace,
    )
    failed = False
    for verdict, subject, text in run_checks(settings, settings_path(config)):
        print(printable(f"{verdict:<5} {subject}: {text}"), flush=True)
        failed |= verdict is Verdict.FAIL
    raise typer.Exit(int(failed))
