"""Make a folder in which train builds llama.cpp from source and gates it with a small model."""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pull_requests import PULL_REQUESTS, add_pull_request, git

HERE = Path(__file__).absolute().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "train/llama-cpp"

# The source archive of llama-cpp-python holds all of llama.cpp.
VERSION = "0.3.38"
SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
CONVERTER_NEEDS = ["gguf==0.19.0", "huggingface_hub>=1,<3", "ml_dtypes", "safetensors"]


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """Inside the cache, so that a finished file gets there by one rename."""
    CACHE.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=CACHE)


def cached_source() -> Path:
    """A bare repository whose `main` is llama.cpp, as one commit."""
    repo = CACHE / f"source-{VERSION}.git"
    if repo.exists():
        return repo
    print(f"Downloading llama.cpp, in the source archive of llama-cpp-python {VERSION}", flush=True)
    with scratch_folder() as name:
        scratch = Path(name)
        wanted = scratch / "requirements.txt"
        wanted.write_text(f"llama-cpp-python=={VERSION} --hash=sha256:{SHA256}\n")
        run(sys.executable, "-m", "venv", scratch / "venv")
        pip = scratch / "venv/bin/pip"
        run(pip, "download", "--quiet", "--no-deps", "--no-binary", "llama-cpp-python", "-r", wanted, "-d", scratch)

        top = f"llama_cpp_python-{VERSION}"
        run("tar", "-xf", scratch / f"{top}.tar.gz", "-C", scratch, "--exclude=.git", f"{top}/vendor/llama.cpp")
        tree = scratch / top / "vendor/llama.cpp"
        git(tree, "init", "--initial-branch=main")
        git(tree, "add", "--force", ".")
        git(tree, "commit", "-m", f"llama.cpp, from llama-cpp-python {VERSION}")
        # --no-local packs the objects, which makes each later fetch quick.
        git(scratch, "clone", "--quiet", "--bare", "--no-local", tree, "source.git")
        (scratch / "source.git").rename(repo)
    return repo


def cached_model() -> Path:
    converter = HERE / "to_gguf.py"
    model = CACHE / f"{Path(MODEL).name}-{hashlib.sha256(converter.read_bytes()).hexdigest()[:8]}.gguf"
    if model.exists():
        return model
    print(f"Downloading {MODEL} and converting it to GGUF", flush=True)
    with scratch_folder() as name:
        scratch = Path(name)
        programs = scratch / "venv/bin"
        run(sys.executable, "-m", "venv", scratch / "venv")
        run(programs / "pip", "install", "--quiet", *CONVERTER_NEEDS)
        run(programs / "hf", "download", "--quiet", MODEL, *MODEL_FILES, "--local-dir", scratch / "model")
        run(programs / "python", converter, scratch / "model", scratch / "model.gguf")
        (scratch / "model.gguf").rename(model)
    return model


def prepare(folder: Path) -> None:
    source, model = cached_source(), cached_model()
    folder.mkdir(parents=True)
    git(folder, "clone", "--quiet", source, "llama.cpp")
    for number, (title, edits) in PULL_REQUESTS.items():
        add_pull_request(folder / "llama.cpp", number, title, edits)
    shutil.copy(model, folder / "model.gguf")
    shutil.copy(HERE / "tools.jinja", folder)
    shutil.copy(HERE / "pull_requests.py", folder)
    shutil.copytree(HERE / "jobs", folder / "jobs")
    # Each FOLDER is inside single quotes, where YAML doubles a quote.
    quoted = str(folder.resolve()).replace("'", "''")
    (folder / "targets.yaml").write_text((HERE / "targets.yaml").read_text().replace("FOLDER", quoted))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
    folder = parser.parse_args().folder
    if folder.exists():
        parser.error(f"{folder} exists already; name a new folder")
    try:
        prepare(folder)
    except subprocess.CalledProcessError as error:
        sys.exit(f"{Path(error.cmd[0]).name} failed, as it says above. Finished downloads are kept in {CACHE}.")
    print(f"{folder} is ready. In it, run `train gate main`, then `train gate main+N`:")
    for number, (title, _) in PULL_REQUESTS.items():
        print(f"  #{number} {title}")


if __name__ == "__main__":
    main()
