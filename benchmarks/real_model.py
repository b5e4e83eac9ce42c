"""The whole ST-995 draw on a real llama-server: a full gate, an unchanged stack with --fast, and a broken template.

Run from the repository's root, after .ci/install-tools: python -m benchmarks.real_model
"""

import tempfile
from pathlib import Path

from tests.rigs.lab import Lab, Ran
from tests.rigs.llama_lab import BROKEN, UNCHANGED, serve_a_real_model


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder) / "lab") as lab:
        serve_a_real_model(lab, floor=12)
        for arguments in (["main"], [f"main+{UNCHANGED}", "--fast"], [f"main+{BROKEN}"]):
            process = lab.spawn("gate", *arguments, "--json")
            out, err = process.communicate()
            ran = Ran(process.returncode, out, err)
            gate = ran.gate("sparky", "bfcl-paired")
            print(f"train gate {' '.join(arguments)}: {ran.json['verdict']}: {ran.json['reason']}")
            print(f"  {gate['n']} samples in {gate['seconds']:.0f} s; {gate['score'] or 'stopped early'}", flush=True)


if __name__ == "__main__":
    main()
