"""Test machines: each has its own network, mounts and processes, and no route to the outside."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.faults.processes import wait_for

PROJECT = Path(__file__).parents[2]
TOOLS = Path(os.environ.get("BAGWOOD_TOOLS", "/opt/bagwood-tools"), "bin")
PATH = os.pathsep.join([str(Path(sys.executable).parent), str(TOOLS), "/usr/sbin", os.defpath])


def require(*programs):
    missing = [name for name in programs if not shutil.which(name, path=PATH)]
    if missing or os.geteuid():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"needs root and {', '.join(programs)}: run .ci/system-packages")


class Program:
    def __init__(self, command, log, env):
        self.log = log
        self.errors = log.with_suffix(".err")
        with log.open("w") as output, self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env=env,
                start_new_session=True,
            )

    @property
    def text(self):
        return self.log.read_text() + self.errors.read_text()

    @property
    def running(self):
        return self.process.poll() is None

    def wait_for(self, condition, seconds=240):
        def happened():
            alive = self.running
            found = condition()
            assert found or alive, self.text
            return found

        return wait_for(happened, seconds)

    def wait_for_text(self, text):
        self.wait_for(lambda: text in self.text)

    def output(self):
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(480)
        assert self.process.returncode == 0, self.text
        return self.log.read_text()

    def failure(self):
        """Its last line, which must be all that the user is troubled with."""
        assert self.process.wait(120) != 0, self.text
        assert "Traceback" not in self.text, self.text
        return self.errors.read_text().strip().splitlines()[-1]

    def signal(self, number):
        os.killpg(self.process.pid, number)

    def interrupt(self):
        """Ctrl-C, but not for `nsenter`, which stays to report the exit status."""
        for process in psutil.Process(self.process.pid).children():
            process.send_signal(signal.SIGINT)


class Host:
    def __init__(self, lab, name, address):
        self.lab, self.name, self.address = lab, name, address
        self.env = {}
        # All that runs on the host dies with its first process, which ends with the pipe.
        self._holder = subprocess.Popen(
            [
                *("unshare", "--net", "--mount", "--uts", "--pid", "--kill-child", "--mount-proc"),
                *("bash", "-c", "echo up; cat"),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"up\n"
        self.pid = psutil.Process(self._holder.pid).children()[0].pid
        self.ip("link set lo up")
        self.run("hostname", name)
        self.hide("/run")
        self.run("mount", "--bind", lab.hosts_file, "/etc/hosts")

    def start(self, *command, env=None):
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts", "--pid"]
        inherited = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()}
        log = self.lab.folder / f"{next(self.lab.serial)}-{self.name}-{Path(command[0]).name}.out"
        return Program(
            [*enter, "env", "--default-signal", f"--chdir={self.lab.folder}", *map(str, command)],
            log,
            inherited | {"PATH": PATH, "PYTHONPATH": str(PROJECT)} | self.env | (env or {}),
        )

    def run(self, *command, env=None):
        return self.start(*command, env=env).output()

    def ip(self, arguments):
        command = ["nsenter", f"--target={self.pid}", "--net", "ip", *arguments.split()]
        subprocess.run(command, check=True, env={"PATH": PATH})

    def hide(self, folder):
        """Gives this host an empty folder of its own at that path."""
        self.run("mount", "-t", "tmpfs", "private", folder)

    def listening(self):
        lines = self.run("ss", "-ltnH").splitlines()
        return {tuple(line.split()[3].rsplit(":", 1)) for line in lines}

    def wait_for_port(self, program, port):
        program.wait_for(lambda: str(port) in {found for _, found in self.listening()})

    def command_lines(self):
        script = r"for f in /proc/[0-9]*/cmdline; do tr '\0' ' ' <$f; echo; done 2>/dev/null; true"
        return self.run("sh", "-c", script)

    def power_off(self):
        self._holder.stdin.close()
        self._holder.stdout.close()
        self._holder.wait(60)


class Lab:
    """Hosts on one bridge, which lives in the first of them: the driver's."""

    def __init__(self, folder):
        require("unshare", "nsenter", "ip", "ss")
        self.folder = folder
        self.serial = itertools.count()
        self.hosts_file = folder / "hosts"
        self.hosts_file.write_text("127.0.0.1 localhost\n")
        self.hosts = []
        self.driver = self._new_host("driver")
        self.driver.ip("link add eth0 type bridge")
        self._bring_up(self.driver)

    def add_host(self, name):
        host = self._new_host(name)
        self.driver.ip(f"link add name {name} type veth peer name eth0 netns {host.pid}")
        self.driver.ip(f"link set dev {name} master eth0 up")
        self._bring_up(host)
        return host

    def name(self, address, name):
        with self.hosts_file.open("a") as file:
            file.write(f"{address} {name}\n")

    def cut_off(self, host):
        """Packets vanish, and neither end is told."""
        self.driver.ip(f"link set dev {host.name} nomaster")

    def close(self):
        for host in self.hosts:
            host.power_off()

    def _new_host(self, name):
        address = f"10.77.0.{len(self.hosts) + 1}"
        self.name(address, name)
        self.hosts.append(Host(self, name, address))
        return self.hosts[-1]

    def _bring_up(self, host):
        host.ip(f"address add {host.address}/24 dev eth0")
        host.ip("link set eth0 up")


def kill(program):
    program.signal(signal.SIGKILL)
    program.process.wait()
