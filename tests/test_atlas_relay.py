"""The relay between Atlas's client and its server, and the marks that are made of a copy of its traffic."""

import json
import random
import socket
import struct
import threading
from contextlib import closing, contextmanager
from io import BytesIO
from zipfile import ZipFile

import pytest

from orchestrator.boxes.shipment import runner_zip
from orchestrator.contract.bfcl.archive import BUNDLE_FILE, Bundle, pack
from orchestrator.contract.bfcl.checker import AST_CHECKER
from orchestrator.kinds.bfcl import responses
from orchestrator.kinds.bfcl.draw import Draw, counts
from orchestrator.runner import entry
from orchestrator.runner.serving import chat
from orchestrator.runner.workloads.atlas.marker import mark
from orchestrator.runner.workloads.atlas.marking import Marking
from orchestrator.runner.workloads.atlas.relay import Piece, Relay
from tests.rigs.lab import wait_for
from tests.test_bfcl_client import STAND_IN_CHECKER, made_up_row
from tests.test_chat import chunk, scripted_server

ROWS = [made_up_row("multiple", number) for number in range(30)]


@contextmanager
def relayed(serve):
    """A client's socket, whose other end `serve` gets, and the copy of their traffic."""
    copy = []
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def accept():
            with listener.accept()[0] as connection:
                serve(connection)

        server = threading.Thread(target=accept, daemon=True)
        server.start()
        relay = Relay(listener.getsockname()[1], copy.append)
        with closing(relay), socket.create_connection(("127.0.0.1", relay.port), timeout=30) as client:
            yield client, copy
        server.join(30)


def read_all(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


def test_every_byte_passes_each_way_and_so_does_the_end():
    sent = random.Random(0).randbytes(3_000_000)
    with relayed(lambda server: server.sendall(read_all(server)[::-1])) as (client, copy):
        client.sendall(sent)
        client.shutdown(socket.SHUT_WR)
        assert read_all(client) == sent[::-1]
    assert b"".join(piece.data for piece in copy) == sent + sent[::-1]


def test_no_byte_waits_for_the_next():
    def echo(server):
        while byte := server.recv(1):
            server.sendall(byte)

    with relayed(echo) as (client, _):
        for byte in (b"a", b"\r", b"\0"):
            client.sendall(byte)
            assert client.recv(9) == byte


def test_a_reset_does_not_look_like_a_clean_end():
    def crash(server):
        server.recv(1)
        server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    with relayed(crash) as (client, _), pytest.raises(ConnectionResetError):
        client.sendall(b"a")
        client.recv(1)


def calling(arguments, name="echo", index=0):
    return chunk(tool_calls=[{"index": index, "id": "c", "function": {"name": name, "arguments": arguments}}])


def right(row):
    return [calling(json.dumps({"id": row["id"]})), chunk("tool_calls")]


def wrong(row):
    return [calling('{"id": 0}'), chunk("tool_calls")]


def traffic(talk, seed=0, keep_alive=False):
    """Cut anywhere. Like Atlas's client, this one hangs up before the last chunk unless it keeps the connection."""
    rng = random.Random(seed)

    def cut(data):
        ends = sorted({len(data), *(rng.randint(1, len(data)) for _ in range(5))})
        return [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def chunked(data):
        return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in cut(data))

    yield Piece(-1, True, b"GET /v1/models HTTP/1.1\r\n\r\n")
    yield Piece(-1, False, b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
    warm_up = {"messages": [{"role": "user", "content": "2 + 2?"}], "tools": []}, [chunk("stop", content="4")]
    for number, (row, events) in enumerate([warm_up, *talk]):
        body = json.dumps({"messages": row["messages"], "tools": row["tools"]}).encode()
        framed = (
            (b"Content-Length: %d" % len(body), body),
            (b"Transfer-Encoding: chunked", chunked(body) + b"0\r\n\r\n"),
        )
        request = b"POST /v1/chat/completions HTTP/1.1\r\n%s\r\n\r\n%s" % rng.choice(framed)
        stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
        response = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
        response += chunked(stream.encode()) + b"0\r\n\r\n" * keep_alive
        connection = 0 if keep_alive else number
        yield from (Piece(connection, True, part) for part in cut(request))
        yield from (Piece(connection, False, part) for part in cut(response))
        if not keep_alive:
            yield Piece(connection, False, b"")


def rules(against="reference", rows=ROWS):
    samples = {row["id"]: {"subset": row["subset"], "right": against == "reference", "answer": ""} for row in rows}
    return {"reference": {}, "early_pass": None, "to_outdo": {}, against: samples}


def marks_of(talk, rows=ROWS, against="reference", **options):
    return mark(traffic(talk, **options), Bundle(rows, STAND_IN_CHECKER), rules(against, rows))


@pytest.mark.parametrize("seed", range(10))
def test_marks_are_those_that_the_responses_file_gives(seed, tmp_path, monkeypatch):
    rng, draw = random.Random(seed), Draw(2, 1, 1, 0)
    rows = [made_up_row(subset, number) for subset, drawn in counts(draw).items() for number in range(drawn)]
    talk, lines = [], []
    for row in rows:
        good = ("echo", json.dumps({"id": row["id"]}))
        calls = rng.choices([good, good, ("ec.ho", good[1]), ("echo", '{"id": "é')], k=rng.choice([0, 1, 1, 2]))
        first = rng.choice([0, 0, 1]) if calls else 0
        events = [chunk(content="Well.", reasoning_content="Hm.")]
        for index, (name, arguments) in enumerate(calls, first):
            events += [calling(arguments[:4], name, index), calling(arguments[4:], None, index)]
        talk.append((row, [*events, chunk("stop")]))
        saved = [{"name": name, "arguments": arguments} for name, arguments in [("", "")] * first + calls]
        lines.append(json.dumps({"sample_id": row["id"], "tool_calls": saved}))
    (tmp_path / "responses").write_text("\n".join(lines))
    bundle = Bundle(rows, STAND_IN_CHECKER)
    monkeypatch.setattr(responses, "load", lambda _: bundle)
    rescored = responses.rescore(tmp_path / "responses", draw).samples
    marks = mark(traffic(talk, seed, keep_alive=seed % 2), bundle, rules(rows=[]))
    assert marks["samples"] == {row["id"]: rescored[row["id"]] for row in rows[:-1]}
    assert {sample["right"] for sample in rescored.values()} == {True, False}


@pytest.mark.parametrize(
    ("against", "reply", "why"), [("reference", wrong, "regression"), ("to_outdo", right, "outlasted")]
)
def test_eleven_flips_one_way_stop_it(against, reply, why):
    marks = marks_of([(row, reply(row)) for row in ROWS], against=against)
    assert (marks["stopped"], len(marks["samples"]), marks["total"], marks["trouble"]) == (why, 11, 30, None)


@pytest.mark.parametrize(
    ("eleventh", "trouble"),
    [
        ([(ROWS[10], wrong(ROWS[10])), (ROWS[10], right(ROWS[10]))], "multiple_10 was asked again"),
        ([(made_up_row("parallel", 0), wrong(ROWS[10]))], "request 11 is no sample of the draw"),
        ([(ROWS[10], wrong(ROWS[10])[:1])], "at multiple_10, the server's stream ended before"),
        ([(ROWS[10], [chunk("timeout")])], "at multiple_10, the server gave up"),
        ([(ROWS[10], ["words"])], "at multiple_10, the server's reply is not a chat completion"),
    ],
)
def test_trouble_one_sample_before_a_stop_prevents_it(eleventh, trouble):
    talk = [(row, wrong(row)) for row in ROWS]
    marks = marks_of(talk[:10] + eleventh + talk[11:])
    assert marks["stopped"] is None
    assert marks["trouble"].startswith(trouble)


def test_other_prompts_are_noted_and_other_descriptions_do_not_matter():
    prefixed = [
        (row | {"messages": [{"role": "system", "content": "Hi."}, *row["messages"]]}, wrong(row)) for row in ROWS
    ]
    assert marks_of(prefixed)["trouble"] == "no request was a sample of the draw"
    tools = [{"type": "function", "function": {"name": "echo", "description": "In Python."}}]
    assert marks_of([(row | {"tools": tools}, wrong(row)) for row in ROWS])["stopped"] == "regression"


def test_rows_with_one_prompt_are_left_out():
    rows = [row | {"messages": ROWS[0]["messages"]} for row in ROWS[:20]] + ROWS[20:]
    marks = marks_of([(row, right(row)) for row in reversed(rows)], rows)
    assert (sorted(marks["samples"]), marks["trouble"]) == ([row["id"] for row in ROWS[20:]], None)


@pytest.mark.parametrize(
    "events",
    [
        [chunk("stop", content='<tool_call>{"name": "echo"}</tool_call>')],
        [chunk("stop", function_call={"name": "echo", "arguments": "{}"})],
        [chunk("tool_calls")],
        [calling('{"id"'), calling('{"id": 1}', None), chunk("tool_calls")],
        [calling("{}", "functions.echo"), chunk("tool_calls")],
    ],
)
def test_replies_that_a_changed_client_could_read_otherwise_never_stop_it(events):
    marks = marks_of([(row, events) for row in ROWS])
    assert marks["stopped"] is None
    assert "may read in another way" in marks["trouble"]


def test_a_plain_refusal_is_a_loss():
    assert marks_of([(row, [chunk("stop", content="I cannot.")]) for row in ROWS])["stopped"] == "regression"


@pytest.fixture
def box(tmp_path, monkeypatch):
    """A job's folder, with the runner installed as it is on a box."""
    ZipFile(BytesIO(runner_zip())).extractall(tmp_path / "runner")
    monkeypatch.setattr(entry, "HOME", tmp_path / "runner")
    return tmp_path


@contextmanager
def asked_through_marking(folder, bundle):
    (folder / BUNDLE_FILE).write_bytes(bundle)
    with scripted_server(lambda request: (200, wrong(request))) as url:
        marking = Marking(folder, int(url.rpartition(":")[2]), rules())
        with closing(marking):
            for row in ROWS:
                body = {"messages": row["messages"], "tools": row["tools"], "stream": True}
                assert chat.complete(f"http://127.0.0.1:{marking.port}", body, 30).calls == [("echo", '{"id": 0}')]
            yield marking


def test_the_marker_reports_a_stop_from_its_own_process(box):
    with asked_through_marking(box, pack(Bundle(ROWS, STAND_IN_CHECKER))) as marking:
        assert wait_for(marking.stop)["stopped"] == "regression"


@pytest.mark.parametrize(
    ("checker", "trouble"),
    [(b"raise OSError('no luck')", "ended with OSError: no luck"), (b"import time; time.sleep(600)", "fell behind")],
)
def test_no_request_depends_on_the_marker(box, checker, trouble):
    with asked_through_marking(box, pack(Bundle(ROWS, STAND_IN_CHECKER | {AST_CHECKER: checker}))) as marking:
        assert marking.stop() is None
        assert marking.close() == f"the marking {trouble}"


def test_a_sample_that_the_references_client_mended_never_counts_towards_a_stop():
    mended = rules()
    for sample in mended["reference"].values():
        sample["mended"] = True
    talk = [(row, wrong(row)) for row in ROWS]
    marks = mark(traffic(talk), Bundle(ROWS, STAND_IN_CHECKER), mended)
    assert (marks_of(talk)["stopped"], marks["stopped"], len(marks["samples"])) == ("regression", None, len(ROWS) - 1)
