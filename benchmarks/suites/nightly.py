"""What a night costs a team: its metadata calls, on a local disk and on NFS, and the time of its one walk."""

import json
import shlex
import statistics
from collections.abc import Iterator

from benchmarks.harness import PROVISION, Bench, Figure, require, timed
from benchmarks.nightly_team import NightlyTeam
from provision.agent.tools.walk.limits import cores
from provision.cli.status_page.page import render_page
from tests.lab.nfs import Guest, NfsSite
from tests.support.team_statuses import worst_team

MEMBERS, ENTRIES, ROUNDS = 25, 1_000_000, 5
NFS_MEMBERS, NFS_FOLDERS = 4, 100
BARE_CALLS = """
import glob, os, sys
for folder in [path for top in sys.argv[1:] for path in glob.glob(os.path.abspath(top) + "/*")]:
    os.chdir(folder)
    names = os.listdir()
    list(map(os.lstat, names)), list(map(os.listxattr, names))
"""


def local_disk(bench: Bench) -> Iterator[Figure]:
    team = NightlyTeam(bench, MEMBERS, ENTRIES)
    tree, walker = team.tree, team.members[0]
    finds, walks, floors = [], [], []
    for _ in range(ROUNDS):
        tree.spoil()
        finds.append(tree.find(len(tree.wrong)))
        walks.append(team.run_job(walker))
        team.require_walked()
        floors.append(tree.over_ssh(f"ls | xargs -P{cores()} -n25 python3 -ISc {shlex.quote(BARE_CALLS)}")[0])
    find, walk = statistics.median(finds), statistics.median(walks)
    yield Figure(f"the walker's whole job, {ENTRIES:,} entries, 1% wrong", walk, "s")
    yield Figure("  its time over that of a read-only find", walk / find, at_most=1.3)
    yield Figure("  the same for its two calls per entry alone, from Python", statistics.median(floors) / find)
    tree.spoil()
    yield Figure("  the memory of all its processes", team.walker_megabytes(), "MB", at_most=150)

    tree.spoil()
    calls = [team.metadata_calls(member) / tree.entries for member in team.members]
    tree.require_fixed()
    yield Figure(f"metadata calls per entry, a night of {MEMBERS} members", sum(calls), "", at_most=3)
    yield Figure("  the walker's", calls[0], "")
    yield Figure("  the mean of six nights, of which one has a second walk", sum(calls) + calls[0] / 6, "", at_most=3)
    page = bench.scratch / "status.html"
    team.provision("status", "--html", page, by=[walker])
    yield Figure("the page for this team", page.stat().st_size / 1e6, "MB", at_most=2)
    largest = render_page([worst_team()]).encode()
    yield Figure("  for 500 members and 30 areas with the longest names", len(largest) / 1e6, "MB", at_most=2)
    team.add_jobs([walker], "-e", "share_walks=false")
    tree.spoil()
    yield Figure(
        "metadata calls per entry of one member who walks alone", team.metadata_calls(walker) / tree.entries, ""
    )


def on_nfs(bench: Bench, nfs: NfsSite) -> Iterator[Figure]:
    """Each member has a login node, and so a cache, of their own."""
    members = [nfs.account() for _ in range(NFS_MEMBERS)]
    group, area = nfs.team(*members)
    hosts = {node.name: {"ansible_user": member.name} for node, member in zip(nfs.nodes, members, strict=True)}
    inventory = bench.scratch / "nfs.json"
    inventory.write_text(json.dumps({"all": {"hosts": hosts, "vars": {"team_group": group, "team_work": str(area)}}}))
    for number, member in enumerate(members):
        folders = f"{area}/set{number}/part{{1..{NFS_FOLDERS // NFS_MEMBERS}}}"
        nfs.server.run(member, f"umask 002; mkdir -p {folders}; for part in {folders}; do touch $part/f{{1..99}}; done")

    def night(*words: str) -> float:
        nfs.server.run(None, f"chmod 644 {area}/*/*/f1; sync; echo 3 > /proc/sys/vm/drop_caches")
        total = 0
        for node in nfs.nodes:
            with node.counting("/area") as calls:
                run = [PROVISION, "run", "nightly.yml", "-l", node.name, "-i", inventory, *words]
                timed([*run, "--ssh-config", nfs.ssh_config], (0, 3))
            total += calls.total()
        require(not nfs.server.run(None, f"find {area}/set* ! -perm -g+rw").stdout, "wrong entries were left")
        return total / (100 * NFS_FOLDERS)

    shared, alone = night(), night("-e", "share_walks=false")
    yield Figure(
        f"NFSv{nfs.version} calls per entry, {NFS_MEMBERS} members on {100 * NFS_FOLDERS:,} entries",
        shared,
        "",
        at_most=3,
    )
    yield Figure("  the same when each walks alone", alone, "")


def measure(bench: Bench) -> Iterator[Figure]:
    yield from local_disk(bench)
    with Guest().held() as guest:
        for version in ("3", "4.2"):
            with guest.turn(), NfsSite(guest, version) as nfs:
                yield from on_nfs(bench, nfs)
