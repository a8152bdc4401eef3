"""The `trodden` command. Each command imports what it needs when run, so that `--help` is instant."""
