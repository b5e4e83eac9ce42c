"""Fabric's API over the system `ssh`, so that aliases, jump hosts and host keys work as they do for the user."""

import fabric
from paramiko import SSHConfig

from orchestrator.boxes.streaming import StreamingRunner

_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=15",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    "RemoteCommand=none",
    "ForwardAgent=no",
    "ForwardX11=no",
    "GSSAPIDelegateCredentials=no",
    "ClearAllForwardings=yes",
    "PermitLocalCommand=no",
    # The user's own master is used if it is there. We never become one: ending a call must not end their sessions.
    "ControlMaster=no",
)


class OpenSshRunner(StreamingRunner):
    def arguments(self, command: str) -> list[str]:
        settings = self.context.config.openssh
        config = ["-F", settings.config_file] if settings.config_file else []
        return ["ssh", "-T", *config, *(f"-o{option}" for option in _OPTIONS), "--", settings.alias, command]


class OpenSshConnection(fabric.Connection):  # type: ignore[misc]
    def __init__(self, alias: str, config_file: str | None) -> None:
        overrides = {"runners": {"remote": OpenSshRunner}, "openssh": {"alias": alias, "config_file": config_file}}
        # An empty SSHConfig keeps the user's file away from Paramiko, which fails on valid ones.
        super().__init__(alias, config=fabric.Config(overrides=overrides, ssh_config=SSHConfig(), lazy=True))

    def open(self) -> None:
        """Each call makes its own connection."""
