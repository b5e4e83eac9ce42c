"""targets.yaml and jobs, as people write and mistype them."""

import codecs

import pytest

from orchestrator.config.load import load
from orchestrator.errors import UsageError

CLEAN = """\
repo: engine
targets:
  strix:
    host: strix
    vendor: amd
    arch: gfx1151
    env: {FUSE: NO, UTIL: 0.80, MODE: 010, SKIP: null, NOTE: é}
    build:
      run: |
        make
        make check
    gates:
      - job: bfcl-st995
        profile: s19
        expect: {overall_accuracy: {min: 83.4}}
profiles:
  s19: {model: m, serve: ./serve}
"""


@pytest.fixture
def loaded(tmp_path):
    def read(content, job=None):
        (tmp_path / "targets.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        if job:
            (tmp_path / "jobs").mkdir()
            (tmp_path / "jobs/bfcl-st995.yaml").write_text(job)
        return load(tmp_path / "targets.yaml")

    return read


def test_values_stay_as_typed_and_limits_merge(loaded, tmp_path):
    config = loaded(CLEAN)
    strix = config.settings.targets["strix"]
    assert strix.env.items() >= {"FUSE": "NO", "UTIL": "0.80", "MODE": "010", "SKIP": None, "NOTE": "é"}.items()
    assert strix.env["ATLAS_SKIP_BUILD"] is None
    assert config.expect(strix.checks[0])["overall_accuracy"] == {"min": 83.4, "max_drop": 1.0}
    assert config.settings.repo == str(tmp_path / "engine")


def test_null_removes_a_jobs_limit(loaded):
    config = loaded(CLEAN.replace("min: 83.4", "max_drop: null, max_rise: 5 %"))
    assert config.expect(config.settings.targets["strix"].checks[0])["overall_accuracy"] == {"max_rise": "5%"}


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("gfx1151", "GFX1151").replace("amd", "AMD"),
        "---\n\n" + CLEAN + "\n\n   \n",
        CLEAN.replace("host: strix", "host: [strix]"),
        CLEAN.replace("    vendor: amd\n", "    <<: {vendor: amd, host: overridden}\n"),
    ],
    ids=["bom", "utf-16", "crlf", "case", "blank lines", "list", "merge key"],
)
def test_a_file_as_people_save_it(loaded, saved):
    assert loaded(saved).settings == loaded(CLEAN).settings


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("vendor:", "vender:", ":5: targets.strix.vender: Unknown key. Did you mean `vendor`?"),
        (
            "min:",
            "minimum:",
            ":15: targets.strix.gates.0.expect.overall_accuracy.minimum: Unknown key. Did you mean `min`?",
        ),
        ("overall_accuracy", "overal_accuracy", "no such metric. Did you mean `overall_accuracy`?"),
        ("SKIP: null", "PATH: '/opt/bin:$PATH'", "Write `export PATH=...` in `setup`."),
        ("    build:\n", "    sources: [kernels/**]\n    build:\n", "is a pattern. Name the folder itself."),
        ("make check", "make\N{NO-BREAK SPACE}check", ":11: a no-break space"),
        ("repo: engine", "repo: engine\nignore: [*.md]", "Quote text that starts with `*`."),
        ("      - job: bfcl-st995\n", "      - numerics\n      - job: bfcl-st995\n", "such as `job: ...`"),
        ("repo:", "Repo:", ":1: Repo: Unknown key. Did you mean `repo`?"),
        ("    arch: gfx1151\n", "", ":3: targets.strix: `arch` is missing. Add it."),
        ("amd", "intel", ":5: targets.strix.vendor: Must be 'nvidia' or 'amd', not `intel`."),
        ("gfx1151", "sm_121", ":3: targets.strix: sm_121 is not an architecture of amd."),
        (
            "83.4",
            "'83,4'",
            ":15: targets.strix.gates.0.expect.overall_accuracy.min: Must be a valid number, not `83,4`.",
        ),
        ("83.4", ".nan", ":15:"),
        (
            "bfcl-st995",
            "bfcl-995",
            "is a file jobs/NAME.yaml. Did you mean `bfcl-st995`?",
        ),
        ("profile: s19", "profile: s18", ":14: targets.strix.gates.0.profile: No such profile. Did you mean `s19`?"),
        ("        profile: s19\n", "", ":13: targets.strix.gates.0: bfcl-st995 needs a server."),
        ("    vendor", "\tvendor", ":5: not valid YAML"),
        ("    vendor", "\tvendor", "use spaces"),
        ("    vendor: amd\n", "    vendor: amd\n    host: other\n", ":6: duplicate key `host`, first on line 4."),
        ("host: strix", "host: -oProxyCommand=x", ":4: targets.strix.host: `-oProxyCommand=x` will not do."),
        ("FUSE:", "FU SE:", ":7: targets.strix.env.FU SE: `FU SE` will not do."),
        (
            "SKIP: null",
            "ATLAS_SKIP_BUILD: 1",
            ":7: targets.strix.env.ATLAS_SKIP_BUILD: This builds Atlas with no kernels.",
        ),
        ("SKIP: null", "MY_TOKEN: abcdefghijklmnop", "MY_TOKEN would be stored with the evidence."),
        ("repo: engine", "repo: https://me:hunter2@forge.invalid/e.git", ":1: repo: This holds a token or password."),
        (
            "    build:\n",
            "    sources: [../x]\n    build:\n",
            ":8: targets.strix.sources.0: `../x` is not inside the repository.",
        ),
        (
            "    build:\n",
            "    build:\n      timeout: 90\n",
            ":9: targets.strix.build.timeout: `90` is not a number with a unit.",
        ),
    ],
)
def test_a_mistake_gives_file_line_and_fix(loaded, old, new, said):
    with pytest.raises(UsageError) as refused:
        loaded(CLEAN.replace(old, new))
    assert "targets.yaml:" in str(refused.value)
    assert said in str(refused.value)
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("job", "said"),
    [
        ("kind: atlass\n", "bfcl-st995.yaml:1: kind: A job needs a known `kind`. Did you mean `atlas`?"),
        ("kind: atlas\nbenchmark: b\nparms: {}\n", "bfcl-st995.yaml:3: parms: Unknown key. Did you mean `params`?"),
        ("kind: command\nrun: x\nfiles: [gone.sh]\n", "bfcl-st995.yaml:3: files.0: There is no file"),
    ],
)
def test_a_mistake_in_a_job_beside_the_configuration(loaded, job, said):
    with pytest.raises(UsageError) as refused:
        loaded(CLEAN, job)
    assert said in str(refused.value)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "Expected `key: value` lines"),
        (CLEAN.encode("latin-1"), "Save it as UTF-8"),
        (CLEAN + "#" * 1_000_000, "limit of 1 MB"),
        ("a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12)), "Use fewer aliases"),
        (
            "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [{f'*a{n - 1},' * 9}]}}\n" for n in range(1, 12)),
            "Use fewer aliases",
        ),
        ("a: &a [*a]\n", "Nested deeper"),
        ("a: " + "[" * 50_000, "Nested deeper"),
    ],
    ids=["empty", "latin-1", "large", "alias bomb", "merge bomb", "loop", "deep"],
)
def test_limits_and_unreadable_files(loaded, content, said):
    with pytest.raises(UsageError, match=said):
        loaded(content)


def test_the_command_exits_2_with_no_traceback(lab):
    lab.config["targets"]["strix"]["vender"] = "amd"
    assert "Did you mean `vendor`?" in lab.train("gate", "main", expect=2).err
    del lab.config["targets"]["strix"]["vender"]
    assert "no PR #999" in lab.train("gate", "main+999", expect=2).err
    assert "Did you mean `strix`?" in lab.train("gate", "main", "-t", "strx", expect=2).err
    assert not (lab.folder / "boxes").exists()
