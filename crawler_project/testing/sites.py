"""One site of the practice web: its origin, and what each path answers."""

from __future__ import annotations

import hashlib
import mimetypes
from collections.abc import Callable, Iterable
from email.utils import formatdate
from pathlib import Path
from urllib.parse import unquote

from crawler_project.testing import faults
from crawler_project.testing.messages import Answer, Route, Visit
from crawler_project.testing.pages import html_page, made_up_text

ROBOTS_PATH = "/robots.txt"
NOT_FOUND = faults.status(404)


class Site:
    """Made by `PracticeWeb.site`. It may be changed at any time, also during a crawl."""

    def __init__(self, scheme: str, host: str, address: str, port: int) -> None:
        self.host, self.address, self.port = host, address, port
        self.origin = f"{scheme}://{host}:{port}"
        self.routes: dict[str, Route] = {ROBOTS_PATH: NOT_FOUND}
        self.fallback: Route = NOT_FOUND  # for every path that has no route
        self.visits: list[Visit] = []

    def url(self, path: str = "/") -> str:
        return self.origin + path

    def __getitem__(self, path: str) -> Route:
        return self.routes.get(path, self.fallback)

    def __setitem__(self, path: str, route: Route) -> None:
        """`path` includes the query, spelled as it will be sent."""
        self.routes[path] = route

    def paths(self) -> list[str]:
        """The paths that were asked for, in order, robots.txt included."""
        return [visit.path for visit in self.visits]

    def robots(self, rules: str | bytes) -> None:
        self[ROBOTS_PATH] = Answer(rules, content_type="text/plain")

    def page(
        self,
        path: str,
        links: Iterable[str] = (),
        *,
        text: str | None = None,
        title: str | None = None,
        head: str = "",
        words: int = 300,
        etag: bool = False,
    ) -> str:
        """Add or replace a page, by default with a text of its own. Returns its URL."""
        key, targets = self.host + path, tuple(links)

        # Rendered on demand, so that a web of many pages needs little memory.
        def render(visit: Visit) -> Answer:
            content = made_up_text(key, words) if text is None else text
            body = html_page(key if title is None else title, content, targets, head).encode()
            tag = {"ETag": f'"{hashlib.sha1(body).hexdigest()[:16]}"'} if etag else {}
            return Answer(body, headers=tag)

        self[path] = render
        return self.url(path)

    def generate(
        self,
        pages: int,
        *,
        links: Iterable[str] = (),
        fan_out: int = 5,
        words: int = 300,
        etag: bool = False,
    ) -> set[str]:
        """Add a tree of pages, `/`, `/page/1`, ..., and return their URLs.

        Each links to its children and to `/`; the home page has `links` too.
        """
        paths = [f"/page/{number}" if number else "/" for number in range(pages)]
        for number, path in enumerate(paths):
            children = paths[number * fan_out + 1 : (number + 1) * fan_out + 1]
            self.page(path, [*children, *(["/"] if number else links)], words=words, etag=etag)
        return {self.url(path) for path in paths}

    def serve_folder(self, folder: Path | str) -> None:
        """Serve files as a static server does. Links may lead out of the folder; `..` may not."""
        root = Path(folder)
        if not root.is_dir():
            raise NotADirectoryError(f"There is no folder {root} to serve")
        self.routes.pop(ROBOTS_PATH, None)
        self.fallback = lambda visit: _read_file(root, visit.path)

    def wrap(self, change: Callable[[Route], Route]) -> None:
        """Pass the route of every page added so far through `change`, such as a fault."""
        for path in self.routes.keys() - {ROBOTS_PATH}:
            self[path] = change(self[path])
        if self.fallback is not NOT_FOUND:
            self.fallback = change(self.fallback)


def _read_file(root: Path, target: str) -> Answer:
    path = target.partition("?")[0]
    segments = unquote(path).split("/")
    if ".." in segments:
        return NOT_FOUND
    file = root.joinpath(*segments)
    try:
        if file.is_dir():
            if not path.endswith("/"):
                return faults.redirect(path + "/")
            file /= "index.html"
        body, modified = file.read_bytes(), file.stat().st_mtime
    except (OSError, ValueError):
        return NOT_FOUND
    kind, packing = mimetypes.guess_type(file.name)
    return Answer(
        body,
        headers={"Last-Modified": formatdate(modified, usegmt=True)},
        content_type=kind if kind and not packing else "application/octet-stream",
    )
