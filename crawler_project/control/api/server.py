"""The verb `serve`."""

from __future__ import annotations

import asyncio
import contextlib
import json
import signal
import socket
import sys
from argparse import Namespace

import uvicorn
from scrapy.settings import Settings

from crawler_project.config import Config
from crawler_project.control.api.app import make_app
from crawler_project.control.api.guard import is_loopback
from crawler_project.control.cli.verb import option, verb
from crawler_project.control.operations.inputs import check_range
from crawler_project.control.session import open_session
from crawler_project.errors import SetupError

DEFAULT_PORT = 8642
_SHUTDOWN_SECONDS = 15  # a block's wait fits in


@verb(
    option("--host", default="127.0.0.1", help="any but loopback needs API_TOKEN"),
    option("--port", type=int, default=DEFAULT_PORT, help=f"0 is any (default: {DEFAULT_PORT})"),
)
def serve_verb(settings: Settings, options: Namespace) -> int:
    check_range("port", options.port, 0, 65535)
    token = Config.from_settings(settings).api_token
    # The environment's value has passed no check, and no header could carry these.
    if token and not (token.strip() and token.strip().isprintable() and token.isascii()):
        raise SetupError("API_TOKEN is blank or not plain ASCII; make it a long random word.")
    if not (is_loopback(options.host) or token):
        raise SetupError(
            f"On '{options.host}' other machines could steer the crawl; set API_TOKEN in the "
            "environment, or leave --host out."
        )
    # uvicorn raises the signal again once it has stopped. Both then let go of Redis in order.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(_serve(options, settings))
    return 0


async def _serve(options: Namespace, settings: Settings) -> None:
    async with open_session(settings, may_create=True) as session:
        config = uvicorn.Config(
            make_app(session),
            log_level="warning",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        with _listen(options.host, options.port) as listener:
            host, port = listener.getsockname()[:2]
            url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
            if options.json:
                print(json.dumps({"url": url}), flush=True)
            print(f"The dashboard and the API are at {url} (Ctrl-C stops).", file=sys.stderr)
            await uvicorn.Server(config).serve([listener])
            await asyncio.sleep(0)  # the signal cancels this, and not the closing of the session


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise SetupError(
            f"Cannot listen on {host} port {port} ({cause}); choose another --host or --port."
        ) from None
    # Connections inherit it. Without it, each small answer on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
