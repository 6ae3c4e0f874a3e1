//! The attributes that sizing reads, and the table that finds them by name in any case.

use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

/// Each variant is spelled as its source system spells it.
#[allow(non_camel_case_types, clippy::upper_case_acronyms)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
pub enum Attr {
    // HTCondor
    GlobalJobId,
    ClusterId,
    ProcId,
    QDate,
    JobUniverse,
    JobStatus,
    NumJobStarts,
    JobCurrentStartDate,
    EnteredCurrentStatus,
    CompletionDate,
    ServerTime,
    EpochWriteDate,
    RunInstanceID,
    ExitCode,
    ExitBySignal,
    RemoveReason,
    HoldReasonCode,
    HoldReasonSubCode,
    LastHoldReasonCode,
    LastHoldReasonSubCode,
    VacateReasonCode,
    VacateReasonSubCode,
    PeriodicRemove,
    PeriodicHold,
    RetryRequestMemoryIndex,
    TransformOnEvict,
    LastRemoteWallClockTime,
    CommittedTime,
    RemoteWallClockTime,
    RemoteUserCpu,
    RemoteSysCpu,
    ResidentSetSize_RAW,
    ResidentSetSize,
    ProportionalSetSizeKb_RAW,
    ProportionalSetSizeKb,
    MemoryUsage,
    RequestCpus,
    RequestMemory,
    CpusProvisioned,
    MemoryProvisioned,
    // CMS
    MaxWallTimeMins,
    MaxWallTimeMinsRun,
    EstimatedWallTimeMins,
    MATCH_EXP_JOB_GLIDEIN_Cpus,
    MATCH_EXP_JOB_GLIDEIN_CMSSite,
    MATCH_GLIDEIN_CMSSite,
    MATCH_GLIDEIN_Site,
    MachineAttrMJF_JOB_HS06_JOB0,
    MachineAttrDIRACBenchmark0,
    WMAgent_SubTaskName,
    CMS_JobRetryCount,
    Chirp_WMCore_cmsRun_ExitCode,
    OriginalCpus,
    OriginalMemory,
    OriginalMaxWallTimeMins,
    ExtraMemory,
    CRAB_ReqName,
    CRAB_Workflow,
    CRAB_Id,
    CRAB_Retry,
    CRAB_SplitAlgo,
    CRAB_PostJobStatus,
    Chirp_CRAB3_Job_ExitCode,
    JobExitCode,
    // The CMS spider and condor_adstash
    Status,
    Site,
    RecordTime,
    CondorExitCode,
    WallClockHr,
    CommittedWallClockHr,
    CpuTimeHr,
    MemoryMB,
    RequestMemory_Eval,
    BenchmarkJobHS06,
    BenchmarkJobDB12,
    // Written by the agent
    JobSizerOriginalRequestCpus,
    JobSizerOriginalRequestMemory,
    JobSizerOriginalMaxWallTimeMins,
    JobSizerOriginalOriginalMemory,
    JobSizerOriginalOriginalMaxWallTimeMins,
    JobSizerOriginalEstimatedSingleCoreMins,
    // DIRAC
    JobID,
    JobGroup,
    VO,
    OwnerGroup,
    MinorStatus,
    RescheduleCounter,
    StartExecTime,
    EndExecTime,
    LastUpdateTime,
    HeartBeatTime,
    HeartBeatData,
    #[strum(serialize = "WallClockTime(s)")]
    WallClockTimeS,
    WallClockTime,
    #[strum(serialize = "TotalCPUTime(s)")]
    TotalCpuTimeS,
    TotalCPUTime,
    #[strum(serialize = "NormCPUTime(s)")]
    NormCpuTimeS,
    #[strum(serialize = "ScaledCPUTime(s)")]
    ScaledCpuTimeS,
    ScaledCPUTime,
    CPUNormalizationFactor,
    NumberOfProcessors,
    MinNumberOfProcessors,
    MaxNumberOfProcessors,
    MinRAM,
    MaxRAM,
    // The generic record
    task,
    job_id,
    start_time,
    end_time,
    wall_s,
    cpu_s,
    cores,
    peak_mem_mb,
    req_mem_mb,
    req_wall_min,
    ok,
    running,
    hs06,
}

impl Attr {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_generic(self) -> bool {
        self as usize >= Self::task as usize
    }

    pub fn is_dirac(self) -> bool {
        self as usize >= Self::JobID as usize && !self.is_generic()
    }
}

/// Where a record keeps an attribute's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub usize);

impl From<Attr> for Slot {
    fn from(attr: Attr) -> Self {
        Self(attr as usize)
    }
}

const NUM_BUCKETS: usize = 4096;

/// The built-in attributes, then those that the configuration names.
#[derive(Clone, Debug)]
pub struct Names {
    names: Vec<String>,
    /// Most attributes of a record are unwanted, and find an empty bucket here.
    buckets: Vec<Vec<Slot>>,
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self { names: Vec::new(), buckets: vec![Vec::new(); NUM_BUCKETS] };
        for attr in Attr::iter() {
            assert_eq!(names.add(attr.name()), attr.into(), "attribute names are distinct");
        }
        names
    }
}

impl Names {
    pub fn add(&mut self, name: &str) -> Slot {
        self.find(name).unwrap_or_else(|| {
            let slot = Slot(self.names.len());
            self.names.push(name.to_owned());
            self.buckets[bucket(name)].push(slot);
            slot
        })
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<Slot> {
        let candidates = self.buckets[bucket(name)].iter();
        candidates.copied().find(|slot| self.names[slot.0].eq_ignore_ascii_case(name))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Slot, &str)> {
        self.names.iter().enumerate().map(|(index, name)| (Slot(index), name.as_str()))
    }
}

#[inline]
fn bucket(name: &str) -> usize {
    let bytes = name.as_bytes();
    let letter = |byte: Option<&u8>| usize::from(byte.map_or(0, |byte| byte & 31));
    (bytes.len() * 1031 + letter(bytes.first()) * 32 + letter(bytes.last())) % NUM_BUCKETS
}
