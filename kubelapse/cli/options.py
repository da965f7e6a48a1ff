"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

from kubelapse.answers.questions import TIME_FORMS

Config = Annotated[Path | None, Option("--config", metavar="FILE", help="The settings file.")]
StorePath = Annotated[
    str | None, Option("--store", metavar="PATH_OR_URL", help="A SQLite file or a PostgreSQL URL.")
]
Server = Annotated[
    str | None, Option("--server", metavar="URL", help="Ask a running kubelapse, in place of --store.")
]
Follow = Annotated[bool, Option("--watch", "-w", help="Print it again whenever it changes.")]
Kubeconfig = Annotated[str | None, Option("--kubeconfig", metavar="FILE", help="Default: as kubectl.")]
Contexts = Annotated[
    list[str] | None, Option("--context", metavar="NAME", help="Repeatable. Default: the current one.")
]
ClusterName = Annotated[
    str | None, Option("--cluster-name", metavar="NAME", help="Its name in the store. Default: the context.")
]
Namespaces = Annotated[
    list[str] | None,
    Option(
        "--namespace", "-n", metavar="NAME", help="Or a pattern, such as 'team-*'. Repeatable. Default: all."
    ),
]
PollInterval = Annotated[
    str | None, Option("--interval", metavar="DURATION", help="Time between polls. Default: 30s.")
]
Watch = Annotated[bool | None, Option("--watch/--no-watch", help="Also watch between polls. Default: on.")]
Standby = Annotated[bool | None, Option("--standby", help="Wait while another collector has the cluster.")]
Port = Annotated[str | None, Option("--port", metavar="PORT", help="Default: 8501.")]
Address = Annotated[str | None, Option("--address", metavar="IP", help="Default: 127.0.0.1.")]
AllowAnonymous = Annotated[
    bool | None, Option("--allow-anonymous", help="Listen beyond loopback with no sign-in.")
]
KubeStateMetrics = Annotated[
    bool | None, Option("--kube-state-metrics", help="Also give its metrics' names.")
]
Clusters = Annotated[list[str] | None, Option("--cluster", metavar="NAME", help="Repeatable. Default: all.")]
Since = Annotated[str | None, Option("--since", metavar="TIME", help=f"Included. {TIME_FORMS}")]
Until = Annotated[str | None, Option("--until", metavar="TIME", help="Excluded. Default: now.")]
Kind = Annotated[str, Option("--kind", metavar="KIND", help="If several kinds have the name.")]
