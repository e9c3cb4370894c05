"""The export as Parquet tables, in a folder or on S3.

Each WARC file gives each table one part. A part's name holds a hash of all that decides its
rows, so a later export can tell by the names alone which parts to write and which to remove.
"""

from __future__ import annotations

import contextlib
import io
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from crawler_project.archive.settings import WARC_SUFFIX
from crawler_project.control.errors import BadInput
from crawler_project.control.export.batches import CaptureBatch, ExportSource, batches_of
from crawler_project.control.export.pool import map_in_order
from crawler_project.control.export.progress import ExportProgress
from crawler_project.control.export.selection import LatestPages
from crawler_project.control.export.tables import TableRows, rows_of, schemas
from crawler_project.errors import NotInArchive, StoreError
from crawler_project.stores import Store, open_store

OPTIONS_FILE = "export.json"
ROW_GROUP_BYTES = 16_000_000
_TABLES_VERSION = 1  # rises when the columns change
_SUFFIX = ".parquet"
_INCOMPLETE = "incomplete"  # in place of a hash, so that the next export writes the part again


class PartWriter:
    """One part, written to a temporary file a row group at a time."""

    def __init__(self, schema: pa.Schema) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._writer = pq.ParquetWriter(self._file, schema, compression="zstd")
        self._held: list[pa.Table] = []
        self._held_bytes = 0

    def add(self, rows: pa.Table) -> None:
        if rows.num_rows:
            self._held.append(rows)
            self._held_bytes += rows.nbytes
        if self._held_bytes >= ROW_GROUP_BYTES:
            self._flush()

    def put(self, store: Store, name: str) -> None:
        self._flush()
        self._writer.close()
        self._file.flush()
        store.put(name, self._file)

    def close(self) -> None:
        with self._file:
            self._writer.close()

    def _flush(self) -> None:
        if self._held:
            self._writer.write_table(pa.concat_tables(self._held))
        self._held, self._held_bytes = [], 0


class ParquetExport:
    def __init__(self, location: str, source: ExportSource) -> None:
        """Raises BadInput if `location` holds an export with other options."""
        self._location, self._source = location.rstrip("/") or "/", source
        self._schemas = schemas(source.selection.fields)
        self._stores = {table: self._open(f"{self._location}/{table}") for table in self._schemas}
        # By table, then by WARC file.
        self._parts: dict[str, dict[str, list[str]]] = {}
        self._hashes: dict[str, dict[str, str]] = {}  # by WARC file, of the parts to write
        with self._naming_output():
            self._check_options()
            for table, store in self._stores.items():
                self._parts[table] = defaultdict(list)
                for name in store.names(f"{source.archive.file_prefix}-"):
                    file = name.partition(".")[0] + WARC_SUFFIX
                    if name.endswith(_SUFFIX) and source.archive.owns(file):
                        self._parts[table][file].append(name)

    def write(
        self, files: Sequence[str], latest: LatestPages | None, progress: ExportProgress
    ) -> None:
        batches = self._batches(files, latest, progress)
        with contextlib.closing(map_in_order(rows_of, batches)) as results:
            for first in results:
                self._write_parts(first, results, progress)
        # Without its WARC file, nobody can tell which of a part's pages are still the latest.
        for table in ("pages", "links") if latest else ():
            for file in self._parts[table].keys() - set(files):
                self._remove_parts(table, file)

    def _batches(
        self, files: Sequence[str], latest: LatestPages | None, progress: ExportProgress
    ) -> Iterator[CaptureBatch]:
        for file in progress.through("Reading", files):
            offsets = latest.offsets(file) if latest else None
            of_pages = _hash(
                self._source.selectors.extractor,
                None if offsets is None else sorted(map(str, offsets.items())),
            )
            wanted = {"pages": of_pages, "links": of_pages, "captures": _hash()}
            missing = {
                table: digest
                for table, digest in wanted.items()
                if self._parts[table].get(file) != [_part_name(file, digest)]
            }
            if missing:
                self._hashes[file] = missing
                with_answers = "captures" in missing
                yield from batches_of(self._source, file, offsets, with_answers=with_answers)
            else:
                progress.files_kept += 1

    def _write_parts(
        self, rows: TableRows, following: Iterator[TableRows], progress: ExportProgress
    ) -> None:
        hashes = self._hashes.pop(rows.file)
        with contextlib.ExitStack() as stack:
            writers = {
                table: stack.enter_context(contextlib.closing(PartWriter(self._schemas[table])))
                for table in hashes
            }
            while True:
                for table, writer in writers.items():
                    writer.add(rows.tables[table])
                progress.add(rows.tables["pages"].num_rows, rows.lacks)
                if rows.lacks or rows.file in self._source.spooled:
                    hashes = dict.fromkeys(hashes, _INCOMPLETE)
                if rows.is_last:
                    break
                rows = next(following)
            for table, writer in writers.items():
                self._remove_parts(table, rows.file)  # first, so that no row is ever there twice
                with self._naming_output():
                    writer.put(self._stores[table], _part_name(rows.file, hashes[table]))

    def _remove_parts(self, table: str, file: str) -> None:
        with self._naming_output():
            for name in self._parts[table].pop(file, ()):
                self._stores[table].delete(name)

    def _check_options(self) -> None:
        """Rows of two kinds in one table would answer queries wrongly."""
        root, source = self._open(self._location), self._source
        # An option that is not set is left out, so that folders from before it still match.
        chosen = {
            key: value for key, value in asdict(source.selection).items() if value is not None
        }
        options = {"crawl": source.archive.crawl, **chosen}
        ours = json.dumps(options).encode() + b"\n"
        try:
            with contextlib.closing(root.open(OPTIONS_FILE)) as stream:
                theirs = stream.read(len(ours) + 1000)
        except NotInArchive:
            root.put(OPTIONS_FILE, io.BytesIO(ours))
            return
        if theirs != ours:
            raise BadInput(
                "output",
                f"{self._location} holds an export with other options (see its {OPTIONS_FILE}); "
                "give the same ones to add what is new, or name another folder.",
            )

    def _open(self, location: str) -> Store:
        return open_store(location, self._source.archive.aws, 0)

    @contextlib.contextmanager
    def _naming_output(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            raise StoreError(f"{self._location} cannot be written ({error}).") from None


def _hash(*facts: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr((_TABLES_VERSION, *facts)).encode())


def _part_name(file: str, digest: str) -> str:
    return f"{file.removesuffix(WARC_SUFFIX)}.{digest}{_SUFFIX}"
