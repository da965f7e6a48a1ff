"""The backup command."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from kubelapse.cli import options
from kubelapse.cli.terminal import note
from kubelapse.model.errors import KubelapseError


def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="A new file. Use it later with --store.")],
    config: options.Config = None,
    store: options.StorePath = None,
) -> None:
    """Copy the store as it is at one moment. Collecting can go on meanwhile."""
    from kubelapse.config.load import load_settings
    from kubelapse.exports.draft import Draft
    from kubelapse.store.database import Store

    with Store(load_settings(config, store=store).store) as opened:
        try:
            if file.exists():
                raise KubelapseError(f"{file} already exists. Choose a new name, or remove it first.")
            with Draft(file) as draft:
                draft.finish()
                opened.copy_to(draft.path)
                draft.publish()
        except OSError as error:
            raise KubelapseError(f"Cannot write {file}: {error.strerror}. Choose another place.") from None
    note(f"Copied the store to {file}.")
