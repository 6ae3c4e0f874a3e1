//! `jobsizer size` and `POST /api/size`: the agent's decision, for jobs that are handed in.
//!
//! No pool is asked. It is taken to have room for any job, and to stop one that outgrows its request.

mod answer;

use std::collections::BTreeSet;

use anyhow::Result;

pub use self::answer::{Answer, Sized};
use crate::apply::advice::KnownAdvice;
use crate::apply::htcondor::handed_in::HandedInAd;
use crate::apply::settings::ApplyConfig;
use crate::model::kin::kin_of;
use crate::model::task::TaskKey;
use crate::plan::Rules;
use crate::records::Reader;
use crate::records::reason::{Rejection, Unused};
use crate::records::record::Record;
use crate::records::settings::RecordsConfig;
use crate::records::sources::time_requests::{self, TimeRequest};
use crate::records::submission::Submission;

pub struct Sizing {
    pub reader: Reader,
    /// As in a demo on old records.
    pub has_no_age_limit: bool,
    config: ApplyConfig,
    rules: Rules,
    times: Vec<TimeRequest>,
}

/// One job to be sized.
pub struct Question {
    submission: Submission,
    /// Only a job ad has policies and expressions.
    ad: Option<HandedInAd>,
}

impl Sizing {
    /// Time, memory and disk are sized whether or not an agent is set to edit them. All its other rules hold.
    pub fn new(records: &RecordsConfig, apply: &ApplyConfig) -> Result<Self> {
        let config = ApplyConfig { wall_time: true, memory: true, disk: true, ..apply.clone() };
        let (reader, times) = (Reader::new(records, None)?, time_requests::table(&records.time_requests)?);
        Ok(Self { rules: config.rules(), config, reader, times, has_no_age_limit: false })
    }

    pub fn question(&self, record: &Record, now_s: i64) -> Result<Question, Unused> {
        Ok(Question { submission: self.reader.job_to_size(record, now_s)?, ad: HandedInAd::of(record) })
    }

    pub fn answer(
        &self,
        question: Result<Result<Question, Unused>, Rejection>,
        advice: &KnownAdvice,
        now_s: i64,
    ) -> Answer {
        let Question { submission, ad } = match question.unwrap_or_else(|rejection| Err(rejection.into())) {
            Ok(question) => question,
            Err(unused) => return Answer::unsized_for(unused),
        };
        let (job, decision) = match ad {
            Some(ad) => ad.decide(&submission, advice, &self.config, &self.times, now_s),
            None => {
                let job = submission.as_plain_job();
                let decision = advice.decide(&job, &self.rules, now_s);
                (job, decision)
            }
        };
        let of_task = advice.lookup(&job, now_s)(&job.task);
        Answer::Sized(Box::new(Sized::of(&submission.job_id, &job, &decision, of_task, &self.rules)))
    }
}

impl Question {
    pub fn task(&self) -> &TaskKey {
        &self.submission.key
    }

    /// Every update that its answer may depend on.
    pub fn keys(&self) -> BTreeSet<TaskKey> {
        let Submission { key, family, .. } = &self.submission;
        kin_of(key).into_iter().chain([key.clone()]).chain(key.without_script()).chain(family.clone()).collect()
    }
}
