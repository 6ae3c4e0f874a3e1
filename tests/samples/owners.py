"""Generates `owners.jsonl.gz`: two weeks of an HTCondor pool with six owners. Run it in place.

Each owner stands for something that a report has to get right. No real job is behind any record.
"""

import gzip
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Ad = dict[str, Any]

START_S = 1_780_000_000
DAY_S = 86_400
rng = random.Random(1)

REMOVED = {"JobStatus": 3, "ExitCode": None, "LastJobStatus": 5}
KILLED_FOR_MEMORY = REMOVED | {"LastHoldReasonCode": 34, "LastHoldReasonSubCode": 102}
KILLED_FOR_TIME = REMOVED | {"LastJobStatus": 2, "RemoveReason": "Removed due to wall clock limit"}
HELD = {"JobStatus": 5, "ExitCode": None}
HELD_FOR_MEMORY = HELD | {"HoldReasonCode": 34, "HoldReasonSubCode": 102}


def about(value: float) -> int:
    return round(value * rng.uniform(0.85, 1.0))


def job(owner: str, program: str, minutes: float, used_mb: float, **changes: Any) -> Ad:
    """A success on one busy core, which asked for 4,000 MB and 600 min."""
    start_s, wall_s = START_S + rng.randrange(14 * DAY_S), about(60 * minutes)
    start_s = changes.pop("start_s", start_s)
    ad = {
        "Owner": owner,
        "AcctGroup": "biology" if owner in ("user1", "user4") else "physics",
        "Cmd": f"/home/{owner}/{program}",
        "JobUniverse": 5,
        "ShouldTransferFiles": "YES",
        "JobStatus": 4,
        "ExitCode": 0,
        "NumJobStarts": 1,
        "QDate": start_s - start_s % (DAY_S // 2),
        "JobCurrentStartDate": start_s,
        "EnteredCurrentStatus": start_s + wall_s,
        "LastRemoteWallClockTime": wall_s,
        "RemoteWallClockTime": wall_s * (1 + (changes.get("NumJobStarts", 1) - 1) / 2),
        "RemoteUserCpu": round(0.97 * wall_s),
        "ResidentSetSize_RAW": 1024 * about(used_mb),
        "RequestCpus": 1,
        "RequestMemory": 4000,
        "MaxWallTimeMins": 600,
    } | changes
    ad.setdefault("MemoryProvisioned", ad["RequestMemory"])
    return {name: value for name, value in ad.items() if value is not None}


def user1() -> Iterator[Ad]:
    """Four jobs make nearly all the waste, and one job is from 400 days earlier."""
    for _ in range(4):
        yield job("user1", "assembly", 2800, 3600, RequestMemory=256_000, MaxWallTimeMins=4320)
    yield from (job("user1", "qc", 10, 1700) for _ in range(200))
    yield job("user1", "qc", 10, 1700, start_s=START_S - 400 * DAY_S)


def user2() -> Iterator[Ad]:
    """Sixteen wasteful tasks."""
    for index, letter in enumerate("abcdefghijklmnop"):
        for _ in range(25):
            yield job("user2", f"scan_{letter}", 90, 500 + 100 * index, RequestMemory=16_000)


def user3() -> Iterator[Ad]:
    """Serial code on 32 cores, with the right memory."""
    yield from (job("user3", "model", 60, 3900, RequestCpus=32) for _ in range(200))


def user4() -> Iterator[Ad]:
    """Needs that follow the input, and one program with two requests."""
    for _ in range(400):
        size = round(rng.uniform(5, 55) ** 2)
        asked = {"RequestMemory": 16_000, "TransferInputSizeMB": size}
        yield job("user4", "align", 10 + size / 20, 300 + 3 * size, **asked)
    for _ in range(200):
        yield job("user4", "call", 15, 550, RequestMemory=2000, MaxWallTimeMins=120)
        yield job("user4", "call", 300, 12_000, RequestMemory=32_000, MaxWallTimeMins=1200)


def user5() -> Iterator[Ad]:
    """Jobs that jobsizer edited: one task gained, and one was harmed in four ways."""

    def lowered_to(mb: int) -> Ad:
        applied = f"RequestMemory={mb} TransformBody_RequestMemory=a\x1eb"
        own = {"JobSizerOriginalRequestMemory": 8000, "JobSizerApplied": applied}
        return own | {"RequestMemory": mb, "MemoryProvisioned": -(-mb // 128) * 128}

    yield from (job("user5", "render", 60, 900, **lowered_to(1000)) for _ in range(200))
    yield from (job("user5", "train", 60, 450, **lowered_to(500)) for _ in range(40))
    second_run = {"JobSizerMemory": 500, "NumJobStarts": 2}
    climbed = second_run | {"JobSizerClimbedTo": 2000, "RequestMemory": 2000}
    climbed |= {"JobSizerSecondTrials": 1, "JobSizerKilledAt": 512}
    rerun = second_run | {"NumJobCompletions": 2, "RequestMemory": 8000}
    for num_jobs, used_mb, changes in [
        (6, 1500, climbed | {"MemoryProvisioned": 2048}),
        (3, 3000, rerun | {"MemoryProvisioned": 8064}),
        (5, 512, KILLED_FOR_MEMORY),
        (2, 512, HELD_FOR_MEMORY),
    ]:
        for _ in range(num_jobs):
            yield job("user5", "train", 60, used_mb, **lowered_to(500) | changes)


def user6() -> Iterator[Ad]:
    """Requests that are too small, a time limit that is not the request, and no sandbox."""
    small = {"RequestMemory": 1000}
    yield from (job("user6", "merge", 30, 980, **small) for _ in range(40))
    yield from (job("user6", "merge", 20, 1000, **small | KILLED_FOR_MEMORY) for _ in range(12))
    yield job("user6", "merge", 20, 1000, **small | HELD_FOR_MEMORY)
    yield job("user6", "merge", 5, 600, **small | HELD | {"HoldReasonCode": 1})
    yield from (job("user6", "probe", 0.2, 3500) for _ in range(12))
    yield from (job("user6", "probe", 0.25, 3500, **KILLED_FOR_TIME) for _ in range(3))
    yield from (job("user6", "append", 45, 700, ShouldTransferFiles="NO") for _ in range(60))


def main() -> None:
    ads = [ad for owner in (user1, user2, user3, user4, user5, user6) for ad in owner()]
    ads.sort(key=lambda ad: ad["EnteredCurrentStatus"])
    for cluster, ad in enumerate(ads, start=1):
        ad["GlobalJobId"] = f"schedd.example.org#{cluster}.0#{ad['QDate']}"
    text = "".join(json.dumps(ad) + "\n" for ad in ads)
    Path(__file__).with_suffix(".jsonl.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
