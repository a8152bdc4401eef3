"""`trodden demo`: a small real orchestrator, with tools that really fail, driving a scratch server."""
