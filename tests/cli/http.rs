//! The HTTP port and its limits, on a `demo --serve` of the test's own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::{Value, json};

use crate::harness::{all_with, json_lines, series, with};

const PATIENCE: Duration = Duration::from_secs(120);

struct Server {
    child: Child,
    address: String,
}

impl Server {
    /// It may open 1,024 files, as services often may.
    fn start() -> Self {
        Self::start_on(&[])
    }

    fn start_on(files: &[&std::path::Path]) -> Self {
        let mut command = Command::new("sh");
        command.args([
            "-c",
            r#"ulimit -n 1024 && exec "$0" demo --serve --listen 127.0.0.1:0 "$@""#,
            env!("CARGO_BIN_EXE_jobsizer"),
        ]);
        let mut child = command.args(files).env_clear().stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let address =
            log.find_map(|line| Some(line.split_once("is at http://")?.1.split_once('/')?.0.to_owned())).unwrap();
        std::thread::spawn(move || log.count());
        Self { child, address }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    fn request(&self, path: &str) -> TcpStream {
        let mut stream = self.connect();
        stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n").as_bytes()).unwrap();
        stream
    }

    /// The status, and the body's JSON. With a `body`, it is a POST.
    fn ask(&self, path: &str, body: Option<&str>) -> (u16, Value) {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let url = format!("http://{}{path}", self.address);
        let mut response = body.map_or_else(|| agent.get(&url).call(), |body| agent.post(&url).send(body)).unwrap();
        (response.status().as_u16(), serde_json::from_str(&response.body_mut().read_to_string().unwrap()).unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

/// All that the server sends before it closes the connection.
fn answer(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn idle_connections_keep_no_probe_out_and_are_closed() {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();
    let server = Server::start();
    let mut idle: Vec<TcpStream> = (0..1100).map(|_| server.connect()).collect();
    assert!(answer(server.request("/healthz")).starts_with("HTTP/1.1 200"));
    let num_open_files = std::fs::read_dir(format!("/proc/{}/fd", server.child.id())).unwrap().count();
    assert!(num_open_files < 600, "{num_open_files}");
    // No newer connection pushes this one out, so only the time limit can end it.
    assert!(!answer(idle.pop().unwrap()).contains("200"));
}

#[test]
fn the_excess_of_requests_is_refused_and_the_probes_and_later_readers_are_answered() {
    let server = Server::start();
    let path = "/task?key=crab/261220_091502:user1_crab_DYJets";
    let waiting: Vec<TcpStream> = (0..200).map(|_| server.request(path)).collect();
    assert!(answer(server.request("/readyz")).starts_with("HTTP/1.1 200"));
    let (refused, answered): (Vec<String>, Vec<String>) =
        waiting.into_iter().map(answer).partition(|answer| answer.starts_with("HTTP/1.1 503"));
    assert!(!refused.is_empty() && refused.iter().all(|answer| answer.contains("retry-after: 1")));
    assert!(!answered.is_empty() && answered.iter().all(|answer| answer.contains("request_memory")));

    (0..300).for_each(|_| drop(server.request(path)));
    let is_answered = |_| answer(server.request("/")).starts_with("HTTP/1.1 200");
    assert!((0..1000).any(is_answered), "abandoned requests keep their places");
}

#[test]
fn a_new_task_is_sized_from_its_kin_on_both_routes() {
    let run = |first, name| all_with(&series(first, 100, 600, 900), json!({"JobBatchName": name}));
    let history = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&history, json_lines(&[run(0, "run-100"), run(100, "run-200"), run(200, "run-300")].concat()))
        .unwrap();
    let server = Server::start_on(&[history.path()]);
    let job = json!({
        "ClusterId": 1, "ProcId": 0, "Owner": "user1", "JobBatchName": "run-400", "Cmd": "payload",
        "ShouldTransferFiles": "YES", "RequestCpus": 4, "RequestMemory": 8000, "MaxWallTimeMins": 1200,
    });

    let (status, answers) =
        server.ask("/api/size", Some(&json!([job, with(&job, json!({"Owner": "user2"}))]).to_string()));
    assert_eq!((status, &answers[1]["sizes"]["memory_mb"]), (200, &Value::Null), "{answers}");
    assert_eq!(answers[0]["reasons"]["memory"]["borrowed_from"], "family/near/htcondor/user1/run-#/payload");
    assert!(answers[0]["sizes"]["memory_mb"][0].as_u64().is_some_and(|mb| (900..2000).contains(&mb)), "{answers}");

    let (status, update) = server.ask("/api/advice/htcondor/user1%2Frun-400%2Fpayload", None);
    assert_eq!((status, &update["memory"]["ladder_mb"][0]), (200, &answers[0]["sizes"]["memory_mb"][0]));
    assert_eq!(update["memory"]["request_mb"], Value::Null, "kin lower no limit whose kill is final");
    assert_eq!(server.ask("/api/advice/htcondor/user2%2Frun-400%2Fpayload", None).0, 404);

    let many_tasks: Vec<Value> = (0..21).map(|task| json!({"task": format!("t{task}")})).collect();
    let (status, problem) = server.ask("/api/size", Some(&json_lines(&many_tasks)));
    assert_eq!((status, &problem["error"]), (413, &json!("send the jobs of at most 20 tasks at once")));
}
