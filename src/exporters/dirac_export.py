#!/usr/bin/env python3
"""Write one JSON line per DIRAC job, for `jobsizer feed -` or `jobsizer advise -`.

Run it in a DIRAC client environment with a valid proxy. It only reads.
"""

import argparse
import json
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from datetime import UTC, datetime
from typing import Any, TextIO

# These lists are all that leaves DIRAC: its job records also hold personal data.
ATTRIBUTES = ("JobGroup", "JobType", "VO", "Site", "Status", "MinorStatus", "RescheduleCounter")
DATES = ("StartExecTime", "EndExecTime", "LastUpdateTime", "HeartBeatTime")
PARAMETERS = (
    "WallClockTime(s)",
    "TotalCPUTime(s)",
    "NormCPUTime(s)",
    "ScaledCPUTime(s)",
    "ScaledCPUTime",
    "CPUNormalizationFactor",
)
JDL_FIELDS = (
    "NumberOfProcessors",
    "MinNumberOfProcessors",
    "MaxNumberOfProcessors",
    "CPUTime",
    "MinRAM",
    "MaxRAM",
)

# A job that has not started has nothing to measure, and would still cost two calls.
STARTED = ["Running", "Stalled", "Completing", "Completed", "Done", "Failed", "Killed"]

Record = dict[str, Any]


class CallError(Exception):
    """DIRAC did not give what was asked for."""


def call(client: Any, method: str, *args: object) -> Any:
    """Return the value of a remote call. DIRAC's RPC takes positional arguments only."""
    try:
        result = getattr(client, method)(*args)
    except Exception as error:  # Transports raise their own types instead of returning S_ERROR.
        raise CallError(f"{method}: {error!r}") from error
    if not result["OK"]:
        raise CallError(f"{method}: {result['Message']}")
    return result["Value"]


def utc_text(value: datetime | str) -> str:
    """Spell a time as DIRAC's database does. A time without a zone is UTC already."""
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    if moment.tzinfo:
        moment = moment.astimezone(UTC)
    return moment.strftime("%Y-%m-%d %H:%M:%S")


def is_known(value: object) -> bool:
    """JSON has no NaN or infinity, and DIRAC can spell SQL's NULL as "None"."""
    if isinstance(value, float):
        return math.isfinite(value)
    return value not in (None, "", "None")


def pick(source: Record, names: tuple[str, ...]) -> Record:
    return {name: source[name] for name in names if is_known(source.get(name))}


def jdl_fields(jdl: str) -> Record:
    from DIRAC.Core.Utilities.ClassAd.ClassAdLight import ClassAd

    # Without its processor count a job's wall time would be misread, so the JDL is required.
    if not jdl or not (ad := ClassAd(jdl)).isOK():
        raise CallError("getJobJDL: no readable JDL")
    return pick({name: ad.getAttributeString(name) for name in JDL_FIELDS}, JDL_FIELDS)


def vo_of(attributes: Record) -> Record:
    """Before DIRAC 9 a job names no VO, and its default job group would look like a task."""
    from DIRAC.ConfigurationSystem.Client.Helpers.Registry import getVOForGroup

    group = attributes.get("OwnerGroup")
    if not is_known(group):
        return {}
    # Groups are named VO_role by custom, which serves where the registry does not know one.
    return {"VO": getVOForGroup(group) or str(group).split("_")[0]}


def job_record(client: Any, job_id: int, attributes: Record, parameters: Record) -> Record:
    # False asks for the JDL that the job ran with, which has the server's defaults filled in.
    jdl = call(client, "getJobJDL", job_id, False)
    heartbeats = call(client, "getJobHeartBeatData", job_id)
    return {
        "JobID": job_id,
        **vo_of(attributes),
        **pick(attributes, ATTRIBUTES),
        **{name: utc_text(value) for name, value in pick(attributes, DATES).items()},
        **pick(parameters, PARAMETERS),
        **jdl_fields(jdl),
        "HeartBeatData": [
            [name, value, utc_text(time)]
            for name, value, time in heartbeats
            if name == "MemoryUsed" and is_known(value)
        ],
    }


def batch_lines(
    client: Any, job_ids: list[int], report: Callable[[int, Exception], None]
) -> Iterator[str]:
    """Yield a line for each job that can be read whole, and report each of the others."""
    try:
        # Over HTTPS the keys arrive as strings, and the client converts only the parameters'.
        summaries = {int(k): v for k, v in call(client, "getJobsSummary", job_ids).items()}
        parameters = call(client, "getJobParameters", job_ids)
    except CallError as error:
        if len(job_ids) == 1:
            report(job_ids[0], error)
        else:
            # One bad job can fail the call for its whole batch.
            for job_id in job_ids:
                yield from batch_lines(client, [job_id], report)
        return
    for job_id in job_ids:
        if job_id not in summaries:
            continue  # Removed from DIRAC since it was listed: asking again would not help.
        try:
            record = job_record(client, job_id, summaries[job_id], parameters.get(job_id, {}))
            yield json.dumps(record, allow_nan=False)
        except (CallError, TypeError, ValueError) as error:
            report(job_id, error)


def export(client: Any, options: argparse.Namespace, out: TextIO) -> int:
    """Write the selected jobs' records, and return how many jobs could not be read."""
    listed = list(call(client, "getJobs", {"Status": STARTED}, options.since))
    if options.all_running:
        listed += call(client, "getJobs", {"Status": "Running"})
    job_ids = sorted({int(job_id) for job_id in listed})
    written = failed = 0

    def report(job_id: int, error: Exception) -> None:
        nonlocal failed
        failed += 1
        print(f"dirac_export: job {job_id}: {error}", file=sys.stderr)

    for start in range(0, len(job_ids), options.batch_size):
        for line in batch_lines(client, job_ids[start : start + options.batch_size], report):
            print(line, file=out, flush=True)
            written += 1
    print(f"dirac_export: {written} jobs written, {failed} failed", file=sys.stderr)
    return failed


def parse_options(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--since",
        required=True,
        metavar="TIME",
        help="export jobs updated at or after this ISO 8601 time (UTC unless it names a zone)",
    )
    parser.add_argument(
        "--all-running",
        action="store_true",
        help="also export every running job: DIRAC does not count a heartbeat as an update",
    )
    parser.add_argument(
        "--batch-size", type=int, default=200, metavar="N", help="jobs per bulk call (default 200)"
    )
    options = parser.parse_args(argv)
    try:
        options.since = utc_text(options.since)
    except ValueError:
        parser.error(f"--since: {options.since!r} is not a time such as '2026-12-20 14:05:00'")
    if options.batch_size < 1:
        parser.error("--batch-size must be at least 1")
    return options


def connect() -> Any:
    try:
        import DIRAC

        DIRAC.initialize()
        from DIRAC.WorkloadManagementSystem.Client.JobMonitoringClient import JobMonitoringClient
    except Exception as error:  # A missing package, configuration or proxy each has its own type.
        raise CallError(f"cannot start the DIRAC client: {error}") from error
    return JobMonitoringClient()


def main(argv: list[str] | None = None) -> int:
    options = parse_options(argv)
    out = sys.stdout
    # DIRAC logs to whatever sys.stdout is when it is imported, hence the late imports.
    with redirect_stdout(sys.stderr):
        try:
            return 1 if export(connect(), options, out) else 0
        except CallError as error:
            print(f"dirac_export: {error}", file=sys.stderr)
        except BrokenPipeError:
            print("dirac_export: the reader closed the pipe", file=sys.stderr)
            # Python flushes stdout again at exit, which would print a traceback.
            os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())
    return 1


if __name__ == "__main__":
    sys.exit(main())
