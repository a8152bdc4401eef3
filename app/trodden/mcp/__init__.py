"""`trodden mcp`: tools through which an agent reaches a running server."""
