"""`bipviewer [DATA…]`: the window."""

import argparse

from bipviewer.cli.options import add_data_flags, data_settings
from bipviewer.data.paths import check_sources
from bipviewer.gui.shell.platform_check import check_platform, using_pyside


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's flags."""
    parser.add_argument(
        "data", nargs="*", metavar="DATA", help="files, folders, a built-in set or a saved session"
    )
    add_data_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    """Check what can be checked at once, then open the window."""
    settings = data_settings(arguments)
    check_sources(arguments.data)
    check_platform()
    with using_pyside():
        from bipviewer.gui.shell import application  # only once Qt's libraries are known to exist

        return application.run(arguments.data, settings)
