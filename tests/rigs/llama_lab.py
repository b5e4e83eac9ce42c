"""A lab whose product is a chat template, served by the real llama-server."""

from tests.rigs import llama
from tests.rigs.lab import commit

UNCHANGED, BROKEN = 301, 302


def serve_a_real_model(lab, floor, **draw):
    """main works. One PR changes a file that the target sees but no answer; another breaks the template."""
    commit(lab.engine, "main", {"chat.jinja": llama.WORKING_TEMPLATE}, "refs/heads/main")
    lab.pull_request(UNCHANGED, {"chat.jinja": "{#- A comment. -#}" + llama.WORKING_TEMPLATE}, message="Add a comment")
    lab.pull_request(BROKEN, {"chat.jinja": llama.BROKEN_TEMPLATE}, message="Shorten messages")
    limits = {"overall_accuracy": {"min": floor, "max_drop": 1.0}, "normalized_single_turn_score": {"max_drop": 2.0}}
    lab.job("bfcl-paired", kind="bfcl", max_tokens=llama.MAX_TOKENS, timeout="8h", expect=limits, **draw)
    target = lab.only("sparky")
    target |= {"build": {"run": "true"}, "gates": [{"job": "bfcl-paired", "profile": "smol"}]}
    serve = llama.server_command("$TRAIN_PORT", "chat.jinja")
    lab.config["profiles"] = {"smol": {"model": llama.MODEL, "serve": serve, "ready": llama.READY}}
