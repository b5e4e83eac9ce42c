"""A reply as another client saves it, so that the box and the controller give it the same mark."""

from orchestrator.contract.formats.replies import Reply, ToolCall


def saved_reply(calls: list[ToolCall]) -> Reply:
    """Only the calls are saved. A tool is offered with `_` for each `.` of its name."""
    return Reply(text="", reasoning="", calls=[call._replace(name=call.name.replace(".", "_")) for call in calls])
