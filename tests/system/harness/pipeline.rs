//! One test's own topics, consumer groups and folder, and the commands that use them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use rdkafka::Message;
use rdkafka::producer::FutureRecord;
use serde_json::Value;

use super::process::Process;
use super::{Cluster, eventually};

pub struct Pipeline<'c> {
    pub cluster: &'c Cluster,
    /// Kept after the test, with every process's output.
    pub dir: PathBuf,
    name: String,
    settings: BTreeMap<String, String>,
    num_processes: AtomicUsize,
}

impl<'c> Pipeline<'c> {
    /// On the shared broker. No two tests may use one `name`.
    pub fn new(name: &str) -> Self {
        Self::on(Cluster::shared(), name)
    }

    pub fn on(cluster: &'c Cluster, name: &str) -> Self {
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("system").join(name);
        drop(fs::remove_dir_all(&dir));
        fs::create_dir_all(&dir).unwrap();
        let mut pipeline = Self { cluster, dir, name: name.into(), settings: BTreeMap::new(), num_processes: 0.into() };
        for topic in ["observations", "updates", "controls", "rejects"] {
            pipeline = pipeline.with(&format!("topics.{topic}"), &format!("{name}.{topic}"));
        }
        pipeline
            .with("topics.inputs", &format!("[\"{name}.jobs\"]"))
            .with("topics.partitions", "3")
            .with("kafka.brokers", &cluster.brokers)
            .with("kafka.group", name)
            .with("service.listen", "127.0.0.1:0")
            .with("publish.interval", "200ms")
    }

    /// Sets a key of the configuration for every later command.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.settings.insert(key.into(), value.into());
        self
    }

    /// The full name of `jobs`, `observations`, `updates`, `controls` or `rejects`.
    pub fn topic(&self, short_name: &str) -> String {
        format!("{}.{short_name}", self.name)
    }

    /// `jobsizer ARGS`, in this pipeline's folder and with its settings.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_jobsizer"));
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("JOBSIZER_")) {
            command.env_remove(name);
        }
        // After the subcommand's name, so that a `--set` among `args` adds to them.
        let settings = self.settings.iter().map(|(key, value)| format!("--set={key}={value}"));
        command.current_dir(&self.dir).arg(args[0]).args(settings).args(&args[1..]);
        command
    }

    pub fn spawn_command(&self, command: Command) -> Process {
        let number = self.num_processes.fetch_add(1, Ordering::Relaxed);
        let stem = self.dir.join(format!("{number:03}-{}", command.get_args().next().unwrap().display()));
        Process::spawn(command, &stem)
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        self.spawn_command(self.command(args))
    }

    /// Starts the service, and waits until it is ready.
    #[track_caller]
    pub fn start(&self) -> Process {
        let service = self.spawn(&["run"]);
        service.wait_until_ready();
        service
    }

    /// Runs a command that must succeed, and returns its output.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        let mut process = self.spawn(args);
        assert_eq!(process.wait_for_exit().code(), Some(0), "jobsizer {args:?}");
        process.stdout()
    }

    /// Runs a command that must fail, and returns all that it wrote.
    #[track_caller]
    pub fn fail(&self, args: &[&str]) -> String {
        let mut process = self.spawn(args);
        assert_eq!(process.wait_for_exit().code(), Some(1), "jobsizer {args:?}");
        process.stdout() + &process.log()
    }

    /// What `advise` makes of the records without Kafka, by key.
    pub fn advise(&self, records: &[Value]) -> BTreeMap<String, Value> {
        self.write("advised.jsonl", records);
        let lines = self.run(&["advise", "--json", "advised.jsonl"]);
        let key = |update: &Value| ["system", "task"].map(|field| update[field].as_str().unwrap()).join("/");
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).map(|update| (key(&update), update)).collect()
    }

    /// Returns once a lone sizer has taken in the controls so far, and sized every task since.
    pub fn wait_for_a_whole_pass(&self) {
        // The second pin's pass cannot begin before the first one's has ended.
        for _ in 0..2 {
            let minutes = self.num_processes.load(Ordering::Relaxed) + 1;
            self.run(&["pin", "generic/marker", "--wall-minutes", &minutes.to_string()]);
            self.wait_for_update("generic/marker", |update| update["wall_time"]["estimated_minutes"] == minutes);
        }
    }

    /// Writes JSON lines to a file in this pipeline's folder.
    pub fn write(&self, file_name: &str, records: &[Value]) {
        fs::write(self.dir.join(file_name), records.iter().map(|record| format!("{record}\n")).collect::<String>())
            .unwrap();
    }

    /// Puts messages on the input topic as they are, as a site's own producer would.
    pub fn produce(&self, messages: &[impl ToString]) {
        let (topic, messages) = (self.topic("jobs"), messages.iter().map(ToString::to_string).collect::<Vec<_>>());
        self.cluster.send(messages.iter().map(|message| FutureRecord::<(), _>::to(&topic).payload(message)));
    }

    /// What an agent would know: the last update of each key, less those with a tombstone.
    pub fn updates(&self) -> BTreeMap<String, Value> {
        let mut updates = BTreeMap::new();
        for message in self.cluster.read(&self.topic("updates")) {
            let key = String::from_utf8(message.key().unwrap().to_vec()).unwrap();
            match message.payload() {
                Some(json) => updates.insert(key, serde_json::from_slice(json).unwrap_or(Value::Null)),
                None => updates.remove(&key),
            };
        }
        updates
    }

    #[track_caller]
    pub fn wait_for_withdrawal(&self, key: &str) {
        eventually(&format!("a tombstone of {key}"), || self.updates().remove(key).map_or(Ok(()), Err));
    }

    /// Waits until the update that is published under `key` satisfies `is_wanted`.
    #[track_caller]
    pub fn wait_for_update(&self, key: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("an update of {key}"), || match self.updates().remove(key) {
            Some(update) if is_wanted(&update) => Ok(update),
            other => Err(other.map(|update| update.to_string())),
        })
    }
}
