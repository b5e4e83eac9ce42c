"""`python -m orchestrator.runner.bfcl`: leaves answers.jsonl and, unless a request failed, result.json."""

import argparse
import json
import sys
from pathlib import Path

from orchestrator.contract.bfcl.archive import unpack
from orchestrator.contract.files import write_json
from orchestrator.runner.serving.chat import ChatError
from orchestrator.runner.workloads.bfcl_client import Endpoint, measure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m orchestrator.runner.bfcl")
    parser.add_argument("--bundle", type=Path, required=True)
    parser.add_argument("--url", required=True, help="the server, without /v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--max-tokens", type=int, required=True)
    parser.add_argument("--request-timeout", type=float, required=True, metavar="SECONDS")
    parser.add_argument("--reference", type=Path, help="an earlier result's samples: stop at a certain regression")
    parser.add_argument("--fast", action="store_true", help="also stop once enough answers equal the reference's")
    options = parser.parse_args()

    options.out.mkdir(parents=True, exist_ok=True)
    result_file = options.out / "result.json"
    result_file.unlink(missing_ok=True)
    bundle = unpack(options.bundle.read_bytes())
    reference = json.loads(options.reference.read_bytes()) if options.reference else {}
    server = Endpoint(options.url, options.model, options.max_tokens, options.request_timeout)
    with (options.out / "answers.jsonl").open("w", encoding="utf-8") as journal:
        try:
            result = measure(bundle, server, journal, reference, options.fast)
        except ChatError as error:
            sys.exit(str(error))
    write_json(result_file, result)


if __name__ == "__main__":
    main()
