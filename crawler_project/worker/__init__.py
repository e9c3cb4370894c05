"""One crawling process: what it does between a lease and its ack, and how it reports."""
