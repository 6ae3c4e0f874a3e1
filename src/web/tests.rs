//! The pages while an engine replays, which on a real broker is over too soon to look at.

use anyhow::bail;
use axum::http::Response;

use super::backend::{Backend, Questions};
use super::*;
use crate::config::Config;
use crate::engine::{Delivery, Engine, Placement, ShardId};
use crate::model::sample::Sample;
use crate::runtime::http::Port;

/// Two shards, and no other replica.
struct Alone(Questions);

impl Backend for Alone {
    fn readiness(&self) -> Result<(), &'static str> {
        Err("replaying")
    }

    fn num_shards(&self) -> Option<usize> {
        Some(2)
    }

    fn questions(&self) -> &Questions {
        &self.0
    }

    fn ask_owner(&self, _: &TaskKey, _: &Uri) -> anyhow::Result<Response<Vec<u8>>> {
        bail!("no sizer is known to own the task's partition")
    }

    fn ask_others(&self, _: &[ShardId], _: &Uri) -> Vec<Vec<u8>> {
        Vec::new()
    }
}

#[test]
fn a_shard_that_is_being_replayed_is_said_to_be_missing_and_none_of_it_is_shown() {
    let placement = Placement { num_shards: 2, shard_of: |key, _| key.ends_with("late").into() };
    let mut engine = Engine::sharded(&Config::default().engine(), placement, 0);
    for (shard, key) in [(0, "generic/early"), (1, "generic/late")] {
        engine.add_shard(shard);
        engine.observe(shard, key, Sample { end_s: 1, ..Sample::default() }, Delivery::Replayed).unwrap();
    }
    engine.finish_replay(0);

    let ((questions, inbox), port) = (Questions::channel(), Port::open("127.0.0.1:0", "").unwrap());
    let address = port.address;
    port.serve(routes(Arc::new(Alone(questions)), Config::default().sizing().unwrap()), String::new).unwrap();
    let get = |path: &str| {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let url = format!("http://{address}{path}");
        let reader = std::thread::spawn(move || {
            let mut answer = agent.get(url).call().unwrap();
            (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
        });
        while !reader.is_finished() {
            inbox.answer(engine.view());
            std::thread::sleep(Duration::from_millis(1));
        }
        reader.join().unwrap()
    };
    let (_, list) = get("/");
    assert!(
        list.contains("Some tasks are missing") && list.contains("generic/early") && !list.contains("generic/late")
    );
    let (status, page) = get("/task?key=generic/late");
    assert!(status == 503 && page.contains("Reload the page") && page.contains("All tasks"), "{page}");
    assert_eq!(get("/task?key=generic/early").0, 200);
}
