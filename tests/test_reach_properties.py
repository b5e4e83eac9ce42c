"""Random trees, judged by the C preprocessor and the file system on a real checkout."""

import os
import subprocess
import tempfile
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from orchestrator.source.reach import Scope
from orchestrator.source.reach.includes import scan
from tests.trees import Link, bare_repo, survey_of, write_tree

SCOPES = [Scope("amd", "amd", "gfx1151", ("amd",)), Scope("nv", "nvidia", "sm_121", ("nv",))]
FOLDERS = ["amd", "nv", "nv/sub", "lib", "docs"]
HEADERS = ["a.cuh", "b.h", "c"]  # Each includes only later ones, whatever folder they are in.
PREFIXES = ["", "", "", "sub/", "../", "../nv/", "../nv/sub/", "alias/", "alias/../", "../docs/"]


@st.composite
def trees(draw):
    files = {f"{folder}/keep": "" for folder in FOLDERS}
    for rank, name in enumerate(["k.cu", "host.cpp", *HEADERS]):
        later = HEADERS[max(0, rank - 1) :]
        includes = st.builds(
            lambda form, prefix, header: form % (prefix + header),
            st.sampled_from(['#include "%s"\n', '#include "%s"\n', "#include <%s>\n"]),
            st.sampled_from(PREFIXES),
            st.sampled_from(later or ["absent.h"]),
        )
        for folder in sorted(draw(st.sets(st.sampled_from(FOLDERS), min_size=2)) | ({"amd"} if rank == 0 else set())):
            if draw(st.integers(0, 2)):
                files[f"{folder}/{name}"] = f"// {folder}/{name}\n" + "".join(draw(st.lists(includes, max_size=3)))
            else:
                files[f"{folder}/{name}"] = Link(os.path.relpath(f"{draw(st.sampled_from(FOLDERS))}/{name}", folder))
    for folder in sorted(draw(st.sets(st.sampled_from(FOLDERS), max_size=2))):
        files[f"{folder}/alias"] = Link(os.path.relpath(draw(st.sampled_from(FOLDERS)), folder))
    return files


def check_out(files, root):
    for path, value in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(value, Link):
            (root / path).symlink_to(value.target)
        else:
            (root / path).write_text(value)


def read_by_compiler(root, source, include_path):
    """The real files that compiling reads, and the links by which it opens them."""
    if not os.path.isfile(root / source):
        return set()
    flags = [f"-I{folder}" for folder in include_path]
    command = ["cc", "-x", "c", "-nostdinc", "-M", "-MG", *flags, source]
    listed = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.replace("\\\n", " ").split()[1:]
    opened = [root / name for name in listed if os.path.isfile(root / name)]
    spellings = [found for path in opened for found in (path.resolve(), path.parent.resolve() / path.name)]
    return {str(path.relative_to(root)) for path in spellings}


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(trees(), st.permutations(FOLDERS))
def test_any_change_that_a_compiler_could_notice_changes_the_digests(files, include_path):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve() / "checkout"
        check_out(files, root)
        repo = bare_repo(Path(folder))
        survey = survey_of(repo, SCOPES, ["docs/**"])
        before = survey.view(write_tree(repo, files), "amd")
        by_kernel = read_by_compiler(root, "amd/k.cu", include_path)
        by_host = set().union(*(read_by_compiler(root, f"{top}/host.cpp", include_path) for top in ("amd", "lib")))

        for path in sorted(by_kernel | by_host):
            old = files[path]
            new = Link("./" + old.target) if isinstance(old, Link) else old + "// edited\n"
            after = survey.view(write_tree(repo, files | {path: new}), "amd")
            assert before.sees(path)
            assert after.digest != before.digest
            if path in by_kernel:
                assert after.kernel_units["amd/k.cu"] != before.kernel_units["amd/k.cu"]
            if path in by_host:
                assert after.digest_without_kernels != before.digest_without_kernels


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(trees(), trees(), st.data())
def test_the_two_keys_together_notice_all_that_the_digest_does(files, other, data):
    path = data.draw(st.sampled_from(sorted({*files, *other})))
    with tempfile.TemporaryDirectory() as folder:
        repo = bare_repo(Path(folder))
        survey = survey_of(repo, SCOPES, ["docs/**"])
        before, after = (
            survey.view(write_tree(repo, tree), "amd") for tree in (files, files | {path: other.get(path)})
        )
        if before.digest != after.digest:
            assert before.sees(path) or after.sees(path)
            assert (before.digest_without_kernels, before.kernel_units) != (
                after.digest_without_kernels,
                after.kernel_units,
            )


@settings(derandomize=True, database=None)
@given(st.binary(max_size=200))
@example(b'include!( /* r#" \\')
def test_no_bytes_hide_an_include_on_an_earlier_line(noise):
    assert '"a.h' in scan(b'#include "a.h"\n' + noise)
