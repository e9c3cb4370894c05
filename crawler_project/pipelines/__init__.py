"""What happens to a parsed page: the archive, and the exporters of feeds."""
