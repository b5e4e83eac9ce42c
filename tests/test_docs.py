"""The manual is true: its examples run, its names exist, and its links lead somewhere."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import get_args
from urllib.parse import unquote

import pytest
import typer
from markdown_it import MarkdownIt
from pydantic import BaseModel
from ruamel.yaml import YAML

from orchestrator.cli.app import app
from orchestrator.config.load import load
from orchestrator.kinds import KINDS
from orchestrator.schema.settings import Profile, Settings, Target
from orchestrator.schema.values import Limits
from orchestrator.source.findings.rulebook import Rulebook

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CONFIGURATION = ROOT / "docs/configuration.md"
MARKDOWN = MarkdownIt().enable("table")
TRAIN = typer.main.get_command(app)
SAMPLE_COMMENT_FROM = "gate main+197+204+215 --against main+197+204 -t strix"


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def tokens(page):
    return MARKDOWN.parse(page.read_text())


def inline(page, kind):
    return [child for token in tokens(page) for child in token.children or () if child.type == kind]


def blocks(*languages, pages=MANUAL):
    fences = [(page, token) for page in pages for token in tokens(page) if token.info in languages]
    return [Block(page, token.map[0] + 1, token.content) for page, token in fences]


def code_of(page):
    spans = [span.content for span in inline(page, "code_inline")]
    return spans + [line for block in blocks("sh", "console", pages=[page]) for line in block.text.splitlines()]


@pytest.mark.parametrize("page", sorted({block.page for block in blocks("console")}), ids=lambda page: page.name)
def test_console_examples_run(lab, page):
    text = "".join(block.text for block in blocks("console", pages=[page]))
    commands = re.findall(r"(?m)^\$ (.*)", text)
    assert commands
    for command in commands:
        program, *args = shlex.split(command, comments=True)
        assert program == "train"
        exits = re.search(r"# exits (\d)", command)
        lab.train(*args, expect=int(exits[1]) if exits else 0)


def test_the_readmes_comment_is_real(lab):
    def steady(text):
        return re.sub(r"\b[0-9a-f]{10}\b|run-\d+|[\d.]+ s(?= \|)", "…", text).strip()

    quoted = steady("\n".join(re.findall(r"(?m)^> ?(.*)", (ROOT / "README.md").read_text())))
    assert quoted.startswith("## ")
    assert steady(lab.train(*SAMPLE_COMMENT_FROM.split()).out)[: len(quoted)] == quoted


def laid_over(base, fragment):
    if not isinstance(base, dict) or not isinstance(fragment, dict):
        return fragment
    return base | {key: laid_over(base.get(key), value) for key, value in fragment.items()}


def completed(fragment):
    """A whole configuration around some top-level keys, or some of a target's or a profile's."""
    target = {"host": "box", "vendor": "amd", "arch": "gfx1151", "build": {"run": "make"}}
    if fragment.keys() <= {*Target.model_fields, "gates"}:
        fragment = {"targets": {"box": fragment}}
    elif fragment.keys() <= Profile.model_fields.keys():
        fragment = {"profiles": {"chat": fragment}}
    whole = {
        "repo": "engine",
        "targets": dict.fromkeys(fragment.get("targets", ["box"]), target),
        "profiles": {"chat": {"model": "model", "serve": "serve"}},
    }
    return laid_over(whole, fragment)


@pytest.mark.parametrize("block", blocks("yaml"), ids=str)
def test_yaml_examples_load(tmp_path, block):
    yaml = YAML()
    fragment, path = yaml.load(block.text), tmp_path / "targets.yaml"
    if "kind" in fragment:
        (tmp_path / "jobs").mkdir()
        (tmp_path / "jobs/example.yaml").write_text(block.text)
        fragment = {"gates": [{"job": "example", "profile": "chat"}]}
    if block.text.startswith("# targets.yaml"):
        path.write_text(block.text)
    else:
        yaml.dump(completed(fragment), path)
    assert load(path).settings.targets


@pytest.mark.parametrize("block", blocks("toml"), ids=str)
def test_toml_examples_load(tmp_path, block):
    (tmp_path / "rules.toml").write_text(block.text)
    assert len(Rulebook([tmp_path / "rules.toml"]).rules) == len(Rulebook().rules) + block.text.count("[[rule]]")


def keys_of(model):
    """As the tables name them: a section that is not a list or a map gives `section.key`."""
    keys = set()
    for name, field in model.model_fields.items():
        is_section = isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
        keys |= {f"{name}.{key}" for key in keys_of(field.annotation)} if is_section else {field.alias or name}
    return keys


def names_in_table(heading, title, column=0):
    """The names in one column of the table under `heading` whose first column has this title."""
    section = CONFIGURATION.read_text().partition(f"# {heading}\n")[2]
    table = section.partition(f"\n| {title} |")[2].partition("\n\n")[0]
    return {name for row in table.splitlines()[2:] for name in re.findall(r"`([\w.]+)", row.split("|")[column + 1])}


def test_the_tables_name_every_key_and_no_other():
    assert names_in_table("Top level", "Key") == Settings.model_fields.keys()
    assert names_in_table("A target", "Key") == keys_of(Target)
    assert names_in_table("A profile", "Key") == keys_of(Profile)
    assert names_in_table("`expect`", "Limit") == keys_of(Limits)
    assert names_in_table("Jobs", "`kind`") == KINDS.keys()
    job_keys = names_in_table("Jobs", "Key") | names_in_table("Jobs", "`kind`", column=1) | {"kind"}
    assert job_keys == set().union(*map(keys_of, KINDS.values()))

    for section in ("cron", "forge"):
        examples = [block.text for block in blocks("yaml") if block.text.startswith(f"{section}:")]
        shown = {key for example in examples for key in YAML().load(example)[section]}
        assert shown == keys_of(Settings.model_fields[section].annotation)


def models_under(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
        inner = [field.annotation for field in annotation.model_fields.values()]
    else:
        inner = get_args(annotation)
    for each in inner:
        yield from models_under(each)


def test_keys_inside_lists_are_documented_too():
    words = set(re.findall(r"\w+", " ".join([*code_of(CONFIGURATION), *(block.text for block in blocks("yaml"))])))
    assert {
        field.alias or name for model in models_under(Settings) for name, field in model.model_fields.items()
    } - words == set()


def options_of(command):
    return {word for param in command.params for word in param.opts if word.startswith("-")}


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


def test_every_command_and_option_is_documented():
    listed = {span.split()[0] for span in code_of(ROOT / "docs/commands.md")}
    assert TRAIN.commands.keys() - listed == set()
    documented = options_in(" ".join(code for page in MANUAL for code in code_of(page)))
    assert set().union(*map(options_of, [TRAIN, *TRAIN.commands.values()])) - documented == set()


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_every_documented_command_and_option_exists(page):
    anywhere = {"--help"}.union(*map(options_of, [TRAIN, *TRAIN.commands.values()]))
    for code in code_of(page):
        called = re.match(r"(?:\$ )?(train )?([a-z]+)([^#|&]*)", code)
        if called and (called[1] or called[2] in TRAIN.commands):
            assert called[2] in TRAIN.commands, code
            assert options_in(called[3]) <= options_of(TRAIN.commands[called[2]]), code
    rows = re.findall(r"(?m)^\| (`-[^|]*)", page.read_text())
    assert options_in(" ".join(rows)) <= anywhere


def anchors_of(page):
    found = tokens(page)
    titles = [found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize(
    "page", [*MANUAL, *sorted(ROOT.glob("examples/*/README.md"))], ids=lambda page: str(page.relative_to(ROOT))
)
def test_relative_links_resolve(page):
    for link in inline(page, "link_open"):
        address = unquote(link.attrs["href"])
        if "://" not in address:
            name, _, anchor = address.partition("#")
            path = page.parent / name if name else page
            assert path.exists(), address
            assert not anchor or anchor in anchors_of(path), address
