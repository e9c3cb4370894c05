"""What happens to a parsed page: duplicate detection, then the archive."""
