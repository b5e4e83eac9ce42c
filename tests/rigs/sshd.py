"""A real OpenSSH server on loopback, for the current user's logins."""

import getpass
import os
import signal
import socket
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

import pytest

SSHD = Path("/usr/sbin/sshd")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _new_key(path: Path) -> None:
    path.unlink(missing_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", path], check=True)


class Sshd:
    """`with Sshd(folder) as server`. Sessions get `server.home` as HOME, plus `env`.

    They start in the account's real home folder all the same: sshd takes that from the password file.
    """

    def __init__(self, folder: Path, env: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        self.home = folder / "home"
        self.log = folder / "sshd.log"
        self.identity = folder / "id"
        self.port = 0
        self._env = {"HOME": str(self.home), **(env or {})}
        self._process: subprocess.Popen[bytes] | None = None
        self.home.mkdir(parents=True)
        _new_key(self.identity)
        _new_key(folder / "host")

    def __enter__(self) -> Self:
        # Another test can take a free port before sshd binds it.
        for _ in range(5):
            self.port = free_port()
            if self._listen():
                return self
        pytest.fail(f"sshd did not start:\n{self.log.read_text()}")

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def host_key(self) -> str:
        return (self.folder / "host.pub").read_text().strip()

    def start(self) -> None:
        """Listen again, on the same port."""
        if not self._listen():
            pytest.fail(f"sshd did not start again:\n{self.log.read_text()}")

    def stop(self) -> None:
        """Refuse new connections and cut the open ones. Detached commands live on."""
        if self._process is None:
            return
        connections = _server_processes_under(self._process.pid)
        self._process.terminate()
        self._process.wait()
        self._process = None
        for pid in connections:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def swap_host_key(self) -> None:
        """Come back with a key that no known_hosts file written so far holds."""
        self.stop()
        _new_key(self.folder / "host")
        self.start()

    def _listen(self) -> bool:
        if not SSHD.exists():
            pytest.fail(f"{SSHD} is missing. Run scripts/test, which installs openssh-server.", pytrace=False)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        config = self.folder / "sshd_config"
        config.write_text(self._config())
        with self.log.open("wb") as log:
            self._process = subprocess.Popen([SSHD, "-D", "-e", "-f", config], stdin=subprocess.DEVNULL, stderr=log)
        while self._process.poll() is None:
            if "Server listening on" in self.log.read_text():
                return True
            time.sleep(0.005)
        self._process = None
        return False

    def _config(self) -> str:
        variables = " ".join(f'"{name}={value}"' for name, value in self._env.items())
        return f"""\
ListenAddress 127.0.0.1:{self.port}
HostKey "{self.folder}/host"
AuthorizedKeysFile "{self.identity}.pub"
SetEnv {variables}
PidFile none
UsePAM no
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
MaxStartups 100
MaxSessions 100
Subsystem sftp internal-sftp
"""


def _server_processes_under(pid: int) -> list[int]:
    """The descendants that serve a connection, as opposed to the commands that they run."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            head, _, tail = stat.read_text().rpartition(")")
        except OSError:
            continue
        if tail.split()[1] == str(pid) and "(sshd" in head:
            child = int(stat.parent.name)
            found += [child, *_server_processes_under(child)]
    return found


def write_ssh_config(path: Path, servers: Mapping[str, Sshd], ports: Mapping[str, int] | None = None) -> Path:
    """An ssh_config with an alias per server and strict host keys. `ports` sends an alias through a relay."""
    known_hosts = path.with_name(f"{path.name}.known_hosts")
    port_of = {alias: server.port for alias, server in servers.items()} | dict(ports or {})
    known_hosts.write_text("".join(f"[127.0.0.1]:{port_of[alias]} {s.host_key}\n" for alias, s in servers.items()))
    path.write_text(
        "".join(
            f"""\
Host {alias}
  HostName 127.0.0.1
  Port {port_of[alias]}
  User {getpass.getuser()}
  IdentityFile "{server.identity}"
  IdentitiesOnly yes
  IdentityAgent none
  StrictHostKeyChecking yes
  UserKnownHostsFile "{known_hosts}"
  GlobalKnownHostsFile /dev/null
  KexAlgorithms curve25519-sha256
"""
            for alias, server in servers.items()
        )
    )
    return path
