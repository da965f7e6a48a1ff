"""Reads the settings, with a command's flags on top."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from typer import Context

if TYPE_CHECKING:
    from kubelapse.config.settings import Settings


def settings_of(command: Context) -> "Settings":
    return settings_loader(command)()


def settings_loader(command: Context) -> Callable[[], "Settings"]:
    """Each of the command's parameters that is named like a setting overrides that setting."""
    from kubelapse.config.load import load_settings
    from kubelapse.config.settings import Settings

    flags = {name: value for name, value in command.params.items() if name in Settings.model_fields}
    return partial(load_settings, command.params["config"], **flags)
