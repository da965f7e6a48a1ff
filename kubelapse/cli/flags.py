"""Reads the settings, with a command's flags on top."""

from typing import TYPE_CHECKING

from typer import Context

if TYPE_CHECKING:
    from kubelapse.config.settings import Settings


def settings_of(command: Context) -> "Settings":
    """The settings for a command.

    Each of its parameters that is named like a setting overrides that setting.
    """
    from kubelapse.config.load import load_settings
    from kubelapse.config.settings import Settings

    flags = {name: value for name, value in command.params.items() if name in Settings.model_fields}
    return load_settings(command.params["config"], **flags)
