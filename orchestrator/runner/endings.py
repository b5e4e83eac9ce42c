"""The three ways for an attempt to end early. The type says whose fault it is."""

from orchestrator.contract.result import Outcome


class Ended(Exception):
    outcome: Outcome

    def __init__(self, reason: str, excerpt: str = "", retry: bool = False) -> None:
        super().__init__(reason)
        self.excerpt = excerpt
        self.retry = retry


class Failed(Ended):
    """The code under test is at fault."""

    outcome = "failed"


class Trouble(Ended):
    """There is no answer, and the code is not to blame."""

    outcome = "trouble"


class Halted(Ended):
    """The controller asked for this."""

    outcome = "skipped"
