"""WARC records, the spool, and the stores that sealed files go to."""
