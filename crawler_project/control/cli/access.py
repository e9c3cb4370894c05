"""The verb `access`."""

from __future__ import annotations

from argparse import Namespace

from crawler_project.control.cli.text import show
from crawler_project.control.cli.verb import option, verb
from crawler_project.control.errors import BadInput
from crawler_project.control.operations.actions import declare_closed, declare_public
from crawler_project.control.session import Session
from crawler_project.frontier import lockouts
from crawler_project.frontier.logins import LoginHosts

_MAX_LISTED = 1000


@verb(
    option("host", nargs="?", metavar="HOST", help="without one, list the hosts"),
    option("--closed", action="store_true", help="it has really closed: withdraw what it refuses"),
    option("--public", action="store_true", help="workers need no credentials for it any more"),
)
async def access_verb(session: Session, options: Namespace) -> None:
    if bool(options.host) != (options.closed or options.public):
        raise BadInput("host", "Give a host together with --closed or --public, or neither.")
    crawl = await session.crawl()
    frontier, logins = crawl.frontier, LoginHosts(crawl.frontier)
    if options.closed:
        await declare_closed(crawl, options.host)
    if options.public:
        await declare_public(crawl, options.host)
    await logins.refresh(())
    hosts = {
        "with_credentials": sorted(logins.hosts)[:_MAX_LISTED],
        "locked_out": await lockouts.locked_hosts(frontier, _MAX_LISTED),
    }
    lines = [
        f"Crawled with credentials: {', '.join(hosts['with_credentials']) or 'none'}",
        f"Locked out of: {', '.join(hosts['locked_out']) or 'none'}",
    ]
    show(options, hosts, "\n".join(lines))
