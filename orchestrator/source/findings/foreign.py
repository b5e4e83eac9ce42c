"""Common code that the tree shows to be built for the other vendor alone."""

import re

from orchestrator.source.findings.finding import Fault
from orchestrator.source.findings.subject import TargetTree
from orchestrator.source.findings.uses import ASSEMBLY
from orchestrator.source.reach.tree import name_of

_BUILD_SCRIPTS = ("CMakeLists.txt", ".cmake", ".py", "Makefile", ".mk", "build.rs", ".bzl", "BUILD", ".bazel", ".build")
_KNOWS_OF_AMD = re.compile(r"(?<![a-z])(hip|rocm)", re.IGNORECASE)


def built_for_others(subject: TargetTree, changed: list[str], old: list[Fault], new: list[Fault]) -> set[str]:
    """Files with unguarded assembly that either had it in the base, where it would have broken this target's build,
    or that the change lists by name in a build script that tells the vendors apart."""
    had_assembly, has_assembly = (
        {fault.start for fault in faults if fault.about == ASSEMBLY and not fault.in_own_sources}
        for faults in (old, new)
    )
    scripts = [path for path in changed if path.endswith(_BUILD_SCRIPTS)] if has_assembly else []
    subject.library.load(subject.tree, scripts)
    texts = list(filter(_KNOWS_OF_AMD.search, (subject.library.source(subject.tree, path).text for path in scripts)))
    return had_assembly | {start for start in has_assembly if any(name_of(start) in text for text in texts)}
