"""The exporter against DIRAC's real client, encodings, service handler and JDL parser.

Only the connection and the databases behind the handler are replaced.
"""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from unittest.mock import Mock, create_autospec

import DIRAC
import dirac_export
import pytest
from DIRAC import S_ERROR, S_OK
from DIRAC.Core.Base.Client import Client
from DIRAC.Core.Utilities import DEncode, JEncode
from DIRAC.WorkloadManagementSystem.Client import JobStatus
from DIRAC.WorkloadManagementSystem.Service import JobMonitoringHandler as service

JDL = """[
    CPUTime = 86400;
    Executable = "dirac-jobexec";
    InputSandbox = { "a.sh", "b.xml" };
    JobRequirements = [ CPUTime = 1; Owner = "someone"; ];
    MaxNumberOfProcessors = 4;
    MaxRAM = "8000";
    NumberOfProcessors = 4;
    Owner = "someone";
]"""


@dataclass
class Job:
    attributes: dict[str, Any] = field(
        default_factory=lambda: {
            "JobGroup": "00001234",
            "JobType": "MCSimulation",
            "JobName": "someone's job",
            "Owner": "someone",
            "VO": "lhcb",
            "Site": "LCG.Example.org",
            "Status": "Done",
            "MinorStatus": "Execution Complete",
            "RescheduleCounter": 0,
            "StartExecTime": datetime(2026, 12, 20, 10),
            "EndExecTime": datetime(2026, 12, 20, 12),
            "LastUpdateTime": datetime(2026, 12, 20, 12, 0, 5),
            "HeartBeatTime": None,
        }
    )
    parameters: dict[str, Any] = field(
        default_factory=lambda: {
            "WallClockTime(s)": 28800.0,
            "TotalCPUTime(s)": "27000.5",
            "NormCPUTime(s)": 405007,
            "ScaledCPUTime(s)": 432000.0,
            "CPUNormalizationFactor": 15.0,
            "MemoryUsed(MB)": 12.0,
            "LocalAccount": "someone",
        }
    )
    jdl: str | tuple[()] = JDL
    heartbeats: list[tuple[str, Any, str]] = field(
        default_factory=lambda: [
            ("MemoryUsed", "3100.0", "2026-12-20 10:30:00"),
            ("Vsize", "9000000.0", "2026-12-20 10:30:00"),
            ("MemoryUsed", "3400.5", "2026-12-20 11:00:00"),
        ]
    )


class Server:
    """Stands where the RPC connection would, and passes each call to the real handler."""

    def __init__(self, codec: Any) -> None:
        self.codec = codec
        self.jobs = {1: Job(), 2: Job(), 3: Job()}
        self.calls: list[tuple[str, list[Any]]] = []
        self.fault: Callable[[str, list[Any]], Any] = lambda _method, _args: None
        # The constructor wants a live transport.
        self.handler = object.__new__(service.JobMonitoringHandler)
        self.handler.vo = "lhcb"

    def database(self) -> Any:
        db = Mock(spec_set=["selectJobs", "getJobsAttributes", "getJobJDL", "getHeartBeatData"])
        db.selectJobs.side_effect = self.select
        db.getJobsAttributes.side_effect = lambda ids: S_OK(
            {i: self.jobs[i].attributes for i in ids if i in self.jobs}
        )
        db.getJobJDL.side_effect = lambda i, original: S_OK("[]" if original else self.jobs[i].jdl)
        db.getHeartBeatData.side_effect = lambda i: S_OK(self.jobs[i].heartbeats)
        return db

    def select(self, conditions: dict[str, Any], newer: str | None) -> Any:
        return S_OK(
            [
                str(i)
                for i, job in self.jobs.items()
                if job.attributes["Status"] in conditions["Status"]
                and str(job.attributes["LastUpdateTime"]) >= (newer or "")
            ]
        )

    def parameters(self, ids: list[int], _name: None, _vo: str) -> Any:
        return S_OK(
            {i: job.parameters for i, job in self.jobs.items() if i in ids and job.parameters}
        )

    def over_the_wire(self, value: object) -> Any:
        return self.codec.decode(self.codec.encode(value))[0]

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def remote(*sent: object) -> Any:
            args = self.over_the_wire(list(sent))
            self.calls.append((method, args))
            checked = self.handler._RequestHandler__checkExpectedArgumentTypes(method, args)
            if not checked["OK"]:
                return checked
            answer = self.fault(method, args) or getattr(self.handler, f"export_{method}")(*args)
            return self.over_the_wire(answer)

        return remote


@pytest.fixture(params=[DEncode, JEncode], ids=["diset", "https"])
def server(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Server:
    server = Server(request.param)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("opened a connection"))
    monkeypatch.setattr(DIRAC, "initialize", create_autospec(DIRAC.initialize))
    monkeypatch.setattr(Client, "_getRPC", lambda *_, **__: server)
    monkeypatch.setattr(service.JobMonitoringHandler, "jobDB", server.database(), raising=False)
    monkeypatch.setattr(service, "getJobParametersUtility", server.parameters)
    return server


@dataclass
class Outcome:
    status: int
    records: dict[int, dict[str, Any]]
    stderr: str


Export = Callable[..., Outcome]


@pytest.fixture
def export(server: Server, capsys: pytest.CaptureFixture[str]) -> Export:
    def run(*args: str, since: str = "2026-12-20") -> Outcome:
        status = dirac_export.main(["--since", since, *args])
        out, err = capsys.readouterr()
        lines = [json.loads(line, parse_constant=pytest.fail) for line in out.splitlines()]
        records = {record["JobID"]: record for record in lines}
        assert len(records) == len(lines), "a job was written twice"
        return Outcome(status, records, err)

    return run


def test_a_record_holds_the_sizing_fields_and_no_others(export: Export) -> None:
    outcome = export()
    assert (outcome.status, outcome.stderr) == (0, "dirac_export: 3 jobs written, 0 failed\n")
    assert outcome.records[1] == {
        "JobID": 1,
        "JobGroup": "00001234",
        "JobType": "MCSimulation",
        "VO": "lhcb",
        "Site": "LCG.Example.org",
        "Status": "Done",
        "MinorStatus": "Execution Complete",
        "RescheduleCounter": 0,
        "StartExecTime": "2026-12-20 10:00:00",
        "EndExecTime": "2026-12-20 12:00:00",
        "LastUpdateTime": "2026-12-20 12:00:05",
        "WallClockTime(s)": 28800.0,
        "TotalCPUTime(s)": "27000.5",
        "NormCPUTime(s)": 405007,
        "ScaledCPUTime(s)": 432000.0,
        "CPUNormalizationFactor": 15.0,
        "NumberOfProcessors": "4",
        "MaxNumberOfProcessors": "4",
        "CPUTime": "86400",
        "MaxRAM": "8000",
        "HeartBeatData": [
            ["MemoryUsed", "3100.0", "2026-12-20 10:30:00"],
            ["MemoryUsed", "3400.5", "2026-12-20 11:00:00"],
        ],
    }


@pytest.mark.parametrize(
    ("group", "expected"), [("ex_user", "vo.example.org"), ("cta_user", "cta")]
)
def test_a_job_of_dirac_8_gets_its_vo_from_its_group(
    server: Server, export: Export, monkeypatch: pytest.MonkeyPatch, group: str, expected: str
) -> None:
    """Its default job group is the VO's name, and jobsizer skips a job whose two are equal."""
    settings = {"/Registry/Groups/ex_user/VO": "vo.example.org"}
    monkeypatch.setattr(
        DIRAC.gConfig, "getValue", lambda path, default="": settings.get(path, default)
    )
    del server.jobs[1].attributes["VO"]
    for job in server.jobs.values():
        job.attributes["OwnerGroup"] = group
    records = export().records
    assert (records[1]["VO"], records[2]["VO"]) == (expected, "lhcb")
    assert "OwnerGroup" not in records[1]


def test_statuses_and_attributes_are_spelled_as_dirac_spells_them() -> None:
    schema = (Path(DIRAC.__file__).parent / "WorkloadManagementSystem/DB/JobDB.sql").read_text()
    jobs_table = schema.split("CREATE TABLE `Jobs`")[1].split(";")[0]
    names = dirac_export.ATTRIBUTES + dirac_export.DATES
    assert [name for name in names if f"`{name}`" not in jobs_table] == []
    assert set(dirac_export.STARTED) <= set(JobStatus.JOB_STATES)


def test_an_old_job_keeps_its_spellings_and_loses_its_null_dates(
    server: Server, export: Export
) -> None:
    server.jobs[1].parameters = {"ScaledCPUTime": "115.6"}
    server.jobs[1].attributes |= {"EndExecTime": "None", "StartExecTime": "2026-12-20 10:00:00.25"}
    record = export().records[1]
    assert (record["ScaledCPUTime"], record["StartExecTime"]) == ("115.6", "2026-12-20 10:00:00")
    assert "EndExecTime" not in record


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_a_number_that_json_cannot_hold_costs_only_itself(
    server: Server, export: Export, value: float
) -> None:
    server.jobs[1].parameters["NormCPUTime(s)"] = value
    server.jobs[1].heartbeats[0] = ("MemoryUsed", value, "2026-12-20 10:30:00")
    record = export().records[1]
    assert "NormCPUTime(s)" not in record
    assert record["HeartBeatData"] == [["MemoryUsed", "3400.5", "2026-12-20 11:00:00"]]


def test_a_job_without_measurements_is_still_written(server: Server, export: Export) -> None:
    server.jobs[1] = Job(parameters={}, heartbeats=[])
    record = export().records[1]
    assert (record["Status"], record["HeartBeatData"]) == ("Done", [])


def test_only_started_jobs_updated_since_the_time_are_written(
    server: Server, export: Export
) -> None:
    server.jobs[1].attributes["LastUpdateTime"] = datetime(2026, 12, 20, 11, 59)
    server.jobs[2].attributes["Status"] = "Waiting"
    assert list(export(since="2026-12-20T13:00+01:00").records) == [3]


def test_all_running_adds_jobs_that_have_only_sent_heartbeats(
    server: Server, export: Export
) -> None:
    server.jobs[1].attributes |= {"Status": "Running", "LastUpdateTime": datetime(2026, 12, 19)}
    server.jobs[2].attributes["Status"] = "Running"
    assert list(export().records) == [2, 3]
    assert list(export("--all-running").records) == [1, 2, 3]


def test_bulk_calls_are_made_in_batches(server: Server, export: Export) -> None:
    assert list(export("--batch-size", "2").records) == [1, 2, 3]
    for bulk in ("getJobsSummary", "getJobParameters"):
        assert [args[0] for method, args in server.calls if method == bulk] == [[1, 2], [3]]


@pytest.mark.parametrize("raises", [False, True], ids=["s_error", "exception"])
@pytest.mark.parametrize(
    "failing", ["getJobsSummary", "getJobParameters", "getJobJDL", "getJobHeartBeatData"]
)
def test_one_failed_call_is_reported_and_loses_no_other_job(
    server: Server, export: Export, failing: str, raises: bool
) -> None:
    def fault(method: str, args: list[Any]) -> Any:
        if method != failing or 2 not in (args[0] if isinstance(args[0], list) else args):
            return None
        if raises:
            raise TimeoutError("too slow")
        return S_ERROR("too slow")

    server.fault = fault
    outcome = export()
    assert (outcome.status, list(outcome.records)) == (1, [1, 3])
    assert f"job 2: {failing}: " in outcome.stderr
    assert "too slow" in outcome.stderr


@pytest.mark.parametrize("jdl", [(), "CPUTime = 5;"], ids=["absent", "malformed"])
def test_a_job_without_a_readable_jdl_is_reported(
    server: Server, export: Export, jdl: str | tuple[()]
) -> None:
    server.jobs[2].jdl = jdl
    outcome = export()
    assert (outcome.status, list(outcome.records)) == (1, [1, 3])
    assert "job 2: getJobJDL: no readable JDL" in outcome.stderr


def test_a_job_removed_after_the_listing_is_no_failure(server: Server, export: Export) -> None:
    server.fault = lambda method, _: S_OK(["1", "99"]) if method == "getJobs" else None
    outcome = export()
    assert (outcome.status, list(outcome.records)) == (0, [1])


def test_a_refused_listing_ends_the_export(server: Server, export: Export) -> None:
    server.fault = lambda _method, _args: S_ERROR("Unauthorized query")
    assert export() == Outcome(1, {}, "dirac_export: getJobs: Unauthorized query\n")


@pytest.mark.parametrize(
    "args", [["--since", "yesterday"], ["--since", "2026-12-20", "--batch-size", "0"]]
)
def test_a_bad_option_is_refused_by_name(
    server: Server, capsys: pytest.CaptureFixture[str], args: list[str]
) -> None:
    with pytest.raises(SystemExit, match="2"):
        dirac_export.main(args)
    assert f"error: {args[-2]}" in capsys.readouterr().err
    assert server.calls == []


def test_diracs_log_stays_off_stdout(tmp_path: Path) -> None:
    # The logger binds its stream on import, so this needs a process of its own.
    program = """
import sys, dirac_export
def connect():
    from DIRAC import gLogger
    gLogger.always("a line of DIRAC's log")
    raise dirac_export.CallError("no proxy")
dirac_export.connect = connect
sys.exit(dirac_export.main(["--since", "2026-12-20"]))
"""
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | {"PYTHONPATH": str(Path(dirac_export.__file__).parent)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert "a line of DIRAC's log" in done.stderr
