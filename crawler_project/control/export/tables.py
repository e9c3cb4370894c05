"""The columns of the three Parquet tables, and the rows that one batch gives them."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa

from crawler_project.archive.records import Version, digest_label
from crawler_project.control.export.batches import CaptureBatch, read_pages
from crawler_project.control.export.progress import Lack
from crawler_project.items import Position
from crawler_project.parse.dates import iso_date
from crawler_project.policy.outcomes import REDIRECT_STATUSES
from crawler_project.policy.urls import BadUrl, Normaliser
from crawler_project.policy.usage import PURPOSES


def _texts(names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, pa.string()) for name in names.split()]


_VISIT = [
    *_texts("url host fetch_id"),
    ("status", pa.int16()),
    ("fetched_at", pa.timestamp("ms", "UTC")),
]
_WARC = [*_texts("warc_file"), ("warc_offset", pa.int64()), ("warc_length", pa.int64())]
_LINK = [*_texts("text"), ("nofollow", pa.bool_()), ("in_main", pa.bool_())]
_TRUNCATED = ("truncated", pa.bool_())
_METADATA = "language content_type description canonical published modified author json_ld referrer"
_HEADING = pa.struct([("level", pa.int8()), *_texts("text url")])
_USAGE = ("usage", pa.struct([(purpose, pa.bool_()) for purpose in PURPOSES]))
_FIELDS = {
    "markdown": pa.string(),
    "metadata": pa.struct(
        [*_texts(_METADATA), _TRUNCATED, _USAGE, ("headings", pa.list_(_HEADING))]
    ),
    "anchors": pa.list_(pa.struct([*_texts("url"), *_LINK])),
}


def schemas(fields: tuple[str, ...]) -> dict[str, pa.Schema]:
    page = _texts("change reason moved_to duplicate_of title text")
    capture = _texts("outcome content_type redirect referrer digest")
    return {
        "pages": pa.schema([*_VISIT, *page, *((name, _FIELDS[name]) for name in fields), *_WARC]),
        "links": pa.schema([*_texts("source target"), *_LINK, *_texts("fetch_id")]),
        "captures": pa.schema([*_VISIT, *capture, _TRUNCATED, ("revisit", pa.bool_()), *_WARC]),
    }


@dataclass(frozen=True)
class TableRows:
    file: str
    is_last: bool
    tables: dict[str, pa.Table]
    lacks: list[Lack]


def rows_of(batch: CaptureBatch) -> TableRows:
    fields, normaliser = batch.source.selection.fields, Normaliser(batch.source.strip_parameters)
    pages, lacks = read_pages(batch, (*fields, "anchors"))
    rows = {
        "pages": [_page(page) for page in pages],
        "links": [
            anchor | {"source": page["url"], "target": anchor["url"], "fetch_id": page["fetch_id"]}
            for page in pages
            for anchor in page["anchors"]
        ],
        "captures": [_capture(*answer, normaliser) for answer in batch.answers],
    }
    tables = {name: pa.Table.from_pylist(rows[name], of) for name, of in schemas(fields).items()}
    return TableRows(batch.file, batch.is_last, tables, lacks)


def _shared(url: str, fetched_at: str, position: Position) -> dict[str, Any]:
    return {
        "url": url,
        "host": urlsplit(url).hostname,
        "fetched_at": datetime.fromisoformat(fetched_at),
        "warc_file": position.file,
        "warc_offset": position.offset,
        "warc_length": position.length,
    }


def _page(page: dict[str, Any]) -> dict[str, Any]:
    row = page | _shared(page["url"], page["fetched_at"], page["warc"])
    if metadata := page.get("metadata"):
        row["metadata"] = metadata | {"json_ld": json.dumps(metadata["json_ld"])}
    return row


def _capture(
    version: Version, location: bytes | None, is_cut: bool, normaliser: Normaliser
) -> dict[str, Any]:
    capture, notes, redirect = version.capture, version.notes, None
    if location and version.status in REDIRECT_STATUSES:
        with contextlib.suppress(BadUrl):
            redirect = normaliser.location(location, version.url).url
    return _shared(version.url, iso_date(capture.captured_at), capture.position) | {
        "fetch_id": notes.fetch_id,
        "status": version.status,
        "outcome": notes.outcome.value,
        "content_type": version.media_type or None,
        "redirect": redirect,
        "referrer": notes.referrer,
        "digest": digest_label(capture.digest),
        "truncated": is_cut,
        "revisit": version.original is not None,
    }
