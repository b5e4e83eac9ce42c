"""Examine what needs no box: the files beside `targets.yaml`, the repository and the forge."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import jinja2

from orchestrator.commands.cron import crontab
from orchestrator.commands.setup.remark import Remark, tried
from orchestrator.config.load import Config
from orchestrator.contract import limits
from orchestrator.contract.result import Grade
from orchestrator.errors import TrainError, UsageError
from orchestrator.gating.deliver.posting import connect_forge
from orchestrator.gating.prepare.references import References
from orchestrator.gating.prepare.stored_results import StoredResults
from orchestrator.gating.project import GateRequest, Project
from orchestrator.kinds import kind_of
from orchestrator.plan.planner import TargetPlan
from orchestrator.plan.step_spec import StepSpec
from orchestrator.report.templates import environment
from orchestrator.schema.settings import ForgeSection, Settings
from orchestrator.source.findings.rulebook import Rulebook
from orchestrator.source.stack import shallow
from orchestrator.source.stack.model import Stack
from orchestrator.source.stack.spec import parse
from orchestrator.verdict.cells import needs_reference


def check_files(config: Config) -> Iterator[Remark]:
    check = partial(tried, "configuration")
    yield Remark("configuration", config.path.name, "pass", f"targets: {', '.join(config.settings.targets)}")
    for name, profile in config.settings.profiles.items():
        if "TRAIN_PORT" not in profile.serve:
            fix = "a server on any other port is waited for in vain, so pass it on, such as with `--port $TRAIN_PORT`"
            yield Remark("configuration", f"profile {name}", "warn", f"`serve` does not name $TRAIN_PORT; {fix}")
    for path in sorted((config.folder / "templates").glob("*.j2")):
        yield check(f"templates/{path.name}", partial(_parse_template, path))
    for path in sorted((config.folder / "rules").glob("*.toml")):
        yield check(f"rules/{path.name}", partial(_parse_rules, path))
    if runs_unattended(config.settings):
        yield check("cron", partial(_parse_cron, config))


def runs_unattended(settings: Settings) -> bool:
    return bool(settings.cron.stacks or settings.cron.looks_at_prs)


def _parse_template(path: Path) -> str:
    try:
        environment(None).parse(path.read_text(encoding="utf-8-sig"))
    except jinja2.TemplateSyntaxError as error:
        raise UsageError(f"{path}:{error.lineno}: {error.message} Correct the template.") from None
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"{path}: {error}. Make it a readable file, saved as UTF-8.") from None
    return "parses"


def _parse_rules(path: Path) -> str:
    Rulebook([path])
    return "parses"


def _parse_cron(config: Config) -> str:
    settings = config.settings
    crontab.entry(config.path, config.state / "cron.log", settings.cron.schedule)
    for stack in settings.cron.stacks:
        parse(stack, settings.base)
    return "the schedule and the stacks' names are valid"


def fetch_base(project: Project) -> tuple[Stack | None, Remark]:
    try:
        base = project.compose(project.config.settings.base)
    except TrainError as error:
        return None, Remark("repository", "base", "fail", str(error))
    if shallow.is_cut(project.mirror.repo, base.commit):
        cause = "`repo` is a shallow clone, so a PR that starts behind its history cannot be merged."
        return base, Remark("repository", "base", "fail", f"{cause} {shallow.FIX}")
    return base, Remark("repository", "base", "pass", f"{base.spec} is at {base.commit[:10]}")


def check_targets(request: GateRequest) -> Iterator[Remark]:
    """Hold each target's settings against the base's tree and the stored results."""
    for plan in request.targets:
        for name, status, detail in (*_sources(request, plan), *_verdicts(request, plan)):
            yield Remark("repository", f"{plan.name} {name}", status, detail, plan.required)


def _sources(request: GateRequest, plan: TargetPlan) -> Iterator[tuple[str, Grade, str]]:
    base, target = request.stack.spec, plan.target
    view = request.project.planner.survey.view(request.stack.tree, plan.name)
    for place in target.sources:
        files = view.tree.under(place)
        if place in plan.missing_sources and plan.required:
            yield "sources", "fail", f"{place} is not in {base}; correct `sources`, or set `required: false`"
        elif place in plan.missing_sources:
            yield "sources", "warn", f"{place} is not in {base}, so the target is skipped unless a stack adds it"
        elif files and view.layout.ignored.issuperset(files):
            yield "sources", "fail", f"`ignore` covers all of {place}, so no change there is measured; narrow `ignore`"
        else:
            yield "sources", "pass", f"{place} is in {base}"
    for place in target.compat:
        if view.tree.route("", place).real is None:
            yield "compat", "warn", f"{place} is not in {base}; correct `compat`"


def _verdicts(request: GateRequest, plan: TargetPlan) -> Iterator[tuple[str, Grade, str]]:
    fix = "give a metric a `min` or `max` under `expect`"
    jobs = [spec.job for target in request.project.config.settings.targets.values() for spec in target.checks]
    for spec in plan.checks:
        if (
            kind_of(spec.rules).compared_across_targets
            and not spec.rules["cases"]
            and jobs.count(str(spec.job_name)) < 2
        ):
            yield str(spec.job_name), "fail", "it has nothing to agree with; run it on a second target, or add `cases`"
        if not needs_reference(spec.rules) or _has_reference(request, spec):
            continue
        if limits.relative_metrics(spec.expect):
            cost = f"{request.stack.spec} alone cannot pass, and a stack's first gate measures it too"
            yield str(spec.job_name), "warn", f"it has only relative limits and no reference yet, so {cost}; {fix}"
        else:
            yield str(spec.job_name), "fail", f"it has no limit on its scores, so it would run and never pass; {fix}"


def _has_reference(request: GateRequest, spec: StepSpec) -> bool:
    project = request.project
    with project.workspace.db.read() as session:
        return bool(References(StoredResults(session, project.planner), request.stack, None, False).choose(spec).stored)


def check_forge(settings: Settings) -> list[Remark]:
    posts = settings.cron.post or settings.forge != ForgeSection()
    needed = posts or settings.cron.looks_at_prs
    return [tried("forge", "access", partial(_read_forge, settings, posts))] if needed else []


def _read_forge(settings: Settings, posts: bool) -> str:
    from orchestrator.forge.tokens import find_token

    with connect_forge(settings) as forge:
        token = find_token(forge.address)
        if posts:
            forge.check_token()
        seen = f"{forge.address.repository} has {len(forge.open_pulls())} open PRs"
    if not token:
        return f"{seen}, read with no token"
    caveat = ", which may write" if posts else ""
    return f"{seen}, read with the token from {token.source}{caveat}"
