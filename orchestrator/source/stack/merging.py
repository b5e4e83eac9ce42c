"""Three-way merges in a bare repository, including those that a squash merge upstream has made look like conflicts."""

from dataclasses import dataclass

from orchestrator.source.git import CommitId, PrNumber, Repo, TreeId

_SQUASH_SEARCH_DEPTH = 100
_ANY_DATE = 2**31 - 1
_DIFF = ("-p", "-U0", "--no-renames", "--full-index")


@dataclass(frozen=True)
class Merged:
    tree: TreeId
    conflicts: list[str]


def merge(repo: Repo, ours: CommitId, theirs: CommitId) -> Merged:
    options = ("--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
    done = repo.call("merge-tree", *options, ours, theirs, ok=(0, 1))
    tree, *files = done.stdout.decode(errors="replace").split("\0")
    conflicts = [name for name in files if name]
    return Merged(TreeId(tree), conflicts or ["(a renamed folder)"] * done.returncode)


def commit_merge(repo: Repo, tree: TreeId, parents: list[CommitId], message: str, date: int) -> CommitId:
    """The same inputs give the same commit, on any controller."""
    identity = {"NAME": "train", "EMAIL": "train@localhost", "DATE": f"@{date} +0000"}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
    options = [word for parent in parents for word in ("-p", parent)]
    return CommitId(repo.call("commit-tree", tree, *options, "-m", message, env=env).stdout.decode().strip())


def merge_since(repo: Repo, landed: CommitId, ours: CommitId, tree: TreeId, head: CommitId) -> Merged:
    """Merge into `tree`, which has the history of `ours`, only what `head` has changed since `landed`."""
    return merge(repo, commit_merge(repo, tree, [ours, landed], "Landed already", _ANY_DATE), head)


def merge_past_squashes(repo: Repo, base: CommitId, ours: CommitId, head: CommitId) -> Merged:
    """Merge `head`, leaving out those of its commits that the base took by squash or rebase."""
    merged = merge(repo, ours, head)
    if merged.conflicts and (landed := last_landed(repo, base, head)):
        return merge_since(repo, landed, ours, repo.tree_of(ours), head)
    return merged


def was_squashed(repo: Repo, base: CommitId, number: PrNumber, head: CommitId) -> bool:
    """Has the base a commit that names this PR, holds all of it, and has not been reverted?

    Merging such a PR again can go through cleanly and still add its lines twice, if they have moved since.
    """
    named = f"#{number}([^0-9]|$)"
    naming = repo.text("rev-list", "--reverse", "-E", f"--grep={named}", base, f"^{head}").split()
    if not naming or not (fork := repo.text("merge-base", base, head, ok=(0, 1))):
        return False
    patch = _patch_ids(repo, [f"{head} {fork}"]).keys()
    for squash in map(CommitId, naming[:3]):
        if (landed := _patch_ids(repo, [squash]).keys()) == patch or _holds(repo, squash, head, None):
            break
    else:
        return False
    mentions = ("--all-match", "-i", "-E", "--grep=revert", f"--grep={named}|{squash[:7]}")
    if repo.text("rev-list", *mentions, base, f"^{squash}"):
        return False
    # Undone without a word: merging would then make the very same change again.
    again = merge(repo, base, head)
    if again.conflicts or again.tree == repo.tree_of(base):
        return True
    return _patch_ids(repo, [commit_merge(repo, again.tree, [base], "Merged again", _ANY_DATE)]).keys() != landed


def last_landed(repo: Repo, base: CommitId, head: CommitId) -> CommitId | None:
    """The newest commit of `head` up to which the base took it by squash or rebase."""
    fork = repo.text("merge-base", base, head, ok=(0, 1))
    paths = repo.changed_paths(fork, head) if fork else []
    if not paths:
        return None
    chain = repo.text("rev-list", "--first-parent", "--reverse", f"{fork}..{head}").split()[-_SQUASH_SEARCH_DEPTH:]
    touching = repo.text("rev-list", "--no-merges", "--reverse", f"{fork}..{base}", "--", *paths[:200]).split()
    if not touching:
        return None
    upstream = _patch_ids(repo, touching[:_SQUASH_SEARCH_DEPTH])
    landed: CommitId | None = None
    while chain:
        since_landed = _patch_ids(repo, [f"{commit} {landed or fork}" for commit in chain])
        # Equal patch ids ignore where the lines are; a merge that changes nothing does not.
        matches = [
            commit
            for patch, commit in since_landed.items()
            if patch in upstream and _holds(repo, upstream[patch], commit, landed)
        ]
        if not matches:
            break
        landed = matches[-1]
        chain = chain[chain.index(landed) + 1 :]
    return landed


def _holds(repo: Repo, squash: CommitId, commit: CommitId, landed: CommitId | None) -> bool:
    tree = repo.tree_of(squash)
    merged = merge_since(repo, landed, squash, tree, commit) if landed else merge(repo, squash, commit)
    return merged == Merged(tree, [])


def _patch_ids(repo: Repo, commits: list[str]) -> dict[str, CommitId]:
    """Each line is a commit, optionally followed by the commit to compare it with."""
    patches = repo.call("diff-tree", "--stdin", *_DIFF, stdin="".join(f"{line}\n" for line in commits).encode()).stdout
    pairs = map(str.split, repo.text("patch-id", "--stable", stdin=patches).splitlines())
    return {patch: CommitId(commit) for patch, commit in pairs}
