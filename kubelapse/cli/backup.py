"""The backup command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context

from kubelapse.cli import options
from kubelapse.cli.flags import settings_of
from kubelapse.cli.terminal import note
from kubelapse.model.errors import KubelapseError


def backup(
    command: Context,
    file: Annotated[Path, Argument(metavar="FILE", help="A new file. Use it later with --store.")],
    config: options.Config = None,
    store: options.StorePath = None,
) -> None:
    """Copy the store as it is at one moment. Collecting can go on meanwhile."""
    from kubelapse.exports.atomic_file import AtomicFile
    from kubelapse.store.database import Store

    with Store(settings_of(command).store) as opened:
        try:
            if file.exists():
                raise KubelapseError(f"{file} already exists. Choose a new name, or remove it first.")
            with AtomicFile(file) as atomic:
                atomic.finish()
                opened.copy_to(atomic.path)
                atomic.publish()
        except OSError as error:
            raise KubelapseError(f"Cannot write {file}: {error.strerror}. Choose another place.") from None
    note(f"Copied the store to {file}.")
