"""The log of Atlas's server."""

from orchestrator.runner.serving.dialect import Dialect

DIALECT = Dialect(
    phrases={b"loop watchdog fired": "loop_watchdog", b"OOM watchdog: ": "watchdog", b"KV cache exhausted": "other"},
    faults_once_serving={b"not loaded": rb"Module '[^']*' not loaded"},
    kv_tokens={b"max KV tokens": rb"(\d[\d,_]{0,20}) max KV tokens"},
    out_of_memory=("OOM watchdog", r"failed: status 2\b"),
)
