"""Turn a lab's target into a pool of real sshd servers, each with a home of its own."""

import sys

from tests.rigs.sshd import Sshd, write_ssh_config


def pool_of(lab, target, *hosts):
    servers = {host: lab.enter_context(Sshd(lab.folder / f"sshd-{host}")) for host in hosts}
    write_ssh_config(lab.folder / "ssh_config", servers)
    lab.config["ssh_config"] = "ssh_config"
    target |= {"host": list(hosts), "workdir": "~/train", "lock": "~/lock", "python": sys.executable}
    return servers
