"""The Trodden service. Its public surface is the HTTP API and the `trodden` command."""
