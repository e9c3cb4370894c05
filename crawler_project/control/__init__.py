"""What operators use: commands, the HTTP API, the dashboard and metrics."""
