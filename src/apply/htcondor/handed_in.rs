//! The decision for a job ad that was handed in, and is in no queue of ours. The ad's own policies and expressions
//! count as they do in a sweep. Its schedd and its pool are unknown.

use super::ad::Ad;
use super::describe::SubmittedAd;
use super::evaluation::Projection;
use super::job_pool::JobPool;
use super::ledger::Ledger;
use super::queue::{HELD, IDLE};
use super::site::Site;
use crate::apply::advice::KnownAdvice;
use crate::apply::settings::ApplyConfig;
use crate::model::resource::{PerResource, Resource};
use crate::plan::job::Job;
use crate::plan::pool::{AssumedPool, LostStart, Pool, Slot};
use crate::plan::rescues::Rescues;
use crate::plan::{Decision, Note, Plan, decide};
use crate::records::record::{Record, Value};
use crate::records::sources::time_requests::TimeRequest;
use crate::records::submission::Submission;
use crate::records::syntax::classad;

pub struct HandedInAd(Ad);

impl HandedInAd {
    /// `None` for any other record, such as a monitoring system's document about a job.
    pub fn of(record: &Record) -> Option<Self> {
        let ad = match record.whole? {
            // A program that has parsed and written the JSON again has lost HTCondor's `\/`.
            Value::Json(json) => Ad::from_json(&json.replace("\"/Expr(", "\"\\/Expr(")).ok()?,
            Value::ClassAd(lines) => Ad::from_assignments(lines.lines().filter_map(classad::assignment)),
            Value::Cell(_) | Value::Job(_) => return None,
        };
        (ad.get("JobStatus").is_some() || ad.get("ClusterId").is_some()).then_some(Self(ad))
    }

    /// A job that no longer waits is sized as it was before its first start.
    pub fn decide(
        &self,
        submission: &Submission,
        advice: &KnownAdvice,
        config: &ApplyConfig,
        times: &[TimeRequest],
        now_s: i64,
    ) -> (Job, Decision) {
        let mut ledger = Ledger::of(&self.0, times);
        if ![IDLE, HELD].contains(&self.0.status()) {
            ledger.original.set("NumJobStarts", None);
        }
        let (whole, rescues, mut site) = (Projection::default(), Rescues::default(), Site::default());
        site.schedd.can_install_retry = true;
        let ad = whole.view(&ledger.original);
        let job = SubmittedAd { ad, submission, config, site: &site, times, now_s }.describe();
        let pool = UnseenPool {
            assumed: AssumedPool::of(job.task.system()),
            of_ad: JobPool::new(&job, ad, &site, config, &rescues, now_s),
        };
        let mut decision = decide(&job, advice.lookup(&job, now_s), &pool, &config.rules(), advice.judged_at(now_s));
        if let Some(note) = ledger.objection() {
            decision.plan = Plan { notes: PerResource::from_fn(|_| Some(note)), ..Plan::default() };
        }
        (job.clone(), decision)
    }
}

/// An assumed pool, in which the job's own policies still decide whether it may lose a start.
struct UnseenPool<'a> {
    assumed: AssumedPool,
    of_ad: JobPool<'a>,
}

impl Pool for UnseenPool<'_> {
    fn most(&self, resource: Resource, needs: Slot) -> Option<u32> {
        self.of_ad.most(resource, needs).or(self.assumed.most(resource, needs))
    }

    fn provisioned_mb(&self, resource: Resource, mb: u32) -> u32 {
        self.assumed.provisioned_mb(resource, mb)
    }

    fn enforces(&self, resource: Resource) -> bool {
        self.assumed.enforces(resource)
    }

    fn admits(&self, resource: Resource, amount: u32) -> Result<(), Note> {
        self.assumed.admits(resource, amount)
    }

    fn lost_start(&self, run_minutes: Option<u32>) -> LostStart {
        self.of_ad.lost_start(run_minutes)
    }

    fn too_small(&self, _: Resource, _: i64, _: usize) -> Option<u32> {
        None
    }
}
