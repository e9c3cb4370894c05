"""The export as a folder with a Markdown file for each live page."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from crawler_project.archive.feed import PageFilter
from crawler_project.control.export.batches import (
    CaptureBatch,
    ExportSource,
    page_batches,
    read_pages,
)
from crawler_project.control.export.pool import map_in_order
from crawler_project.control.export.progress import ExportProgress, Lack
from crawler_project.control.export.selection import LatestPages
from crawler_project.errors import SetupError

_DIGEST_CHARACTERS = 12
# With a host's name, these keep a path within the 260 characters that Windows allows.
_MAX_FOLDERS, _MAX_PART_BYTES = 3, 36
_RESERVED_ON_WINDOWS = re.compile(r"\A(?:con|prn|aux|nul|com\d|lpt\d)(?=\.|\Z)")
_PAGE_SUFFIX = re.compile(r"\.(?:x?html?|php|aspx?|md|pdf)\Z", re.IGNORECASE)
_FROM_METADATA = ("description", "language", "author", "published", "modified")
# JSON's strings are YAML's too, but for these, which YAML refuses or takes for line breaks.
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
_OWN_HEAD = re.compile(r'---\nurl: (".*")\ncrawl: (".*")\n')


class MarkdownExport:
    """A file is ours if its front matter names this crawl, and a URL that gives its very name."""

    def __init__(self, folder: Path, source: ExportSource, crawl: str) -> None:
        self._folder, self._source, self._crawl = folder, source, crawl

    def write(
        self, files: Sequence[str], latest: LatestPages | None, progress: ExportProgress
    ) -> None:
        live: set[str] = set()
        batches = page_batches(self._source, progress.through("Reading", files), latest)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with contextlib.closing(map_in_order(_pages, batches)) as results:
                for pages, lacks in results:
                    live.update(map(self._save, pages))
                    progress.add(len(pages), lacks)
            for path, url in list(self._own_files(live)):
                # A page that could not be read is not gone.
                if not progress.is_short or (latest and latest.is_live(url) is False):
                    self._remove(path)
        except OSError as error:
            place = error.filename or self._folder
            raise SetupError(f"{place} cannot be written ({error.strerror}).") from None

    def _save(self, page: dict[str, Any]) -> str:
        """Returns the file's name. An unchanged file keeps its time, for tools that watch it."""
        path, metadata = self._folder / path_of(page["url"]), page.get("metadata") or {}
        head = {"url": page["url"], "crawl": self._crawl, "title": page["title"]}
        head |= {name: metadata[name] for name in _FROM_METADATA if metadata.get(name)}
        head |= {name: page[name] for name in ("fetched_at", "duplicate_of") if page[name]}
        lines = [f"{name}: {_yaml(value)}\n" for name, value in head.items()]
        data = f"---\n{''.join(lines)}---\n\n{page['markdown']}\n".encode(errors="replace")
        if not (path.is_file() and path.read_bytes() == data):
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = self._folder / ".unfinished"
            unfinished.write_bytes(data)
            unfinished.replace(path)
        return path.name

    def _remove(self, path: Path) -> None:
        path.unlink()
        with contextlib.suppress(OSError):  # the first folder that is not empty
            for folder in path.relative_to(self._folder).parents[:-1]:
                (self._folder / folder).rmdir()

    def _own_files(self, but: set[str]) -> Iterator[tuple[Path, str]]:
        host = self._source.selection.host
        for path in self._folder.rglob(f"*-{'?' * _DIGEST_CHARACTERS}.md"):
            if path.name in but or not path.is_file():
                continue
            with path.open(encoding="utf-8", errors="replace") as file:
                head = _OWN_HEAD.match(file.read(20_000))
            with contextlib.suppress(ValueError):
                url, crawl = map(json.loads, head.groups()) if head else ("", None)
                is_ours = crawl == self._crawl and path.name.endswith(_ending(url))
                if is_ours and (host is None or PageFilter(host).matches(url)):
                    yield path, url


def path_of(url: str) -> Path:
    """It depends on the URL alone. The digest keeps names apart where case or length would not."""
    parts = urlsplit(url)
    *folders, name = parts.path.split("/")[1:] or [""]
    folders = [_safe(unquote(folder)) for folder in folders if folder][:_MAX_FOLDERS]
    name = _safe(unquote(f"{_PAGE_SUFFIX.sub('', name) or 'index'} {parts.query}"))
    return Path(_safe(parts.hostname or "", keep=".", most=100), *folders, name + _ending(url))


def _ending(url: str) -> str:
    return f"-{hashlib.sha256(url.encode()).hexdigest()[:_DIGEST_CHARACTERS]}.md"


def _safe(text: str, *, keep: str = "", most: int = _MAX_PART_BYTES) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    short = re.sub(rf"[^\w{keep}]+", "-", folded).encode()[:most].decode(errors="ignore")
    return _RESERVED_ON_WINDOWS.sub(r"\g<0>_", short.strip("-."), count=1) or "_"


def _yaml(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _pages(batch: CaptureBatch) -> tuple[list[dict[str, Any]], list[Lack]]:
    return read_pages(batch, ("markdown", "metadata"))
