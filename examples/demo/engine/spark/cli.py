"""The command line of the stand-in."""

import argparse

from spark.built import VERSION


def parser() -> argparse.ArgumentParser:
    spark = argparse.ArgumentParser(prog="spark", description="A stand-in inference server: no GPU and no model.")
    spark.add_argument("--version", action="version", version=f"spark {VERSION}")
    commands = spark.add_subparsers(dest="command", required=True)

    serve = commands.add_parser("serve")
    serve.add_argument("model")
    serve.add_argument("--bind", "--host", default="127.0.0.1")
    serve.add_argument("--port", type=int, default=8888)
    serve.add_argument("--request-timeout", type=float, default=300)
    serve.add_argument("--dflash", action="store_true", help="only logged")
    serve.add_argument("--enable-prefix-caching", action="store_true", help="accepted, with no effect")

    run = commands.add_parser("benchmark").add_subparsers(dest="action", required=True).add_parser("run")
    run.add_argument("id", choices=["bfcl-subset", "agentic-webserver", "ttft-cold-gate", "ttft-warm-gate"])
    run.add_argument("--url", default="http://127.0.0.1:8888")
    run.add_argument("--model", required=True)
    run.add_argument("--param", action="append", default=[], metavar="K=V")
    run.add_argument("--format", choices=["text", "json"], default="text")
    run.add_argument("--poll-ms", type=int, help="accepted, with no effect")
    for flag in ("--quiet", "--no-save", "--yes", "--no-fail-on-verdict", "--skip-coherence-probe"):
        run.add_argument(flag, action="store_true")
    return spark


def main() -> int:
    args = parser().parse_args()
    if args.command == "serve":
        from spark.serve import serve

        return serve(args)
    from spark.benchmark import run_benchmark

    return run_benchmark(args)
