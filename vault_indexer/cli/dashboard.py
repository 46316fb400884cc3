"""`dashboard`."""

import signal
import threading
import webbrowser
from contextlib import suppress

import click

from vault_indexer.cli.options import json_option
from vault_indexer.cli.output import print_json, say
from vault_indexer.cli.session import vault_root


@click.command("dashboard")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@json_option
def dashboard_command(port: int, no_browser: bool, as_json: bool) -> None:
    """See and correct the memory in a browser.

    It listens on 127.0.0.1 until you press Ctrl-C. Its address holds a token, which is new at each start.
    """
    from vault_indexer.web.server import dashboard

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), dashboard(vault_root(), port) as served:
        print_json({"url": served.url}) if as_json else say(f"The dashboard is at {served.url}\nCtrl-C stops it.")
        if not no_browser and not as_json:
            threading.Thread(target=webbrowser.open, args=[served.ticket_url], daemon=True).start()
        served.run()
