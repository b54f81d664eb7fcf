"""Made-up input for the status page: a team as it might be, and the worst that teammates could report."""

import itertools
import random

from provision.agent.shared_walk.area_report import (
    AreaReport,
    DayUsage,
    Forecast,
    Grown,
    Growth,
    Remaining,
    WrongFolder,
)
from provision.agent.upkeep.usage_records import Candidates, FileUsage, FolderUsage, OwnerUsage
from provision.schedules.area_status import AreaStatus
from provision.schedules.status import Finding, JobStatus, MemberStatus, ReleaseStatus, TeamStatus

NOW, DAY, GIB, TIB = 1_790_067_600, 86400, 2**30, 2**40
NIGHT = NOW - 6 * 3600
JOIN, UPDATE, RUN = "/work/team/.provision/join", "provision update", "provision schedule run nightly --me"
HOSTILE_NAMES = [
    "</script><script>window.broken = 1</script>",
    '"><img src=x onerror="window.broken = 1">',
    "<!--<script>'&amp;{{ 7 * 7 }}",
    "__proto__",
    "constructor",
    "bell\a\x1b[31m\n\0",
    "photo\u202egpj.exe",
    "\u05e9\u05dc\u05d5\u05dd",
    "latin\udce9\udcff\ud800",
    "W" * 255,
]

_OWNERS = {"ual01": 0.37, "ual07": 0.26, "ual12": 0.17, "ual23": 0.11, "ual03": 0.07, "ual42": 0.02}
# With shares of the bytes and of the inodes, and the first subfolders.
_TOP_FOLDERS = {
    "datasets": (0.38, 0.27, "images speech web_text video benchmarks"),
    "checkpoints": (0.25, 0.02, "base_7b finetune ablations distilled"),
    "users": (0.16, 0.17, "lead intern postdoc student former"),
    "envs": (0.07, 0.42, "torch jax tools legacy"),
    "results": (0.06, 0.04, "paper sweeps plots"),
    "cache": (0.04, 0.05, "pip conda models"),
    "code": (0.015, 0.02, "trainer eval"),
}
_SUBFOLDERS = ["train", "raw", "v2", "shards", "valid", "logs"]


def _folders(size, inodes, count, dice):
    found = [FolderUsage("", "ual01", size, inodes, NIGHT, NIGHT)]

    def add(parent, name, of_bytes, of_inodes):
        changed = NIGHT - dice.choice([0, 1, 5, 30, 140, 320]) * DAY
        amounts = int(parent.bytes * of_bytes), max(1, int(parent.inodes * of_inodes))
        path = f"{parent.path}/{name}".lstrip("/")
        found.append(FolderUsage(path, dice.choice(list(_OWNERS)), *amounts, changed, dice.uniform(changed, NIGHT)))

    for name, (of_bytes, of_inodes, _) in _TOP_FOLDERS.items():
        add(found[0], name, of_bytes, of_inodes)
    for parent in itertools.islice(found, 1, None):  # it grows meanwhile
        if len(found) >= count:
            break
        names = _TOP_FOLDERS[parent.path][2].split() if parent.path in _TOP_FOLDERS else dice.sample(_SUBFOLDERS, 3)
        left = 1
        for name in names:
            part = left * dice.uniform(0.35, 0.6)
            add(parent, name, part, part * dice.uniform(0.8, 1))
            left -= part
    return found[:count]


def _history(size, inodes, days, dice):
    history, scale, parts = [], 1, _OWNERS
    for ago in range(days):
        owners = {owner: int(size * scale * part / sum(parts.values())) for owner, part in parts.items() if ago < 30}
        if not 120 < ago < 136:  # the cluster was down
            history.append(DayUsage(NIGHT - ago * DAY, int(size * scale), int(inodes * scale**0.6), owners))
        scale *= 1.14 if ago == 75 else 1 - dice.choice([0, 0.001, 0.002, 0.003, 0.012])
        parts = {owner: part * dice.choice([1, 1, 1, 1.04, 0.94]) for owner, part in parts.items()}
    return history[::-1]


def _growth(history, days):
    if len(history) <= days:
        return None
    then, now = history[-1 - days], history[-1]
    size, inodes = now.bytes - then.bytes, now.inodes - then.inodes
    folders = [
        Grown("checkpoints/finetune/v2", size * 7 // 10, inodes // 20, days > 1, False),
        Grown("datasets/speech", size * 2 // 10, inodes * 8 // 10, False, False),
        Grown("checkpoints", size // 10, inodes // 10, False, True),
    ]
    owners = [Grown(owner, now.owners[owner] - then.owners[owner], 0, False, False) for owner in _OWNERS]
    return Growth(then.time, size, inodes, folders, owners)


def _forecast(unit, used, limit, per_day):
    days = (limit - used) / per_day
    return Forecast("", unit, limit, used, per_day, NIGHT + days * DAY if 0 <= days < 365 else None, False)


def sample_area(path="/work/team", size=int(4.6 * TIB), inodes=1_840_312, limits=(5 * TIB, 3_000_000), days=365):
    dice = random.Random(path)
    folders, history = _folders(size, inodes, 2500, dice), _history(size, inodes, days, dice)
    deep = sorted((one for one in folders if one.path.count("/") == 2), key=lambda one: -one.bytes)
    caches = [one for one in deep if one.path.startswith("cache/")]
    candidates = Candidates(
        [FileUsage(f"{one.path}/part-0.tar", one.owner, one.bytes // 9, one.changed) for one in deep[:10]],
        [one for one in deep if one.changed < NOW - 90 * DAY][:5],
        caches,
        len(caches),
        sum(one.bytes for one in caches),
        sum(one.inodes for one in caches),
        sorted(deep, key=lambda one: -one.inodes)[:10],
    )
    owners = [OwnerUsage(owner, int(size * part), int(inodes * part)) for owner, part in _OWNERS.items()]
    forecasts = [_forecast("bytes", size, limits[0], size / 280), _forecast("inodes", inodes, limits[1], inodes / 900)]
    theirs = [one for one in folders if one.path == "users/former"]
    return AreaReport(
        path,
        path,
        "ual01",
        NIGHT,
        size,
        inodes,
        0,
        folders,
        owners,
        _growth(history, 1),
        _growth(history, 7),
        history,
        forecasts,
        candidates,
        [WrongFolder("ual07", "datasets", 312, "datasets/speech/raw/0001.wav")],
        [Remaining(*owners[4], 2, ["users/former/notes.txt", "users/former/run.sh"], [], theirs)],
    )


def _job(state="waiting", reason=""):
    return JobStatus("nightly", "alpha", state, reason, NIGHT, 0, [])


def sample_team():
    wrong = Finding("owns 312 wrong entries in /work/team (seen by ual01)", [RUN])
    members = [
        MemberStatus("ual03", "former", "left", 9, NOW - 80 * DAY),
        MemberStatus(
            "ual07",
            "intern",
            "behind",
            12,
            NOW - 16 * DAY,
            update_with=UPDATE,
            jobs=[_job()],
            findings=[wrong],
            commands=[UPDATE, RUN],
        ),
        MemberStatus("ual01", "lead", "current", 14, NOW - 2 * DAY, jobs=[_job()]),
        MemberStatus("ual42", "new_user", "never", update_with=JOIN, commands=[JOIN]),
        MemberStatus("ual12", "postdoc", "current", 14, NOW - DAY, jobs=[_job()]),
        MemberStatus("ual23", "student", "current", 14, NOW - DAY, jobs=[_job()]),
    ]
    usage = [
        sample_area(),
        sample_area("/scratch/team", 21 * TIB, 5_402_118, (50 * TIB, 5_000_000)),
        sample_area("/store/team", 38 * TIB, 61_204, (100 * TIB, 100_000), days=12),
        sample_area("/flash/team", 310 * GIB, 12_930, (TIB, 100_000), days=1),
    ]
    return TeamStatus(
        "/work/team/.provision-status",
        ["lead@alpha"],
        NOW,
        ReleaseStatus("/work/team/.provision", 14, NOW - 2 * DAY, "ual01", "Add the shared torch environment"),
        [AreaStatus(area.path, area.inodes, "ual01", NIGHT, 18, []) for area in usage],
        usage,
        members,
    )


def hostile_name(number):
    """255 characters that grow when they are escaped, and that start with the number."""
    return f"{number} {HOSTILE_NAMES[number % len(HOSTILE_NAMES)]}".replace("/", "\\").ljust(
        255, '<"\udcff&'[number % 4]
    )[:255]


def worst_area(folder_count=2500, people=500):
    dice = random.Random(0)
    numbers = itertools.cycle([GIB, 0, 10**400, 7 * TIB, -5, 3, 12345678])
    times = itertools.cycle([NIGHT, 0, 1e300, -1e18, float("nan"), float("inf"), 10**400, NOW + DAY])
    logins, folders = [hostile_name(number) for number in range(people)], []
    for number in range(folder_count):
        parent = dice.choice(folders).path if number > 20 else ""
        path = f"{parent}/{hostile_name(number)}" if 0 < len(parent) < 5 * 256 else hostile_name(number)
        folders.append(
            FolderUsage(path, logins[number % people], next(numbers), next(numbers), next(times), next(times))
        )
    some, owners = folders[-50:], dict(zip(logins, numbers, strict=False))
    paths = [one.path for one in some]
    grown = [Grown(name, next(numbers), -next(numbers), True, True) for name in paths + logins]
    growth = Growth(next(times), 10**400, -(10**400), grown[:50], grown[50:])
    history = [DayUsage(NIGHT - ago * DAY, next(numbers), next(numbers), owners) for ago in range(365, 0, -1)]
    return AreaReport(
        "",
        "",
        logins[0],
        next(times),
        9 * TIB,
        10**400,
        10**400,
        folders + some,
        [OwnerUsage(login, size, next(numbers)) for login, size in owners.items()],
        growth,
        growth,
        history + [DayUsage(next(times), 1, 1, {}) for _ in range(8)],
        [
            Forecast(path, unit, next(numbers), next(numbers), next(times), next(times), False)
            for path in ["", *paths[:10]]
            for unit in ("bytes", "inodes")
        ],
        Candidates([FileUsage(*one[:3], one.changed) for one in some], some, some, 10**400, -1, 0, some),
        [WrongFolder(login, paths[0], next(numbers), paths[1]) for login in logins],
        [Remaining(login, next(numbers), 0, 10**400, paths, paths, some) for login in logins[:20]],
    )


def worst_team(areas=30, people=500, folders=2500):
    """Everybody must act, each for reasons and with a command of their own."""
    area = worst_area(folders, people)
    usage = [area._replace(key=str(number), path=f"/{hostile_name(number)}") for number in range(areas)]
    members = []
    for number in range(people):
        name, commands = hostile_name(number), [UPDATE, f"provision schedule run job-{number} --me"]
        findings = [Finding(f"owns {number} wrong entries in {one.path}", []) for one in usage]
        jobs = [JobStatus(name, name, "overdue", name, 1e300, 1, [name])]
        members.append(
            MemberStatus(name, None, "failed", 10**400, 1e300, False, name, UPDATE, jobs, findings, commands)
        )
    name = hostile_name(1)
    return TeamStatus(
        name,
        [name],
        NOW,
        ReleaseStatus(name, 10**400, -1e300, name, name * 20),
        [AreaStatus(one.path, 10**400, name, float("nan"), -1, []) for one in usage],
        usage,
        members,
        for_maintainers=[hostile_name(number) for number in range(people)],
    )
