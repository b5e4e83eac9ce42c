"""`spark benchmark run`. Its exit code says little: the warnings and the saved record decide."""

from __future__ import annotations

import re
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.contract.bfcl.archive import BUNDLE_FILE
from orchestrator.contract.bfcl.subsets import subset_scores
from orchestrator.contract.files import read_record, write_json
from orchestrator.contract.formats import atlas_record
from orchestrator.contract.formats.text import uncoloured
from orchestrator.contract.settings import JobSettings
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box import processes
from orchestrator.runner.endings import Failed, Trouble
from orchestrator.runner.failure_cause import judge_by_tail, signs_in
from orchestrator.runner.serving.model_server import free_port
from orchestrator.runner.workloads.base import Examination, Seen, Workload

if TYPE_CHECKING:
    from orchestrator.runner.workloads.atlas.marker import Marks
    from orchestrator.runner.workloads.atlas.marking import Marking

_SCORER_IMPORT = "import bfcl_eval.eval_checker.ast_eval.ast_checker"
_SHELL_NOTICE = "executes model-authored shell"
# The agentic task kills whatever listens on its port, and Atlas's default, 3001, may be a colleague's.
HARNESS_PORT = 19301


def _bfcl_folder(attempt: LiveAttempt) -> Path:
    home = attempt.environment.get("ATLAS_HOME") or Path(attempt.environment.get("HOME", "~"), ".atlas")
    return attempt.shell.checkout / home / "artifacts/bfcl"


def check_scorer(attempt: LiveAttempt) -> bool:
    """Atlas imports its scorer only after the last sample. Returns False if it has not installed one yet."""
    python = _bfcl_folder(attempt) / "venv/bin/python"
    if not python.exists():
        return False
    process = attempt.shell.start(shlex.join([str(python), "-c", _SCORER_IMPORT]), attempt.folder / "scorer.log")
    if attempt.shell.finish(process, 300, "the scorer's check"):
        fix = (
            f"if it lacks soundfile, install libsndfile1 and run `{python} -m pip install soundfile`;"
            " if its install was cut short, delete that venv"
        )
        raise Trouble(f"Atlas's BFCL scorer cannot be imported; {fix}", process.log.tail(5))
    return True


def _examine_scorer(attempt: LiveAttempt) -> Seen:
    if check_scorer(attempt):
        yield "pass", "Atlas's BFCL scorer imports"
    else:
        yield "pass", "Atlas has installed no BFCL scorer yet; a gate checks it as the first samples run"


class AtlasSettings(JobSettings):
    benchmark: str
    params: dict[str, str]
    binary: str
    own_verdict: bool


class AtlasWorkload(Workload[AtlasSettings]):
    needs_tool_calls = True
    # `parallel · 7/995` and `[  12.5s] run 3 [4/50]`. Other lines hold fractions too, such as `6/6 steps`.
    progress_pattern = re.compile(rb"(?m)^ *(?:\w+ \xc2\xb7 |\[ *[\d.]+s\] .* \[)(\d{1,9})/(\d{1,9})\]?$")

    @classmethod
    def examinations(cls, job: AtlasSettings) -> dict[str, Examination]:
        return {"scorer": _examine_scorer} if job["benchmark"] in atlas_record.BFCL_BENCHMARKS else {}

    def __init__(self, attempt: LiveAttempt) -> None:
        super().__init__(attempt)
        self._record_path: str | None = None
        self._failed_request: str | None = None
        self._is_bfcl = self.job["benchmark"] in atlas_record.BFCL_BENCHMARKS
        self._scorer_checked = not self._is_bfcl
        self._drawing = False
        self._marking: Marking | None = None
        self._stop: Marks | None = None

    def prepare(self) -> None:
        super().prepare()
        self._scorer_checked = self._scorer_checked or check_scorer(self.attempt)

    def run(self) -> None:
        if self.job["benchmark"] == atlas_record.AGENTIC_BENCHMARK:
            self.env["ATLAS_HARNESS_PORT"] = str(self._harness_port())
        earlier_responses, began = self._responses(), time.time()
        with self._port_to_ask() as port:
            process = self.execute(self._command(port))
        self._refuse_failed_requests()
        if self._stop:
            self._take(self._stop)
            return
        code, tail = process.code or 0, process.log.tail()
        if code > 2:
            raise judge_by_tail("the benchmark", code, tail)
        record = self._fresh_record(began, port, code, tail)
        if not record.completed and record.failed_requests:
            raise signs_in(record.reason).failure(record.failed_requests, tail)
        if not record.completed or code == 1:
            retry = judge_by_tail("the benchmark", code, tail).retry
            raise Trouble(f"the benchmark did not complete: {record.reason}", tail, retry)
        self._validate(record)
        self.result.metrics, self.result.subsets = record.metrics, record.subsets
        if self._marking and (marks := self._marking.marks()):
            write_json(self.attempt.out / atlas_record.RELAYED_FILE, marks["samples"])
        if self._is_bfcl:
            self._keep([path for path, now in self._responses().items() if now != earlier_responses.get(path)])

    def listen(self, lines: bytes) -> None:
        super().listen(lines)
        if self._stop:
            return  # the rest is about being cancelled
        lines = uncoloured(lines)
        # Atlas shows no progress until it has installed its scorer.
        self._drawing = self._drawing or bool(self.progress_pattern.search(lines))
        for line in map(str.strip, lines.decode(errors="replace").splitlines()):
            if line.startswith("recorded as "):
                self._record_path = line.removeprefix("recorded as ")
            elif line.startswith(("Warn:", "Error:")):
                self._heed(line.partition(":")[2].strip())

    def watch(self) -> None:
        self._refuse_failed_requests()
        if self._drawing and not self._scorer_checked:
            self._scorer_checked = True  # first, since the check's own wait calls this again
            self._scorer_checked = check_scorer(self.attempt)
        if self._marking and not self._stop and (stop := self._marking.stop()):
            self._stop = stop
            self.interrupt()
        super().watch()

    def _command(self, port: int) -> str:
        binary = self.attempt.shell.checkout / self.job["binary"]
        command = [str(binary), "benchmark", "run", self.job["benchmark"], "--yes"]
        command += ["--url", f"http://127.0.0.1:{port}", "--model", self.attempt.shell.variables["TRAIN_MODEL"]]
        command += [word for name, value in self.job["params"].items() for word in ("--param", f"{name}={value}")]
        return shlex.join(command)

    @contextmanager
    def _port_to_ask(self) -> Iterator[int]:
        """The relay's, where its marks could end the draw. Otherwise the server's."""
        server_port = int(self.attempt.shell.variables["TRAIN_PORT"])
        self._marking = self._start_marking(server_port)
        try:
            yield self._marking.port if self._marking else server_port
        finally:
            if self._marking and (trouble := self._marking.close()) and not self._stop:
                self._note_no_early_stop(trouble)

    def _start_marking(self, server_port: int) -> Marking | None:
        rules = self.stop_rules()
        if not (self.files / BUNDLE_FILE).exists():
            self._note_no_early_stop("BFCL's data did not come with this run")
            return None
        from orchestrator.runner.workloads.atlas.marking import Marking

        try:
            return Marking(self.files, server_port, rules)
        except OSError as error:
            self._note_no_early_stop(f"the marking did not start: {error}")
            return None

    def _note_no_early_stop(self, trouble: str) -> None:
        rules = self.stop_rules()
        if self._is_bfcl and (rules["reference"] or rules["to_outdo"]):
            self.result.notes.append(f"the draw could not stop early: {trouble}")

    def _take(self, stop: Marks) -> None:
        samples = stop["samples"]
        self.result.metrics, self.result.subsets = {"samples": len(samples)}, subset_scores(samples)
        self.result.samples, self.result.total, self.result.stopped = samples, stop["total"], stop["stopped"]

    def _harness_port(self) -> int:
        """The model reads the port in its tools' output, so only runs on one port repeat each other."""
        wanted = self.env.get("ATLAS_HARNESS_PORT", self.attempt.environment.get("ATLAS_HARNESS_PORT")) or HARNESS_PORT
        if not str(wanted).isdecimal():
            raise Trouble(f"ATLAS_HARNESS_PORT is {wanted}; give a port's number, or unset it")
        if processes.listens_on(int(wanted), []) is None:
            return int(wanted)
        port = free_port()
        self.result.notes.append(f"port {wanted} was taken, so the task used {port}, which can change its turns")
        return port

    def _heed(self, warning: str) -> None:
        note = f"Atlas warned: {warning[:200]}"
        if atlas_record.reports_failed_request(warning):
            self._failed_request = self._failed_request or warning[:300]
        elif _SHELL_NOTICE not in warning and len(self.result.notes) < 5 and note not in self.result.notes:
            self.result.notes.append(note)

    def _refuse_failed_requests(self) -> None:
        if self._failed_request:
            raise signs_in(self._failed_request).failure(f"a request failed: {self._failed_request}", "")

    def _fresh_record(self, began: float, port: int, code: int, tail: str) -> atlas_record.AtlasRecord:
        if not self._record_path:
            raise Trouble(f"the benchmark exited with {code} and wrote no record", tail, retry="No space" in tail)
        try:
            self.result.record = read_record(self.attempt.shell.checkout / self._record_path)
            record = atlas_record.parse(self.result.record)
        except (OSError, ValueError) as error:
            raise Trouble(f"the benchmark's record cannot be read: {error}", tail, retry=True) from None
        ours = record.url.rstrip("/").endswith(f":{port}")
        if not ours or record.recorded_at < began - 2 or record.benchmark != self.job["benchmark"]:
            raise Trouble(f"the record {Path(self._record_path).name} is not from this run", tail)
        self.result.run_id = record.run_id
        return record

    def _validate(self, record: atlas_record.AtlasRecord) -> None:
        for warning in record.warnings:
            self._heed(warning)
        self._refuse_failed_requests()
        if record.failed_requests:
            raise Failed(record.failed_requests)
        if differing := record.differing_params(self.job["params"]):
            raise Failed(f"the benchmark ran with other parameters: {'; '.join(differing)}")
        if record.own_verdict == "fail" and self.job["own_verdict"]:
            raise Failed(f"Atlas's own verdict is Fail: {record.reason}")

    def _responses(self) -> dict[Path, tuple[int, int]]:
        """Each file of answers, with its version. Later versions of Atlas put the benchmark in the name."""
        names = (atlas_record.RESPONSES_FILE, f"responses-{self.job['benchmark']}.jsonl")
        paths = [_bfcl_folder(self.attempt) / name for name in names]
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths if path.exists()}

    def _keep(self, written: list[Path]) -> None:
        """Copy the answers before the next run overwrites them. The score stands without them."""
        copy = self.attempt.out / atlas_record.RESPONSES_FILE
        if not written:
            self.result.notes.append("only the totals were compared: Atlas wrote no responses file in artifacts/bfcl")
            return
        try:
            copy.write_text(read_record(written[-1]), encoding="utf-8")
        except (OSError, ValueError) as error:
            copy.unlink(missing_ok=True)
            self.result.notes.append(f"only the totals were compared: {written[-1].name} was not kept: {error}")
