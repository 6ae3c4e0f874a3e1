//! A generated workload that looks like two days of CMS jobs, and of one user's jobs on GPUs.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde_json::{Value, json};

use crate::model::scaling::efficiency;

const SPAN_S: f64 = 48.0 * 3600.0;
const FAILURE_RATE: f64 = 0.03;
/// Its jobs hold four GPUs, and work on one.
const GPU_TASK: &str = "train";

struct Profile {
    /// A WMAgent task if it starts with a slash, else a CRAB one, unless it is [`GPU_TASK`].
    task: &'static str,
    num_jobs: u32,
    /// Minutes, cores and MB.
    request: (u32, u16, u32),
    /// The median and the log-normal spread.
    wall_minutes: (f64, f64),
    memory_mb: (f64, f64),
    serial_fraction: f64,
}

#[rustfmt::skip]
const PROFILES: [Profile; 8] = [
    Profile { task: "/TOP-Run3Summer24GS-00012/GenSim", num_jobs: 900, request: (1200, 4, 8000), wall_minutes: (310.0, 0.12), memory_mb: (3500.0, 0.05), serial_fraction: 0.03 },
    Profile { task: "/HIG-Run3Summer24DR-00340/Digi", num_jobs: 700, request: (960, 8, 15_900), wall_minutes: (140.0, 0.2), memory_mb: (9200.0, 0.07), serial_fraction: 0.11 },
    Profile { task: "/Run2026C-Muon0-ReReco/Reco", num_jobs: 600, request: (720, 4, 9000), wall_minutes: (105.0, 0.3), memory_mb: (5200.0, 0.09), serial_fraction: 0.08 },
    Profile { task: "/Run2026C-Muon0-ReReco/Merge", num_jobs: 300, request: (480, 1, 2300), wall_minutes: (14.0, 0.4), memory_mb: (780.0, 0.1), serial_fraction: 0.0 },
    Profile { task: "261220_091502:user1_crab_DYJets", num_jobs: 800, request: (1250, 1, 2500), wall_minutes: (48.0, 0.35), memory_mb: (1150.0, 0.08), serial_fraction: 0.0 },
    Profile { task: "261221_174410:user2_crab_TTbar", num_jobs: 400, request: (1250, 1, 2000), wall_minutes: (190.0, 0.25), memory_mb: (1800.0, 0.08), serial_fraction: 0.0 },
    Profile { task: "261222_080133:user3_crab_trial", num_jobs: 4, request: (1250, 1, 2000), wall_minutes: (25.0, 0.3), memory_mb: (900.0, 0.1), serial_fraction: 0.0 },
    Profile { task: GPU_TASK, num_jobs: 300, request: (720, 4, 32_000), wall_minutes: (95.0, 0.15), memory_mb: (11_000.0, 0.06), serial_fraction: 0.1 },
];

/// Job ads as JSON. The same jobs every time, moved so that they end at `now_s`.
pub fn job_ads(now_s: i64) -> Vec<String> {
    let mut rng = StdRng::seed_from_u64(1);
    let jobs = PROFILES.iter().flat_map(|profile| (0..profile.num_jobs).map(move |_| profile));
    jobs.zip(1..).map(|(profile, cluster)| job_ad(profile, cluster, now_s, &mut rng).to_string()).collect()
}

fn job_ad(profile: &Profile, cluster: u32, now_s: i64, rng: &mut StdRng) -> Value {
    let mut draw = |(median, spread): (f64, f64)| median * (spread * rng.sample::<f64, _>(StandardNormal)).exp();
    let (full_wall_s, peak_mb, cpu_noise) =
        (60.0 * draw(profile.wall_minutes), draw(profile.memory_mb), draw((0.96, 0.015)));
    let (minutes, cores, memory_mb) = profile.request;
    let start_s = now_s - (SPAN_S * rng.random::<f64>()) as i64;
    let has_failed = rng.random_bool(FAILURE_RATE);
    let wall_s = if has_failed { full_wall_s * 0.05 } else { full_wall_s } as i64;

    let mut ad = json!({
        "GlobalJobId": format!("schedd.example.org#{cluster}.0#{start_s}"),
        "NumJobStarts": 1,
        "JobCurrentStartDate": start_s,
        "RequestCpus": cores,
        "RequestMemory": memory_mb,
        "MaxWallTimeMins": minutes,
    });
    let has_gpus = profile.task == GPU_TASK;
    let is_crab = !has_gpus && !profile.task.starts_with('/');
    if has_gpus {
        (ad["Owner"], ad["JobBatchName"], ad["RequestGPUs"]) = ("user4".into(), profile.task.into(), 4.into());
    } else {
        ad[if is_crab { "CRAB_ReqName" } else { "WMAgent_SubTaskName" }] = profile.task.into();
    }
    if start_s + wall_s > now_s {
        (ad["JobStatus"], ad["ServerTime"]) = (2.into(), now_s.into());
        return ad;
    }
    ad["EnteredCurrentStatus"] = (start_s + wall_s).into();
    ad["LastRemoteWallClockTime"] = wall_s.into();
    ad["RemoteUserCpu"] =
        (wall_s as f64 * f64::from(cores) * efficiency(profile.serial_fraction, cores) * cpu_noise).round().into();
    ad["ResidentSetSize_RAW"] = ((peak_mb.min(memory_mb.into()) * 1024.0) as u64).into();
    if has_gpus {
        ad["GPUsAverageUsage"] = rng.random_range(0.75..0.95).into();
        ad["GPUsMemoryUsage"] = rng.random_range(17_000..18_500).into();
    }
    if is_crab && crate::model::rounding::as_schedd_rounds_mb(peak_mb) > memory_mb.into() {
        (ad["JobStatus"], ad["RemoveReason"]) = (3.into(), "Removed due to memory use".into());
    } else {
        (ad["JobStatus"], ad["ExitCode"]) = (4.into(), if has_failed { 84 } else { 0 }.into());
    }
    ad
}
