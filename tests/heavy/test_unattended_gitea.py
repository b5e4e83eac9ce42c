"""A night on a real Gitea, with every tick started by a real cron daemon."""

import pytest

from tests.rigs.cron import real_cron
from tests.rigs.gitea import real_gitea
from tests.rigs.lab import commit

pytestmark = pytest.mark.heavy

REPO = "dev/engine"


def test_three_labelled_prs_give_a_gated_stack_of_two(lab, tmp_path):
    lab.only("sparky", "strix", jobs=["agentic-webserver"])
    with real_gitea() as gitea, real_cron(tmp_path / "cron") as cron:
        gitea.create_repo(REPO, lab.engine)
        heads = {}
        for number in (197, 204, 214):
            head = gitea.push(REPO, lab.engine, f"topic-{number}", f"refs/pull/{number}/head")
            heads[gitea.open_pull(REPO, f"topic-{number}", labels=["train"])] = head
        fork, ran = gitea.fork(REPO, "guest"), tmp_path / "the-fork-ran"
        commit(lab.engine, "main", {"build.py": f"#!/bin/sh\ntouch {ran}\n"}, "refs/heads/guest")
        gitea.push(fork, lab.engine, "guest")
        stranger = gitea.open_pull(REPO, "guest", fork=fork, labels=["train"])

        lab.config |= {"repo": gitea.clone_url(REPO), "cron": {"label": "train", "post": True, "schedule": "* * * * *"}}
        lab.env |= cron.env | {"XDG_CONFIG_HOME": str(tmp_path / "config"), "GITEA_TOKEN": gitea.tokens["dev"]}
        line = lab.train("cron", "--dry-run").out
        assert cron.table() == ""
        token = tmp_path / "config/train/tokens" / gitea.url.removeprefix("http://")
        assert f"save a token in ~/.config/train/tokens/{token.name}" in lab.train("cron", "--install").err
        token.parent.mkdir(parents=True)
        token.write_text(gitea.tokens["dev"] + "\n")
        assert "save a token" not in lab.train("cron", "--install").err
        assert cron.table() == line
        log = lab.folder / ".train/cron.log"

        def comments():
            return {number: gitea.comments(REPO, number) for number in (*heads, stranger)}

        cron.wait_for_tick()
        first = comments()
        assert [len(thread) for thread in first.values()] == [1, 1, 1, 0], log.read_text()
        assert all("PASS: `main+1+2`" in first[number][0]["body"] for number in (1, 2))
        assert "__syncwarp" in first[3][0]["body"]
        states = [{s["context"]: s["status"] for s in gitea.statuses(REPO, head)} for head in heads.values()]
        passed = {"train/sparky": "success", "train/strix": "success"}
        assert states == [passed, passed, {"train/sparky": "error", "train/strix": "failure"}]

        before = gitea.writes(), log.read_text(), (lab.folder / "ledger").read_text()
        cron.wait_for_tick()
        assert (gitea.writes(), log.read_text(), (lab.folder / "ledger").read_text()) == before

        pushed = commit(lab.engine, heads[2], {"kernels/strix-hip/common/extra.cu": "int extra;\n"}, "refs/heads/more")
        gitea.push(REPO, lab.engine, "topic-204", pushed)
        cron.wait_for_tick()
        (edited,) = comments()[2]
        assert (edited["id"], pushed[:10] in edited["body"]) == (first[2][0]["id"], True)
        assert not ran.exists()
        assert not any(gitea.tokens["dev"].encode() in p.read_bytes() for p in lab.folder.rglob("*") if p.is_file())

        lab.train("cron", "--uninstall")
        assert cron.table() == ""
