"""What stands between a leased URL and its download."""
