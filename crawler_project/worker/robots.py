"""What a worker does with the answer to a robots.txt errand."""

from __future__ import annotations

from crawler_project.items import Outcome
from crawler_project.parse.robots import MAX_ROBOTS_BYTES, RobotsFile, digest_robots
from crawler_project.policy.importance import SEED_IMPORTANCE
from crawler_project.policy.outcomes import HOST_FAILURES, outcome_of
from crawler_project.policy.robots import meaning
from crawler_project.policy.urls import Address, BadUrl
from crawler_project.scheduler.messages import Entry
from crawler_project.worker.context import Context
from crawler_project.worker.links import LinkFilter
from crawler_project.worker.redirects import location_of
from crawler_project.worker.visit import Visit

MOST_HOPS = 5  # RFC 9309, 2.3.1.2
# One byte more than is read, so that the parser can tell a line that was cut.
DOWNLOAD_BYTES = MAX_ROBOTS_BYTES + 1
_ALLOW_ALL = RobotsFile("", 0.0, ())


async def conclude_errand(context: Context, visit: Visit, links: LinkFilter | None) -> Outcome:
    """Store the rules for the origin that waits, or queue the next hop.

    With `links`, the sitemaps that the file names become entries.
    """
    lease, exchange = visit.lease, visit.exchange
    origin = context.normaliser.exact(lease.payload.decode()) if lease.payload else lease.address
    if exchange is None:
        outcome = visit.outcome or Outcome.IGNORED
        is_own_address = outcome is Outcome.ADDRESS_REFUSED and not lease.hops
        await context.frontier.store_robots(origin, outcome if is_own_address else None)
        return outcome
    outcome, verdict = outcome_of(exchange), meaning(exchange.status)
    # Half a file, or one that cannot be decoded, may lack the very rule that matters.
    if verdict == "defer" or outcome in HOST_FAILURES or outcome is Outcome.DECODE_ERROR:
        await context.frontier.store_robots(origin, None)
        return outcome
    if verdict == "redirect" and (target := _next_hop(context, visit)):
        visit.detail = f"to {target.url}"
        hop = Entry(target, kind="robots", payload=origin.url.encode(), hops=lease.hops + 1)
        visit.entries.append(hop)
        return Outcome.REDIRECTED
    robots = _ALLOW_ALL
    if verdict == "rules":
        robots = digest_robots(exchange.body, context.config.robots_agent, exchange.url)
    await context.frontier.store_robots(origin, robots)
    for url in robots.sitemaps if links else ():
        assert links
        sitemap = links.resolve(visit, url, exchange.url)
        if sitemap and links.passes(visit, sitemap, 0, listed=True, is_page=False):
            # A site's own sitemap is read in every scope; what it lists is then judged as usual.
            is_own = sitemap.host == origin.host
            visit.entries.append(Entry(sitemap, SEED_IMPORTANCE, "listing", any_scope=is_own))
    return Outcome.ROBOTS_FETCHED


def _next_hop(context: Context, visit: Visit) -> Address | None:
    """None where the RFC lets a crawler take the file for missing."""
    assert visit.exchange
    try:
        return location_of(context, visit.exchange) if visit.lease.hops < MOST_HOPS else None
    except BadUrl:
        return None
