"""The `train` command. Each command imports what it needs when it runs, so that the others start quickly."""

import gc
import sys

from orchestrator.errors import Detached, TrainError


def main() -> None:
    # Most of a short command is imports, which make many objects and no garbage.
    gc.set_threshold(500_000)
    from orchestrator.cli.app import app

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="train")
    except Detached as detached:
        print(f"\n{detached}", file=sys.stderr)
        sys.exit(detached.exit_code)
    except TrainError as error:
        print(f"train: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        print(f"train: {error}. Check that path and its disk; running boxes keep their results.", file=sys.stderr)
        sys.exit(TrainError.exit_code)
    except Exception:
        import logging

        logging.getLogger(__name__).debug("crashed", exc_info=True)
        # Python's own exit code, 1, would read as "the code is at fault".
        sys.excepthook(*sys.exc_info())
        sys.exit(TrainError.exit_code)
    finally:
        # Spares the interpreter from collecting every imported object on its way out.
        gc.freeze()
