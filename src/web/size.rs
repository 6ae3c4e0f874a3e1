//! The routes that answer for jobs, and so may need the updates of a task's kin.

use std::collections::BTreeSet;
use std::path::Path;

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::extract::rejection::BytesRejection;

use super::App;
use super::problem::Problem;
use crate::apply::advice::KnownAdvice;
use crate::files;
use crate::model::kin::kin_of;
use crate::model::resource::Resource;
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::plan::Rules;
use crate::plan::job::Job;
use crate::records::reason::{Rejection, Unused};
use crate::records::record::Record;
use crate::runtime::clock;
use crate::size::{Answer, Question, Sizing};

pub const MAX_BODY_BYTES: usize = 8 << 20;
const MAX_JOBS: usize = 10_000;
/// Each task is sized anew, and takes a turn of the engine.
const MAX_TASKS: usize = 20;

type Questions = Vec<Result<Result<Question, Unused>, Rejection>>;

pub async fn jobs(State(app): State<App>, body: Result<Bytes, BytesRejection>) -> Result<Json<Vec<Answer>>, Problem> {
    let body = body.map_err(|_| Problem::too_large(format!("send at most {MAX_BODY_BYTES} bytes at once")))?;
    let (sizing, now_s) = (app.sizing.clone(), clock::now_s());
    let questions = app.limits.compute(move || questions_in(&body, &sizing, now_s)).await?;
    let jobs = || questions.iter().flatten().flatten();
    if jobs().map(Question::task).collect::<BTreeSet<_>>().len() > MAX_TASKS {
        return Err(Problem::too_large(format!("send the jobs of at most {MAX_TASKS} tasks at once")));
    }
    let keys = jobs().flat_map(Question::keys).collect();
    let (advice, sizing) = (advice_on(&app, keys).await?, app.sizing.clone());
    let answer = move || questions.into_iter().map(|question| sizing.answer(question, &advice, now_s)).collect();
    Ok(Json(app.limits.compute(answer).await))
}

/// For a task that has no record yet: what its nearest kin lend to a job with their usual request.
pub async fn borrowed_update(app: &App, key: TaskKey) -> Result<Update, Problem> {
    let families = kin_of(&key);
    let advice = advice_on(app, families.iter().cloned().chain(key.without_script()).collect()).await?;
    let (unknown, now_s) = (Job::plain(key.clone(), None, Default::default(), None), clock::now_s());
    let requests = families.iter().filter_map(advice.lookup(&unknown, now_s)).map(|family| family.requested);
    let borrow = |requested| {
        advice.decide(&Job::plain(key.clone(), None, requested, None), &Rules::default(), now_s).advice.ok()
    };
    let found =
        requests.chain([unknown.requested]).find_map(borrow).ok_or_else(|| Problem::not_found("no such task"))?;
    let mut update = found.update;
    // A reader may take a single request for a limit whose kill is final, and kin are no evidence for that.
    for resource in Resource::SPACES.into_iter().filter(|resource| found.lenders[*resource].is_some()) {
        if let Some(Some(space)) = update.sizes.space_mut(resource) {
            (space.request_mb, space.padding_mb) = (None, None);
        }
    }
    update.revise();
    Ok(update)
}

fn questions_in(body: &[u8], sizing: &Sizing, now_s: i64) -> Result<Questions, Problem> {
    let (mut questions, ask) = (Questions::new(), |record: &Record| sizing.question(record, now_s));
    let read = files::scan_bytes(Path::new("the body"), body, &sizing.reader, ask, |_: files::Origin, question| {
        questions.push(question);
        anyhow::ensure!(questions.len() <= MAX_JOBS, "send at most {MAX_JOBS} jobs at once");
        Ok(())
    });
    match read {
        Ok(()) => Ok(questions),
        Err(error) if questions.len() > MAX_JOBS => Err(Problem::too_large(error.to_string())),
        Err(error) => Err(Problem::bad_request(format!("{error:#}"))),
    }
}

/// It fails unless all of them can be had: the one that is missing might forbid what the others lend.
async fn advice_on(app: &App, keys: BTreeSet<TaskKey>) -> Result<KnownAdvice, Problem> {
    let mut updates = Vec::new();
    for key in keys {
        updates.extend(app.update_of(key).await?);
    }
    let mut advice = KnownAdvice::from_iter(updates);
    advice.never_expires = app.sizing.has_no_age_limit;
    Ok(advice)
}
