"""Which of the traces at hand are the ranks of the job, and which number each has.

A folder collects more than its job: converted copies, a merged file, the trace of a front end or of an earlier run.
These are left out before any rank is numbered.
"""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from gpuwhy.answers.ranks.digest import RankDigest
from gpuwhy.support.units import counted

_RANK_IN_NAME = re.compile(r"(?<![a-z])(?:rank|worker)[-_.]?(\d{1,9})(?!\d)", re.IGNORECASE)
_SAVED_SUFFIX = ".gpuwhy"

# This maps each digest, by its position among all, to the rank that it states or to None.
_Claims: TypeAlias = dict[int, int | None]


@dataclass(frozen=True)
class LeftOutFile:
    """This is a file, or a process in one, that a job's report does not use. It is unreadable, a stray or a repeat."""

    file: str
    reason: str


class Membership(NamedTuple):
    """`by_rank` is in the order of the ranks. Unless they `are_stated`, they are numbered in the order of the files."""

    by_rank: dict[int, RankDigest]
    are_stated: bool
    left_out: list[LeftOutFile]


class _Family(NamedTuple):
    """The ranks of one job agree in these traits. What a family of stated ranks was recorded with does not matter."""

    is_stated: bool
    world_size: int | None = None
    tracer: str | None = None
    communicates: bool | None = None


def membership_of(digests: Sequence[RankDigest]) -> Membership:
    roll = _Roll(digests)
    claims = roll.without_strays(roll.claims(roll.originals()))
    are_stated = None not in claims.values()
    positions = roll.one_for_each_rank(claims) if are_stated else dict(enumerate(sorted(claims)))
    return Membership({rank: digests[position] for rank, position in positions.items()}, are_stated, roll.left_out())


def _rank_in_name(file: str) -> int | None:
    match = _RANK_IN_NAME.search(Path(file).name)
    return int(match[1]) if match else None


def _with_gaps_filled(stated: _Claims, named: _Claims, world_size: int) -> _Claims:
    """Give the traces that state no rank those in their names, if the other files are named for their ranks too."""
    if any(rank not in (None, named[position]) for position, rank in stated.items()):
        return stated
    missing = {rank for rank in named.values() if rank is not None and rank < world_size} - set(stated.values())
    return stated | {position: rank for position, rank in named.items() if rank in missing}


def _is_copy(copy: RankDigest, original: RankDigest) -> bool:
    """Tell whether one of two digests of a process, with the same start, repeats the other or a part of it."""
    if len({_rank_in_name(copy.file), _rank_in_name(original.file)} - {None}) > 1:
        return False
    return copy.identity.records < original.identity.records or copy.identity.checksum == original.identity.checksum


class _Roll:
    """Each stage takes the positions of some digests, returns those that remain, and notes why the others do not."""

    def __init__(self, digests: Sequence[RankDigest]) -> None:
        self._digests = digests
        self._ranks_in_file = Counter(digest.file for digest in digests)
        self._reasons: dict[int, str] = {}

    def originals(self) -> list[int]:
        """Leave out the copies of other traces."""
        kept: dict[tuple[str, int, int, int | None], list[int]] = defaultdict(list)
        for position in sorted(range(len(self._digests)), key=self._preference):
            digest = self._digests[position]
            identity = digest.identity
            alike = kept[identity.tracer, identity.zero_ns, identity.process, identity.rank]
            original = next((other for other in alike if _is_copy(digest, self._digests[other])), None)
            if original is None:
                alike.append(position)
            else:
                self._reasons[position] = f"is the same recording as {self._digests[original].file}"
        return [position for position in range(len(self._digests)) if position not in self._reasons]

    def _preference(self, position: int) -> tuple[int, int, bool]:
        """Sort a rank's own file before a merged one, the whole before a part, and the original before a conversion."""
        digest = self._digests[position]
        return self._ranks_in_file[digest.file], -digest.identity.records, digest.file.endswith(_SAVED_SUFFIX)

    def claims(self, positions: list[int]) -> _Claims:
        """Return the ranks that the traces state, or else those in the names of their files."""
        stated = {position: self._digests[position].identity.rank for position in positions}
        for position in self._with_inherited_ranks(positions):
            stated[position] = None
        named = {position: self._named_rank(position) for position in positions}
        if any(rank is not None for rank in stated.values()):
            size = max(self._digests[position].identity.world_size or 0 for position in positions)
            return _with_gaps_filled(stated, named, size)
        files_with_rank = Counter(rank for rank in named.values() if rank is not None)
        # Where every number comes twice, as in node0_rank0 and node1_rank0, each machine has counted its own ranks.
        are_ranks = 1 in files_with_rank.values() and (len(files_with_rank) > 1 or len(positions) == 1)
        return named if are_ranks else stated

    def _named_rank(self, position: int) -> int | None:
        file = self._digests[position].file
        return _rank_in_name(file) if self._ranks_in_file[file] == 1 else None

    def _with_inherited_ranks(self, positions: list[int]) -> list[int]:
        """Return the workers that state their parent's rank, as all that one task starts have its SLURM_PROCID."""
        stating = [position for position in positions if self._digests[position].identity.rank is not None]
        identities = [self._digests[position].identity for position in stating]
        has_world = any((identity.world_size or 1) > 1 for identity in identities)
        if len(stating) > 1 and len({identity.rank for identity in identities}) == 1 and not has_world:
            return stating
        claims_by_file: dict[str, Counter[int | None]] = defaultdict(Counter)
        for position, identity in zip(stating, identities, strict=True):
            claims_by_file[self._digests[position].file][identity.rank] += 1
        return [position for position in stating if min(claims_by_file[self._digests[position].file].values()) > 1]

    def without_strays(self, claims: _Claims) -> _Claims:
        """Keep the family that is most like a job. Where several are as much so, the user meant them all."""
        sizes = Counter(self._digests[position].identity.world_size for position in claims)
        usual_size = next((size for size, _ in sizes.most_common() if size), None)
        families: dict[_Family, list[int]] = defaultdict(list)
        for position, rank in claims.items():
            identity = self._digests[position].identity
            if rank is None:
                family = _Family(False, tracer=identity.tracer, communicates=identity.communicates)
            else:
                family = _Family(True, world_size=identity.world_size or usual_size)
            families[family].append(position)

        def likeness(family: _Family) -> tuple[bool, bool, int, bool]:
            members = families[family]
            communicates = any(self._digests[position].identity.communicates for position in members)
            are_several = len(members) > 1
            return are_several and family.is_stated, are_several and communicates, len(members), family.is_stated

        job = max(families, key=likeness)
        for family, members in families.items():
            if likeness(family) < likeness(job):
                self._reasons |= dict.fromkeys(members, _difference(family, job))
        return {position: rank for position, rank in claims.items() if position not in self._reasons}

    def one_for_each_rank(self, claims: _Claims) -> dict[int, int]:
        """Return the position of each rank. Of several that state one rank, it is the one recorded with the others."""
        claimants: dict[int, list[int]] = defaultdict(list)
        for position, rank in claims.items():
            assert rank is not None
            claimants[rank].append(position)
        undisputed = [alike[0] for alike in claimants.values() if len(alike) == 1] or claimants[min(claimants)][:1]
        began = statistics.median_low(self._digests[position].identity.zero_ns for position in undisputed)

        def misfit(position: int) -> tuple[int, int, tuple[int, int, bool]]:
            digest = self._digests[position]
            return self._ranks_in_file[digest.file], abs(digest.identity.zero_ns - began), self._preference(position)

        chosen = {rank: min(claimants[rank], key=misfit) for rank in sorted(claimants)}
        for rank, position in chosen.items():
            for other in set(claimants[rank]) - {position}:
                self._reasons[other] = f"has rank {rank} too, after {self._name(position)}"
        return chosen

    def _name(self, position: int) -> str:
        digest = self._digests[position]
        is_alone = self._ranks_in_file[digest.file] == 1
        return digest.file if is_alone else f"process {digest.identity.process} of {digest.file}"

    def left_out(self) -> list[LeftOutFile]:
        """Return an entry for each file that is not used at all, and for each unused process of the others."""
        unused = Counter(self._digests[position].file for position in self._reasons)
        entries: dict[str, LeftOutFile] = {}
        for position, reason in sorted(self._reasons.items()):
            file = self._digests[position].file
            subject = file if unused[file] == self._ranks_in_file[file] else f"The {self._name(position)}"
            entries.setdefault(subject, LeftOutFile(file, f"{subject} {reason}."))
        return list(entries.values())


def _difference(stray: _Family, job: _Family) -> str:
    if stray.is_stated != job.is_stated:
        return "states a rank, and the others do not" if stray.is_stated else "states no rank, and the others do"
    if stray.is_stated:
        return f"is from a job of {counted(stray.world_size or 0, 'rank')}, and the others from one of {job.world_size}"
    if stray.tracer != job.tracer:
        return f"was recorded by {stray.tracer}, and the others by {job.tracer}"
    return "has collectives, and the others do not" if stray.communicates else "has no collectives, and the others do"
