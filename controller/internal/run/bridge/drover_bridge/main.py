"""Imports ansible-core once, then forks a worker for each socket that Drover sends."""

from __future__ import annotations

import contextlib
import gc
import os
import shutil
import signal
import socket
import sys

CONTROL = 3


def main(folder: str) -> None:
    gc.disable()
    from . import worker

    gc.freeze()  # A collection in a worker would copy every page.
    gc.enable()
    sys.path.remove(folder)
    workers = []
    with socket.socket(fileno=CONTROL) as control:
        while sockets := socket.recv_fds(control, 1, 1)[1]:
            if (pid := os.fork()) == 0:
                try:
                    control.close()
                    os.setpgid(0, 0)
                    os.set_inheritable(sockets[0], False)
                    worker.serve(sockets[0])
                finally:
                    os._exit(0)
            os.close(sockets[0])
            workers.append(pid)
    # Drover has ended. No worker is waited for before now, so that its id stays its own.
    for pid in workers:
        for kill in (os.kill, os.killpg):
            with contextlib.suppress(OSError):
                kill(pid, signal.SIGKILL)
    for pid in workers:
        os.waitpid(pid, 0)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)
