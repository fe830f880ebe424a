"""Running another project's server on loopback for the length of a test."""

import socket
import subprocess
import time
from contextlib import contextmanager


@contextmanager
def serving(command, ready):
    """Gives the server's address on a free port, once `ready(port)` holds."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)]) as server:
        try:
            while not ready(port):
                assert server.poll() is None
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
