"""`tepui targets`."""

from __future__ import annotations

import click


@click.command()
def command() -> None:
    """List what -t accepts.

    \b
    Example:
      tepui targets
    """
    from tepui.api.shader import list_targets

    for name, description in list_targets().items():
        click.echo(f"{name:10} {description}")
