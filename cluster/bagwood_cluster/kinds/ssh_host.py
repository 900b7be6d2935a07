"""One machine of an SSH cluster: logging in, and the programs that run there."""

import asyncio
import json
import logging
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import asyncssh
import dask

from bagwood_cluster.connection import CONNECT_SECONDS
from bagwood_cluster.errors import ClusterError, one_line
from bagwood_cluster.kinds.network import is_listening
from bagwood_cluster.kinds.ssh_remote import FAILURE
from bagwood_cluster.tuning import TUNING
from bagwood_cluster.versions import PACKAGE, VERSION, check_version

START_SECONDS = 60
_REMOTE = "bagwood_cluster.kinds.ssh_remote"
_PRINT_VERSION = (
    "import importlib.metadata as m; "
    f"print('\\nversion', *(d.version for d in m.distributions(name='{PACKAGE}')))"
)
_log = logging.getLogger("distributed.deploy.ssh")


@dataclass
class SshHost:
    """A machine to which we have logged in, and which holds our certificates."""

    name: str
    link: asyncssh.SSHClientConnection
    python: str
    folder: str
    """The folder of its certificates."""
    cores: int
    address: str
    """Its own address, at which it saw our connection arrive."""
    _readers: list["asyncio.Task[None]"] = field(default_factory=list)

    @classmethod
    async def prepare(
        cls, name: str, link: asyncssh.SSHClientConnection, python: str, files: dict[str, str]
    ) -> Self:
        """Check the host's software, and hand over the certificates in `files`."""
        await _check_version(name, link, python)
        keeper = await link.create_process(f"{_quoted(python)} -m {_REMOTE} hold", errors="replace")
        keeper.stdin.write(json.dumps(files) + "\n")
        async with asyncio.timeout(START_SECONDS):
            async for line in keeper.stdout:
                if line.startswith('{"folder"'):
                    return cls(name, link, python, **json.loads(line))
        reason = _last_line(await keeper.stderr.read())
        raise ClusterError(f"Bagwood does not start on {name} ({reason}). Install it there again.")

    async def start_scheduler(self, options: dict[str, Any]) -> str:
        """Start the scheduler, and return its address."""
        spec = {"cls": "distributed.Scheduler", "opts": options}
        (address,) = await self._start("scheduler", spec, [], "Scheduler at:", 1)
        return address

    async def start_workers(self, scheduler: str, count: int, options: dict[str, Any]) -> None:
        each = {"cls": "bagwood_cluster.kinds.ssh_remote.nanny", "opts": {**options, "of": count}}
        spec = dict.fromkeys(map(str, range(count)), each)
        await self._start("workers", spec, [scheduler], "Start worker at:", count)

    async def route_to(self, host: str, port: int) -> tuple[str, int]:
        """Return where this machine reaches a port of that host: directly, or by a tunnel.

        A tunnel is slower. But behind NAT or a jump host, the host's own address means nothing
        here, so it is tried only if the SSH server refuses a tunnel.
        """
        is_peer = self.link.get_extra_info("peername", ("",))[0] == host
        if is_peer and await asyncio.to_thread(is_listening, host, port, CONNECT_SECONDS):
            return host, port
        try:
            _, writer = await self.link.open_connection(host, port)
        except asyncssh.ChannelOpenError as error:
            if not is_peer and await asyncio.to_thread(is_listening, host, port, CONNECT_SECONDS):
                return host, port
            raise ClusterError(
                f"This machine cannot reach the scheduler at {host}:{port}, as happens behind NAT, "
                f"a jump host or a firewall, and {self.name} refuses a tunnel to it "
                f"({one_line(error)}). Set AllowTcpForwarding in its sshd_config, or start the run "
                "on that host."
            ) from error
        writer.close()
        listener = await self.link.forward_local_port("127.0.0.1", 0, host, port)
        return "127.0.0.1", listener.get_port()

    async def _start(
        self, role: str, spec: dict[str, Any], arguments: list[str], ready: str, count: int
    ) -> list[str]:
        """Start a program, wait for `count` log lines with `ready`, and return their ends."""
        # Only our own settings: they are on a command line, and the user's may hold secrets.
        config: dict[str, Any] = {}
        dask.config.set({**TUNING, "logging.distributed": "info"}, config=config)
        program = shlex.join([self.folder, *arguments, "--spec", json.dumps(spec)])
        variable = f"DASK_INTERNAL_INHERIT_CONFIG={dask.config.serialize(config)}"
        command = f"env {variable} {_quoted(self.python)} -m {_REMOTE} {program}"
        found, reason = [], "it ended at once"
        try:
            process = await self.link.create_process(
                command, stderr=asyncssh.STDOUT, errors="replace"
            )
            async with asyncio.timeout(START_SECONDS):
                while line := await process.stdout.readline():
                    _log.info(line.rstrip())
                    reason = line.strip().removeprefix(FAILURE) or reason
                    if line.startswith(FAILURE):
                        break
                    if ready in line:
                        found.append(line.partition(ready)[2].strip())
                    if len(found) == count:
                        self._readers.append(asyncio.create_task(_drain(process)))
                        return found
        except TimeoutError:
            reason = f"not ready after {START_SECONDS} s"
        except (OSError, asyncssh.Error) as error:
            reason = one_line(error)
        raise ClusterError(
            f"The {role} on {self.name} did not start: {reason.rstrip('.')}. "
            "BAGWOOD_DASK_LOG=1 shows the hosts' logs."
        )


async def _check_version(name: str, link: asyncssh.SSHClientConnection, python: str) -> None:
    command = f"{_quoted(python)} -c {shlex.quote(_PRINT_VERSION)}"
    asked = await link.run(command, timeout=START_SECONDS, errors="replace")
    # A login script may print lines of its own.
    answers = [line.split() for line in str(asked.stdout).splitlines()]
    answer = next((words for words in reversed(answers) if words[:1] == ["version"]), None)
    if answer is None and (said := _last_line(asked.stderr) or _last_line(asked.stdout)):
        raise ClusterError(
            f"{name} cannot run {python}. It says: {said}. Set `python` in the cluster file to a "
            "Python that works there and has Bagwood."
        )
    check_version(f"{python} on {name}", answer[1] if answer and answer[1:] else None, VERSION)


def _quoted(python: str) -> str:
    home = "~/" if python.startswith("~/") else ""
    return home + shlex.quote(python.removeprefix(home))


def _last_line(output: object) -> str:
    return str(output).strip().rpartition("\n")[2].rstrip(".")


async def _drain(process: Any) -> None:
    """Keep reading a program's log. It would freeze once the pipe is full."""
    with suppress(OSError, asyncssh.Error):
        async for line in process.stdout:
            _log.info(line.rstrip())
