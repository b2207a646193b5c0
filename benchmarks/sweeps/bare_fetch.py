"""Sends the requests that a JSON file lists, one after another, and drops the replies undecoded."""

import json
import sys
from pathlib import Path

import httpx

if __name__ == "__main__":
    with httpx.Client() as client:
        for method, url, body in json.loads(Path(sys.argv[1]).read_bytes()):
            with client.stream(method, url, content=body) as response:
                for _ in response.raise_for_status().iter_bytes():
                    pass
