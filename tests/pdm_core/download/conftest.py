import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pdm_core import InputError
from pdm_core.download.unpack import load_libarchive


def pytest_pycollect_makemodule():
    try:
        load_libarchive()
    except InputError:
        pytest.skip("the download tests need the system's libarchive", allow_module_level=True)


class Mirror(ThreadingHTTPServer):
    """Serves `files` on loopback. `mishaps` lists what goes wrong with a file's next requests."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.mishaps, self.requests = {}, {}, Counter()
        self.address = f"http://127.0.0.1:{self.server_port}/"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        self.server.requests[name] += 1
        mishap = (self.server.mishaps.get(name) or [None]).pop(0)
        if mishap == "busy" or name not in self.server.files:
            self.send_error(503 if mishap else 404)
            return
        body = b"<html>Please log in</html>" * 9 if mishap == "login" else self.server.files[name]
        self.send_response(200)
        if mishap != "cut without a length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if mishap and "cut" in mishap else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
