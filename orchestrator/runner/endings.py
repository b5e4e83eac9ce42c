"""The ways for an attempt to end early. The type says whose fault it is."""

from orchestrator.contract.result import Outcome


class Ended(Exception):
    outcome: Outcome

    def __init__(self, reason: str, excerpt: str = "", retry: bool = False) -> None:
        super().__init__(reason)
        self.excerpt = excerpt
        self.retry = retry


class Failed(Ended):
    """The code under test failed. Whether the box made it fail is for a control to show."""

    outcome = "failed"

    def __init__(self, reason: str, excerpt: str = "", retry: bool = False, sign: str | None = None) -> None:
        super().__init__(reason, excerpt, retry)
        self.sign = sign
        self.lasting = sign is None


class Stalled(Failed):
    """Nothing moved for too long. A box that froze for a while looks the same, so this is never reused."""

    def __init__(self, reason: str, excerpt: str = "") -> None:
        super().__init__(reason, excerpt)
        self.lasting = False


class Hung(Failed):
    """The GPU hung or was reset. Code can cause that and so can chance, so a second try may not turn it into a pass."""

    def __init__(self, reason: str, excerpt: str = "") -> None:
        super().__init__(reason, excerpt, sign="the GPU hung or was reset; check its driver and the kernel's log")


class Trouble(Ended):
    """There is no answer, and the code is not to blame."""

    outcome = "trouble"


class Halted(Ended):
    """The controller asked for this."""

    outcome = "skipped"


class Outlasted(Ended):
    """A control has got well past the point at which the stack failed."""

    outcome = "measured"
