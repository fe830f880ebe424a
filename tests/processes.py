"""Running another project's server on loopback for the length of a test."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress


@contextmanager
def serving(command, ready, variable=None):
    """Gives the server's address on a free port, once `ready(port)` holds. Some servers read it from a variable."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [] if variable else ["--host", "127.0.0.1", "--port", str(port)]
    address = {variable: f"127.0.0.1:{port}"} if variable else {}
    with subprocess.Popen([*command, *options], env=os.environ | address, start_new_session=True) as server:
        try:
            while not ready(port):
                assert server.poll() is None
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)  # with the processes that it started
