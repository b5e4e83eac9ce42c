"""The server under test, as train's own clients see it."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field

from orchestrator.contract.secrets import API_KEY_VARIABLE
from orchestrator.runner.serving import chat

USUAL_CONTEXT = 4096


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    timeout: float
    api_key: str | None = field(default_factory=lambda: os.environ.get(API_KEY_VARIABLE), repr=False)

    def ask(self, body: dict[str, object]) -> chat.Completion:
        return chat.exchange(self.url, {"model": self.model, **body}, self.timeout, self.api_key)

    def reported_context(self) -> int | None:
        """The longest request that it takes, in tokens: as vLLM, SGLang and Atlas say it, then as llama.cpp does."""
        places = (("/v1/models", "data", 0, "max_model_len"), ("/props", "default_generation_settings", "n_ctx"))
        for path, *keys in places:
            with suppress(chat.ChatError, ValueError, LookupError, TypeError):
                value = json.loads(chat.request(f"{self.url}{path}", None, self.timeout, self.api_key)[1].payload)
                for key in keys:
                    value = value[key]
                if int(value) > 0:
                    return int(value)
        return None
