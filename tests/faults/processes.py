"""Real drivers, schedulers and workers, as processes that a test may kill."""

import contextlib
import json
import socket
import subprocess
import sys
import threading
import time

import psutil

from bagwood.errors import BagwoodError
from bagwood.store.stored import open_run
from tests.support import BAGWOOD

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def committed(out):
    """The trees that the ledger records."""
    try:
        run = open_run(out)
        return sum(
            len(run.committed(block)) for block, _ in run.manifest.layout.blocks(run.capacity)
        )
    except BagwoodError:
        return 0


def alive(processes):
    def running(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if running(process)]


class Process(subprocess.Popen):
    def __init__(self, command, stem, **options):
        self._output, self._log = stem.with_suffix(".out"), stem.with_suffix(".log")
        with self._output.open("w") as output, self._log.open("w") as log:
            command = list(map(str, command))
            super().__init__(command, stdout=output, stderr=log, start_new_session=True, **options)

    @property
    def log(self):
        return self._log.read_text()

    def result(self):
        assert self.wait(400) == 0, self.log
        return json.loads(self._output.read_text())

    def complaint(self):
        assert self.wait(400) == 1 and "Traceback" not in self.log, self.log
        return self.log.splitlines()[-1]

    def family(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(self.pid).children(recursive=True)
        return []


class Stage:
    """Starts processes, and ends those that are left."""

    def __init__(self, folder):
        self.folder, self.out, self._started = folder, folder / "run.zarr", []

    def start(self, command, **options):
        self._started.append(Process(command, self.folder / f"p{len(self._started)}", **options))
        return self._started[-1]

    def driver(self, *arguments, **options):
        fixed = ["--method", "forest", "--out", self.out, "--no-report", "--json"]
        return self.start([*BAGWOOD, "train", "digits", *fixed, *arguments], **options)

    def scheduler(self):
        port = free_port()
        command = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--port", port]
        process = self.start([*command, *LOOPBACK])
        wait_for(lambda: "Scheduler at" in process.log)
        return process, f"tcp://127.0.0.1:{port}"

    def worker(self, address, *arguments, **options):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        scratch = ["--nthreads", 1, "--local-directory", self.folder]
        return self.start([*command, *LOOPBACK, *scratch, *arguments], **options)

    def wait_for_more_trees(self, driver):
        before = committed(self.out)
        wait_for(lambda: committed(self.out) > before or driver.poll() is not None)
        assert driver.poll() is None, driver.log

    def close(self):
        for process in self._started:
            if process.poll() is None:
                for member in [*process.family(), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        member.kill()
                process.wait()


class Link:
    """A relay to a loopback port that can fall silent, as a cut cable does."""

    def __init__(self, port):
        self._target, self._server = port, socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        self.cut, self._sockets = False, [self._server]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                ends = (
                    self._server.accept()[0],
                    socket.create_connection(("127.0.0.1", self._target)),
                )
                self._sockets += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._relay, args=pair, daemon=True).start()

    def _relay(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                if not self.cut:
                    sink.sendall(data)

    def close(self):
        for end in self._sockets:
            end.close()
