"""The screen's pure rules: marks, harm, memory's growth and the choice of BFCL's samples."""

import json
import random

import pytest

from orchestrator.contract.formats.replies import Reply, ToolCall
from orchestrator.contract.screening import screen
from orchestrator.kinds.screen.cover import cover, shapes_of
from orchestrator.kinds.screen.job import ScreenJob
from orchestrator.report.markdown import visible
from orchestrator.runner.workloads.screen import memory
from orchestrator.runner.workloads.screen.asking import real_logprobs
from orchestrator.runner.workloads.screen.marking import Probe, mark

ASKED = [{"role": "user", "content": "Say it."}]
FREE = Probe("p", "f", ASKED, [{"function": {"name": "f"}}])
TURN = Probe("p", "f", ASKED, FREE.tools, ("Martha", "Chicago"))
RECALL = Probe("p", "f", ASKED, needles=("Ingrid", "cinnamon", "Sydney"))


def kind_of(marked):
    return marked.state if marked.state != "flawed" else "plain" if marked.plain else "weak"


@pytest.mark.parametrize(
    ("probe", "text", "arguments", "cut", "kind"),
    [
        (FREE, "It is 21 °C in Zürich, or 東京です.", None, False, "sound"),
        (FREE, " \n", None, False, "plain"),
        (FREE, "", None, True, "unclear"),
        (FREE, "The" + " the" * 40, None, True, "plain"),
        (FREE, "word слово λέξη كلمة 字", None, False, "plain"),
        (FREE, "Well. " + "I will go to the store and buy some milk. " * 2, None, False, "unclear"),
        (FREE, "Well. " + "I will go to the store and buy some milk. " * 5 + "I wi", None, True, "weak"),
        (FREE, "Done.<|im_end|>", None, False, "weak"),
        (FREE, "", '{"a": 1', False, "plain"),
        (FREE, "", '{"a": 1', True, "unclear"),
        (FREE, "", '{"a": 1' + "0" * 200, True, "weak"),
        (FREE, "", "", False, "sound"),
        (TURN, "It is sent.", None, False, "weak"),
        (TURN, "", '{"person": "Nobody"}', False, "plain"),
        (RECALL, "ingrid, Cinnamon, Sydney", None, False, "sound"),
        (RECALL, "Ingrid.", None, False, "unclear"),
        (RECALL, "The miller walked along the", None, True, "plain"),
        (RECALL, "<think>The user wants", None, True, "unclear"),
        (RECALL, "<think>Hm.</think>The three", None, True, "unclear"),
        (RECALL, "<think>Hm.</think>I forget.", None, False, "plain"),
    ],
)
def test_marks(probe, text, arguments, cut, kind):
    calls = [] if arguments is None else [ToolCall("f", arguments)]
    assert kind_of(mark(probe, Reply(text, "", calls), cut)) == kind


def samples(kinds, prompts=None):
    def sample(place, kind):
        state = kind if kind in ("sound", "unclear") else "flawed"
        facts = {"subset": "f", "right": kind == "sound", "answer": kind, "text": kind, "position": place}
        return facts | {"prompt": prompts or str(place), "state": state, "plain": kind == "plain", "flaw": kind}

    return {f"r{place}": sample(place, kind) for place, kind in enumerate(kinds)}


def test_weak_flaws_fail_only_when_several_prompts_are_lost_and_few_gained():
    sound = ["sound"] * 6
    assert not screen(samples(sound), samples(["weak"] * 3 + sound[3:])).problem
    assert screen(samples(sound), samples(["weak"] * 4 + sound[4:])).harmed == ["r0", "r1", "r2", "r3"]
    assert not screen(samples(sound[:4] + ["weak"] * 2), samples(["weak"] * 4 + sound[4:])).problem
    assert not screen(samples(sound, prompts="same"), samples(["weak"] * 6, prompts="same")).problem


def test_only_a_sound_reply_that_turns_flawed_is_harm():
    chance = random.Random(1)
    for _ in range(500):
        before, after = (chance.choices(["sound", "unclear", "weak", "plain"], [9, 2, 2, 1], k=8) for _ in range(2))
        found = screen(samples(before), samples(after))
        moves = {f"r{place}": move for place, move in enumerate(zip(before, after, strict=True))}
        plain = {name for name, move in moves.items() if move == ("sound", "plain")}
        assert plain <= set(found.harmed) <= plain | {name for name in moves if moves[name] == ("sound", "weak")}
        assert (found.identical, bool(found.problem)) == (before == after, bool(found.harmed))
        assert screen(samples(before), samples(before)).identical


@pytest.mark.parametrize(("text", "fails"), [("!" * 40, True), ("", True), ("I forget.", False)])
def test_partial_recall_in_the_control_still_shows_a_degenerate_reply(text, fails):
    def marked(text):
        return {"r0": samples(["sound"])["r0"] | mark(RECALL, Reply(text, "", []), False)._asdict()}

    assert bool(screen(marked("Ingrid, to Sydney."), marked(text)).problem) == fails


def test_a_request_that_one_side_lacks_is_not_identical():
    more, fewer = samples(["sound"] * 3), samples(["sound"] * 2)
    assert screen(more, fewer).identical is screen(fewer, more).identical is False


def test_a_difference_shows_both_replies_around_its_place():
    before, after = samples(["sound"]), samples(["sound"])
    before["r0"] |= {"answer": "a", "text": "x" * 500 + "left" + "y" * 500}
    after["r0"] |= {"answer": "b", "text": "x" * 500 + "right" + "y" * 500}
    first = screen(before, after).first_difference
    assert (first.what, first.before.index("left")) == ("the replies part at character 501", first.after.index("right"))
    assert len(first.before) < 250


def test_unseen_characters_are_spelled_out_but_hide_no_address():
    assert visible("a\nb\x01") == r"a\nb\x01"
    assert visible("at 10.1.\x012.3\n") == r"at [address]\n"


@pytest.mark.parametrize(
    "given", [None, 3, {}, {"content": None}, {"content": [None]}, {"content": [{"logprob": None}]}]
)
def test_odd_logprobs_are_no_evidence(given):
    assert real_logprobs({"logprobs": given}) == []


def test_logprobs_are_not_real_if_only_the_first_is():
    assert real_logprobs({"logprobs": {"content": [{"logprob": value} for value in (-0.3, 0, 0, 0, 0)]}}) == []


def test_growth_counts_only_if_it_goes_on():
    assert memory.growth([100, 110, 117, 130]) == 7
    assert memory.growth([100, 900, 950, 950]) == memory.growth([100, 90, 95, 99]) == 0
    assert memory.growth([100, None, 120, 130]) is None


def test_the_gpus_memory_is_read_where_its_tool_gives_it(monkeypatch):
    monkeypatch.setattr(memory.gpu, "probe", lambda *_: memory.gpu.GpuReading(memory_used_mib=700))
    assert memory.read({"pids": [], "vendor": "nvidia", "arch": "sm_90"}) == (None, 700)
    assert memory.read({"pids": [], "vendor": None, "arch": "sm_90"}) == (None, None)


def test_the_cover_finds_the_rare_shapes_in_any_order():
    def row(name, *values):
        accepted = [{"f": {"a": [value]}} for value in values]
        return {"id": name, "subset": "s", "messages": ASKED, "tools": [], "accepted": accepted}

    rare = [row("none"), row("two", 1, -2.5), row("nested", [{"k": [True]}]), row("escape", 'a "b"\n')]
    rows = rare + [row(f"usual-{number}", number) for number in range(1, 50)]
    chosen = cover(rows, 4)
    assert set().union(*map(shapes_of, chosen)) == set().union(*map(shapes_of, rows))
    random.Random(1).shuffle(rows)
    assert cover(rows, 4) == chosen


def test_with_no_bfcl_samples_the_wheel_is_not_needed(monkeypatch):
    monkeypatch.setattr("orchestrator.kinds.screen.cover.load", None)
    assert [json.loads(file) for file in ScreenJob(kind="screen", bfcl_samples=0).own_files().values()] == [[]]


@pytest.mark.parametrize(("odds", "harmed"), [(["a"], ["call"]), (["b"], [])])
def test_one_weak_flaw_fails_where_the_model_wrote_the_same_tokens(odds, harmed):
    before = {"subset": "tools", "right": True, "answer": "1", "state": "sound", "logprobs": ["a"]}
    after = before | {"answer": "2", "state": "flawed", "flaw": "lacks New York", "logprobs": odds}
    assert screen({"call": before}, {"call": after}).harmed == harmed
