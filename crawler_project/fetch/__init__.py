"""Names to addresses, and requests to responses."""
