"""A running dashboard."""

import json
import subprocess
from contextlib import contextmanager


@contextmanager
def serving(notes):
    with subprocess.Popen(notes.argv("dashboard", "--json"), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()
        assert b"Traceback" not in (said := server.stderr.read()) and server.wait() == 0, said.decode()
