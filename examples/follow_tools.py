"""Trodden learns which parser reads a stream of settings files, and each failure is gone round.

Start `trodden serve`, then: python examples/follow_tools.py
"""

import json
import tomllib

from trodden_client import Trodden

TOOLS = {"decode": bytes.decode, "json": json.loads, "toml": tomllib.loads}
PATHS = [["decode", "json"], ["decode", "toml"]]
FILES = [b'{"port": %d}' % port if port % 10 == 0 else b"port = %d" % port for port in range(8001, 8041)]

with Trodden() as trodden:
    for file in FILES:
        result = trodden.follow("read-settings", TOOLS, file, candidates=PATHS)
        detour = f" (after {', '.join(result.errors)} failed)" if result.errors else ""
        print(f"{result.value} by {' > '.join(result.path)}{detour}")
    trodden.flush()
    print(trodden.suggest("read-settings", candidates=PATHS).why)
