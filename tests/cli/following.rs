//! `feed --follow` against librdkafka's embedded broker. How files move is tested in `src/files/follow`.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;

use crate::harness::*;

struct Site {
    folder: tempfile::TempDir,
    broker: MockCluster<'static, DefaultProducerContext>,
}

struct Feed {
    child: Child,
    log: PathBuf,
}

#[track_caller]
fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn new_broker() -> MockCluster<'static, DefaultProducerContext> {
    let broker = MockCluster::new(1).unwrap();
    for topic in ["jobs", "other"] {
        broker.create_topic(topic, 1, 1).unwrap();
    }
    broker
}

fn ads(ids: Range<i64>) -> String {
    let long_form = |id| {
        let ad = ad(id, id, 600, 100);
        ad.as_object().unwrap().iter().map(|(name, value)| format!("{name} = {value}\n")).collect::<String>() + "***\n"
    };
    ids.map(long_form).collect()
}

impl Site {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), broker: new_broker() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn append(&self, text: &str) {
        File::options()
            .append(true)
            .create(true)
            .open(self.path("history"))
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    fn feed(&self, topic: &str, more: &[&str]) -> Feed {
        let mut command = Command::new(env!("CARGO_BIN_EXE_jobsizer"));
        command.args(["feed", "--follow", "history", "--state", "state", "--listen", "127.0.0.1:0"]).args(more);
        command.args(["--brokers", &self.broker.bootstrap_servers(), "--set", &format!("topics.inputs={topic}")]);
        command.env_clear().env("PATH", self.folder.path()).current_dir(&self.folder);
        let log = self.path("log");
        Feed { child: command.stderr(File::create(&log).unwrap()).spawn().unwrap(), log }
    }

    #[track_caller]
    fn wait_for_records(&self, topic: &str, count: i64) {
        let client: BaseConsumer =
            ClientConfig::new().set("bootstrap.servers", self.broker.bootstrap_servers()).create().unwrap();
        let length = || client.fetch_watermarks(topic, 0, Duration::from_secs(5)).map_or(0, |(_, end)| end);
        wait_until("the records", || length() >= count);
        assert_eq!(length(), count);
    }
}

impl Feed {
    fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    fn wait_for_metric(&self, line: &str) {
        wait_until("the port", || self.log().split_once("address=").is_some_and(|(_, rest)| rest.contains('\n')));
        let log = self.log();
        let url = format!("http://{}/metrics", log.split_once("address=").unwrap().1.lines().next().unwrap());
        let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let page = || client.get(&url).call().unwrap().body_mut().read_to_string().unwrap();
        wait_until(line, || page().lines().any(|found| found == line));
    }

    #[track_caller]
    fn stop(mut self) {
        kill(Pid::from_raw(self.child.id() as i32), Signal::SIGTERM).unwrap();
        wait_until("the exit", || self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success(), "{}", self.log());
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

#[test]
fn a_state_file_holds_only_for_the_topic_that_has_the_records() {
    let mut site = Site::new();
    let feed_two_more = |site: &Site, topic, first, num_expected, num_gaps| {
        site.append(&ads(first..first + 2));
        let feed = site.feed(topic, &[]);
        site.wait_for_records(topic, num_expected);
        feed.wait_for_metric(&format!("jobsizer_feed_gaps_total {num_gaps}"));
        feed.stop();
    };
    site.append(&ads(0..6));
    feed_two_more(&site, "jobs", 6, 8, 0);
    feed_two_more(&site, "jobs", 8, 10, 0);
    feed_two_more(&site, "other", 10, 12, 1);
    site.broker = new_broker();
    feed_two_more(&site, "other", 12, 14, 1);
}

#[test]
fn a_file_that_rotates_in_and_is_deleted_while_kafka_is_down_is_sent() {
    let site = Site::new();
    site.append(&ads(0..10));
    let feed = site.feed("jobs", &[]);
    site.wait_for_records("jobs", 10);
    site.broker.broker_down(1).unwrap();
    site.append(&ads(10..20));
    feed.wait_for_metric("jobsizer_feed_records_sent_total 20");

    fs::rename(site.path("history"), site.path("history.1")).unwrap();
    site.append(&ads(20..30));
    let history = site.path("history").canonicalize().unwrap();
    let open_files = || fs::read_dir(format!("/proc/{}/fd", feed.child.id())).unwrap().flatten();
    wait_until("the new file to be open", || {
        open_files().any(|file| fs::read_link(file.path()).is_ok_and(|to| to == history))
    });
    fs::remove_file(&history).unwrap();
    site.append(&ads(30..40));
    site.broker.broker_up(1).unwrap();
    site.wait_for_records("jobs", 40);
    feed.wait_for_metric("jobsizer_feed_gaps_total 0");
}

#[test]
fn an_ad_too_large_for_kafka_is_counted_and_costs_no_other() {
    let site = Site::new();
    site.append(&(ads(0..5) + &ads(5..6).replace("payload", &"x".repeat(1_010_000)) + &ads(6..10)));
    let feed = site.feed("jobs", &[]);
    site.wait_for_records("jobs", 9);
    feed.wait_for_metric("jobsizer_feed_records_rejected_total 1");
    feed.stop();
}

#[test]
fn a_condor_q_that_hangs_stops_neither_the_history_nor_the_exit() {
    let site = Site::new();
    let hangs_while_the_folder_exists = "#!/bin/sh\n: > asked\nwhile [ -e asked ]; do /bin/sleep 1; done\n";
    fs::write(site.path("condor_q"), hangs_while_the_folder_exists).unwrap();
    fs::set_permissions(site.path("condor_q"), fs::Permissions::from_mode(0o755)).unwrap();
    let feed = site.feed("jobs", &["--snapshots", "1s"]);
    wait_until("the call", || site.path("asked").exists());
    site.append(&ads(0..10));
    site.wait_for_records("jobs", 10);
    feed.stop();
}

#[test]
fn the_state_is_never_written_over_an_input() {
    let site = Site::new();
    fs::create_dir(site.path("jobs")).unwrap();
    for name in ["history", "history.1", "jobs/history.7.0"] {
        fs::write(site.path(name), ads(0..1)).unwrap();
    }
    fs::write(site.path("jobsizer.toml"), "").unwrap();
    std::os::unix::fs::symlink("history", site.path("link")).unwrap();
    let cases = [
        ("history", "history"),
        ("history", "jobs/../link"),
        ("history", "history.1"),
        ("history", "jobsizer.toml"),
        ("jobs", "jobs/history.7.0"),
        ("not-yet", "not-yet"),
    ];
    for (followed, state) in cases {
        let [followed, state, config] =
            [followed, state, "jobsizer.toml"].map(|name| site.path(name).display().to_string());
        let brokers = site.broker.bootstrap_servers();
        let result =
            run(&["feed", "--follow", &followed, "--state", &state, "--config", &config, "--brokers", &brokers], "");
        assert!(result.code == 1 && result.stderr.contains("would be overwritten"), "{state}: {}", result.stderr);
    }
}
