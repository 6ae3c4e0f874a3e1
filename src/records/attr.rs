//! The attributes that sizing reads, and the table that finds them by name in any case.

use strum::{EnumIter, FromRepr, IntoEnumIterator, IntoStaticStr};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Each variant is spelled as its source system spells it.
#[allow(non_camel_case_types, clippy::upper_case_acronyms)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, FromRepr, IntoStaticStr)]
pub enum Attr {
    // HTCondor
    GlobalJobId,
    ClusterId,
    ProcId,
    QDate,
    Owner,
    AcctGroup,
    AccountingGroup,
    RoutedToJobId,
    RoutedFromJobId,
    JobUniverse,
    JobStatus,
    LastJobStatus,
    NumJobStarts,
    JobCurrentStartDate,
    EnteredCurrentStatus,
    CompletionDate,
    ServerTime,
    EpochWriteDate,
    RunInstanceID,
    ExitCode,
    ExitBySignal,
    JobSuccessExitCode,
    SuccessCheckpointExitCode,
    SuccessCheckpointExitSignal,
    WhenToTransferOutput,
    RemoveReason,
    HoldReason,
    HoldReasonCode,
    HoldReasonSubCode,
    LastHoldReason,
    LastHoldReasonCode,
    LastHoldReasonSubCode,
    VacateReason,
    VacateReasonCode,
    VacateReasonSubCode,
    LastVacateTime,
    NumVacatesByReason,
    NumHoldsByReason,
    PeriodicRemove,
    PeriodicHold,
    RetryRequestMemory,
    RetryRequestMemoryIndex,
    TransformOnEvict,
    TransformBody_RequestMemory,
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
    ImageSize_RAW,
    ImageSize,
    RequestCpus,
    RequestMemory_RAW,
    RequestMemory,
    CpusProvisioned,
    MemoryProvisioned,
    DiskUsage_RAW,
    DiskUsage,
    RequestDisk_RAW,
    RequestDisk,
    DiskProvisioned,
    TransferInputSizeMB,
    RequestGPUs,
    GPUsProvisioned,
    GPUsAverageUsage,
    GPUsUsage,
    GPUsMemoryUsage,
    GPUsMinMemory,
    ShouldTransferFiles,
    TransferInFinished,
    JobMaxRetries,
    InteractiveJob,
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
    JobSizerOriginalRequestDisk,
    JobSizerOriginalTransformOnEvict,
    JobSizerOriginalJobMaxRetries,
    JobSizerApplied,
    JobSizerRevision,
    JobSizerMinutes,
    JobSizerMemory,
    JobSizerDisk,
    JobSizerClimbedTo,
    JobSizerKilledAt,
    JobSizerSecondTrials,
    JobSizerKilledOnTrial,
    NumJobCompletions,
    JobSizerRescuedMemory,
    JobSizerRescuedDisk,
    JobSizerRescuedTime,
    // Written by a job's owner
    JobSizerOptOut,
    JobSizerRerunnable,
    // Written by `feed`, in place of a job's arguments
    JobSizerScript,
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
    peak_disk_mb,
    req_disk_mb,
    input_mb,
    group,
    cluster,
    submit_time,
    gpus,
    gpu_busy,
    peak_gpu_mem_mb,
    exit_code,
    // Its other names for an outcome
    #[strum(serialize = "success")]
    GenericSuccess,
    #[strum(serialize = "succeeded")]
    GenericSucceeded,
    #[strum(serialize = "state")]
    GenericState,
    #[strum(serialize = "job_status")]
    GenericJobStatus,
    #[strum(serialize = "job_state")]
    GenericJobState,
    #[strum(serialize = "outcome")]
    GenericOutcome,
    #[strum(serialize = "result")]
    GenericResult,
    #[strum(serialize = "exit_status")]
    GenericExitStatus,
    #[strum(serialize = "exit")]
    GenericExit,
    #[strum(serialize = "return_code")]
    GenericReturnCode,
    #[strum(serialize = "returncode")]
    GenericReturncode,
    #[strum(serialize = "rc")]
    GenericRc,
    #[strum(serialize = "failed")]
    GenericFailed,
    // A whole job, converted from another form
    jobsizer_slurm,
    jobsizer_nextflow,
    jobsizer_event_log,
    jobsizer_pbs,
}

impl Attr {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_generic(self) -> bool {
        self as usize >= Self::task as usize
    }

    /// Whether `records.attributes` may name it.
    pub fn is_mappable(self) -> bool {
        (self.is_generic() && self as usize <= Self::exit_code as usize)
            || matches!(self, Self::Site | Self::Owner | Self::Status)
    }

    pub fn is_dirac(self) -> bool {
        self as usize >= Self::JobID as usize && !self.is_generic()
    }
}

/// Where a record keeps an attribute's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub usize);

impl Slot {
    /// `None` for an attribute that only the configuration names.
    pub fn attr(self) -> Option<Attr> {
        Attr::from_repr(self.0)
    }
}

impl From<Attr> for Slot {
    fn from(attr: Attr) -> Self {
        Self(attr as usize)
    }
}

const NUM_BUCKETS: usize = 4096;
const NO_SLOT: u16 = u16::MAX;

/// The built-in attributes, then those that the configuration names.
#[derive(Clone, Debug)]
pub struct Names {
    /// Each name, and the next slot in its bucket.
    names: Vec<(String, u16)>,
    /// The first slot of each. Most attributes of a record are unwanted, and find none here.
    buckets: Box<[u16; NUM_BUCKETS]>,
    revision: u64,
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self { names: Vec::new(), buckets: Box::new([NO_SLOT; NUM_BUCKETS]), revision: 0 };
        for attr in Attr::iter() {
            assert_eq!(names.add(attr.name()), attr.into(), "attribute names are distinct");
        }
        names
    }
}

impl Names {
    pub fn add(&mut self, name: &str) -> Slot {
        self.find(name).unwrap_or_else(|| {
            let next = std::mem::replace(&mut self.buckets[bucket(name.as_bytes())], self.names.len() as u16);
            self.names.push((name.to_owned(), next));
            self.revision = xxh3_64_with_seed(name.as_bytes(), self.revision);
            Slot(self.names.len() - 1)
        })
    }

    /// A hash of all the names, in their order.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    #[inline(always)]
    pub fn find(&self, name: impl AsRef<[u8]>) -> Option<Slot> {
        let name = name.as_ref();
        let mut slot = usize::from(self.buckets[bucket(name)]);
        loop {
            let (known, next) = self.names.get(slot)?;
            if known.as_bytes() == name || known.as_bytes().eq_ignore_ascii_case(name) {
                return Some(Slot(slot));
            }
            slot = usize::from(*next);
        }
    }

    pub fn of(&self, slot: Slot) -> &str {
        &self.names[slot.0].0
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Slot, &str)> {
        self.names.iter().enumerate().map(|(index, (name, _))| (Slot(index), name.as_str()))
    }
}

#[inline(always)]
fn bucket(name: &[u8]) -> usize {
    let letter = |byte: Option<&u8>| usize::from(byte.map_or(0, |byte| byte & 31));
    (name.len() * 1031 + letter(name.first()) * 32 + letter(name.last())) % NUM_BUCKETS
}
