"""If `ssh box` works, train works; and nothing of the user's goes along."""

import os
import socket
import subprocess
import sys
import threading

import paramiko
import pytest

from orchestrator.boxes import box as box_module
from orchestrator.boxes.box import Box, BoxError
from tests.rigs.boxes import gated, plain_targets, starts
from tests.rigs.lab import wait_for
from tests.rigs.relay import Relay
from tests.rigs.sshd import Sshd, write_ssh_config

TOKEN = "ghp_" + "a1B2" * 9
BOX_SECRET = "kept-in-a-file-on-the-box"


@pytest.fixture
def server(tmp_path):
    with Sshd(tmp_path / "sshd") as started:
        write_ssh_config(tmp_path / "config", {"box": started})
        yield started


def look(folder, python=sys.executable):
    return Box("box", str(folder / "work"), python, str(folder / "config")).lock_holder("lock")


def refusal(folder, **options):
    with pytest.raises(BoxError) as raised:
        look(folder, **options)
    return raised.value


def test_an_awkward_login_works_and_no_secret_travels(lab):
    job = 'env; cat "$LAB/tokens"; echo "$MY_API_KEY" | tee "$TRAIN_OUT/said"; [ -z "$SSH_AUTH_SOCK$GH_TOKEN$OTHER" ]'
    lab.job("cases", kind="parity", run="echo one 1", cases={"one": "1"})
    plain_targets(lab, far={"run": job, "setup": "echo setting up; . ~/secrets"}, near={"run": job})
    lab.config["targets"]["far"]["gates"].append({"job": "cases"})
    near = lab.config["targets"].pop("near")
    [server] = lab.over_ssh().values()
    server.stop()
    server._config = lambda before=server._config: before() + "AcceptEnv GH_TOKEN OTHER\n"
    server.start()
    lab.config["targets"] |= {"near": near}
    lab.config["targets"]["far"]["workdir"] = "~/it's my $tüff/模型"
    (server.home / ".bashrc").write_text("echo Welcome; printf 'no line end \\377'; echo a warning >&2\n")
    (server.home / "secrets").write_text(f"export MY_API_KEY={BOX_SECRET}\n")
    (lab.folder / "tokens").write_text(f"hf_{'x' * 34} https://user:hunter2@example.invalid\n")
    included = (lab.folder / "ssh_config").rename(lab.folder / "included")
    everything = "ForwardAgent yes\nSendEnv *\nRequestTTY force\nRemoteCommand tmux attach"
    (lab.folder / "ssh_config").write_text(f"Include {included}\nMatch final all\n{everything}\n")
    included.write_text(included.read_text().replace("  IdentityAgent none\n", ""))
    agent = lab.enter_context(subprocess.Popen(["ssh-agent", "-D", "-a", "agent"], cwd=lab.folder, stdout=-1))
    lab.callback(agent.kill)
    lab.env = {"GH_TOKEN": TOKEN, "OTHER": TOKEN, "SSH_AUTH_SOCK": "agent"}
    wait_for((lab.folder / "agent").exists)

    ran = lab.finish(lab.spawn("gate", "main", preexec_fn=lambda: os.close(0)), 0)

    assert (server.home / "it's my $tüff/模型/runs").is_dir()
    home = b"".join(path.read_bytes() for path in (lab.folder / ".train").rglob("*") if path.is_file())
    assert b"MY_API_KEY=[redacted]" in home
    for secret in (TOKEN, BOX_SECRET, "hunter2", "hf_xxx"):
        assert secret.encode() not in home
        assert secret not in ran.out + ran.err
    assert not any(TOKEN.encode() in path.read_bytes() for path in server.home.rglob("*") if path.is_file())


def test_a_box_that_is_down_holds_up_no_other_and_resume_tries_it_again(lab):
    plain_targets(lab, up={"run": 'echo $$ >>"$LAB/up"'}, down={"run": "true"})
    servers = lab.over_ssh()
    servers["down"].stop()
    ran = lab.gate("main", expect=3)
    assert [target["status"] for target in ran.json["targets"]] == ["pass", "incomplete"]
    assert "Connection refused" in ran.json["reason"]
    servers["down"].start()
    lab.train("resume")
    assert len(starts(lab, "up")) == 1


def test_a_run_carries_on_through_a_cut_link(lab):
    plain_targets(lab, box={"run": gated("job")})
    [server] = lab.over_ssh().values()
    controller = lab.spawn("gate", "main")
    wait_for(lambda: starts(lab, "job"))
    assert any("running" in line for line in controller.stderr)
    server.stop()
    assert any("no contact" in line for line in controller.stderr)
    (lab.folder / "job.go").touch()
    server.start()
    lab.finish(controller, 0)
    assert len(starts(lab, "job")) == 1


def test_a_changed_host_key_is_refused_and_nothing_runs(server, tmp_path):
    server.swap_host_key()
    error = refusal(tmp_path)
    assert "host key is unknown or has changed" in str(error)
    assert (error.permanent, error.maybe_ran, (tmp_path / "work").exists()) == (True, False, False)


def test_a_key_that_only_an_agent_holds_is_explained(server, tmp_path):
    server.identity.unlink()
    assert "cron has no ssh agent" in str(refusal(tmp_path))


def test_a_box_without_python_is_explained(server, tmp_path):
    assert "name it with `python`" in str(refusal(tmp_path, python="no-such-python"))


def test_silence_tells_a_request_that_may_have_arrived_from_one_that_cannot_have(server, tmp_path, monkeypatch):
    monkeypatch.setattr(box_module, "_SILENCE", 0.1)
    with Relay(server.port) as relay:
        write_ssh_config(tmp_path / "config", {"box": server}, {"box": relay.port})
        relay.freeze()
        assert not refusal(tmp_path).maybe_ran
    monkeypatch.undo()
    write_ssh_config(tmp_path / "config", {"box": server})
    (server.home / ".bashrc").write_text("head -c1 >/dev/null; kill -9 $PPID; exit\n")
    assert refusal(tmp_path).maybe_ran


class Keyless(paramiko.ServerInterface):
    """A mock of a server that logs people in with no key, as Tailscale's does."""

    def __init__(self, admits):
        self.admits, self.over = admits, threading.Event()

    def check_auth_none(self, username):
        if not self.admits:
            self.over.wait()
        return paramiko.AUTH_SUCCESSFUL

    def get_banner(self):
        return "To authenticate, visit the admin page\n", "en"

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        threading.Thread(target=self._answer, args=[channel], daemon=True).start()
        return True

    def _answer(self, channel):
        channel.makefile().read()
        channel.sendall('@train {"kind": "box", "holder": null}\n')
        channel.send_exit_status(0)
        channel.close()


@pytest.mark.parametrize("admits", [True, False])
def test_keyless_login_works_and_one_that_waits_shows_its_banner(tmp_path, monkeypatch, admits):
    key, mock = paramiko.ECDSAKey.generate(), Keyless(admits)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {key.get_name()} {key.get_base64()}\n")
        (tmp_path / "config").write_text(f"HostName 127.0.0.1\nPort {port}\nUserKnownHostsFile {tmp_path}/known\n")

        def serve():
            with paramiko.Transport(listener.accept()[0]) as transport:
                transport.add_server_key(key)
                transport.start_server(server=mock)
                mock.over.wait()

        threading.Thread(target=serve, daemon=True).start()
        try:
            if admits:
                assert look(tmp_path) is None
            else:
                monkeypatch.setattr(box_module, "_SILENCE", 4)
                assert "visit the admin page" in str(refusal(tmp_path))
        finally:
            mock.over.set()
