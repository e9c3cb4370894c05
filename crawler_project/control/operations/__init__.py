"""What an operator can do. The commands and the HTTP API are two faces of these functions."""
