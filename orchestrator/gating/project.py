"""A project, and a request to gate one of its stacks."""

from dataclasses import asdict, dataclass
from functools import cached_property

from orchestrator.config.load import Config
from orchestrator.contract.files import digest
from orchestrator.errors import UsageError
from orchestrator.gating.workspace import Workspace
from orchestrator.plan.options import Options
from orchestrator.plan.planner import Planner, TargetPlan, check_jobs, chosen_targets
from orchestrator.source.stack.compose import compose
from orchestrator.source.stack.mirror import Mirror
from orchestrator.source.stack.model import Stack
from orchestrator.source.stack.spec import parse


class Project:
    """A configuration with its state folder and mirror."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.workspace = Workspace(config.folder, config.state)

    @cached_property
    def mirror(self) -> Mirror:
        return Mirror(self.config.state, self.config.settings.repo)

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.config, self.mirror.repo)

    def compose(self, name: str) -> Stack:
        spec = parse(name, self.config.settings.base)
        return compose(self.mirror, spec)

    def ask(self, stack: Stack | str, options: Options) -> "GateRequest":
        chosen_targets(self.config.settings, options.targets)
        check_jobs(self.config.settings, options)
        stack = self.compose(stack) if isinstance(stack, str) else stack
        against = self.compose(options.against) if options.against else None
        if against and against.conflicts:
            clash = against.conflicts[0]
            raise UsageError(
                f"--against {against.spec} does not merge: {clash.label} {clash.note}. Name another stack."
            )
        return GateRequest(self, stack, against, options, self.planner.targets(stack, options))


@dataclass(frozen=True)
class GateRequest:
    """A stack with the options that it is gated under, merged and planned. No box has been contacted."""

    project: Project
    stack: Stack
    against: Stack | None
    options: Options
    targets: list[TargetPlan]

    @cached_property
    def identity(self) -> str:
        """Equal for two requests that one gate answers."""
        planner, stack = self.project.planner, self.stack
        steps = [
            (plan.name, plan.required, plan.target.host, planner.source_key(spec, stack.tree), spec.rules)
            for plan in self.targets
            for spec in (plan.build, *plan.checks)
        ]
        heads = [(pr.label, pr.head, pr.pinned) for pr in stack.prs]
        options = asdict(self.options) | {"targets": None, "against": self.against and self.against.tree}
        # Left out when empty, so that cron still knows the gates of a release that had no such option.
        del options["jobs"]
        jobs = {"jobs": sorted(set(self.options.jobs))} if self.options.jobs else {}
        return digest(stack.tree, heads, options | jobs, steps)

    @property
    def narrowed(self) -> list[str]:
        chosen = [plan.name for plan in self.targets]
        words = []
        if len(chosen) < len(self.project.config.settings.targets):
            words.append(f"only {', '.join(chosen)}")
        if jobs := sorted(set(self.options.jobs)):
            words.append(f"only the {'job' if len(jobs) == 1 else 'jobs'} {', '.join(jobs)}")
        if self.options.build_only:
            words.append("builds only")
        elif self.options.fast:
            words.append("fast")
        return words

    def skip_reason(self, plan: TargetPlan) -> str | None:
        if self.stack.conflicts:
            return "the stack does not merge"
        return f"{', '.join(plan.missing_sources)} is not in this tree" if plan.missing_sources else None
