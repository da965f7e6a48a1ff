"""The doctor command."""

from typer import Context, Exit

from kubelapse.base.words import printable
from kubelapse.cli import options
from kubelapse.cli.flags import settings_of


def doctor(
    command: Context,
    config: options.Config = None,
    store: options.StorePath = None,
    kubeconfig: options.Kubeconfig = None,
    contexts: options.Contexts = None,
    cluster_name: options.ClusterName = None,
    namespaces: options.Namespaces = None,
) -> None:
    """Check the settings, the connection, the permissions and the store, and say how to mend each."""
    from kubelapse.cli.checks import Verdict, run_checks
    from kubelapse.config.load import settings_path

    settings = settings_of(command)
    failed = False
    for verdict, subject, text in run_checks(settings, settings_path(config)):
        print(printable(f"{verdict:<5} {subject}: {text}"), flush=True)
        failed |= verdict is Verdict.FAIL
    raise Exit(int(failed))
