//! A real HTCondor pool, started by the script `tests/system/pool.sh`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use super::scripts::{Reaper, stdout_of};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/system/pool.sh");

/// Holds `$1` MB for `$2` seconds.
const JOB: &str = "#!/bin/sh\n{ head -c \"$1\"M /dev/zero; sleep \"$2\"; } | tail -n 1 >/dev/null\n";

pub struct Pool {
    pub dir: PathBuf,
    path: String,
    /// The command that runs another as the pool's user, who is not root.
    as_user: String,
    _reaper: Reaper,
}

impl Pool {
    /// `config` is added to HTCondor's; `shape` holds the script's environment variables.
    pub fn start(config: &str, shape: &[(&str, &str)]) -> Self {
        let dir = tempfile::Builder::new().prefix("jobsizer-pool-").tempdir().unwrap().keep();
        let _reaper = Reaper::start(r#""$0" stop "$1" && rm -rf "$1""#, SCRIPT, &dir);
        fs::create_dir(dir.join("config.d")).unwrap();
        fs::write(dir.join("config.d/10-test"), config).unwrap();
        fs::write(dir.join("job"), JOB).unwrap();
        for path in [&dir, &dir.join("job")] {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }

        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let start = r#"exports=$("$0" start "$1") && eval "$exports" && printf '%s\n%s' "$PATH" "$CONDOR_AS""#;
        let mut command = Command::new("bash");
        command.args(["-c", start, SCRIPT]).arg(&dir).env("POOL_PORT", port.to_string()).envs(shape.iter().copied());
        let output = stdout_of(&mut command);
        let (path, as_user) = output.split_once('\n').unwrap();
        Self { dir, path: path.into(), as_user: as_user.into(), _reaper }
    }

    /// Makes `command` find this pool's tools.
    pub fn attach(&self, mut command: Command) -> Command {
        command.env("PATH", &self.path).env("CONDOR_CONFIG", self.dir.join("condor_config"));
        command
    }

    /// Runs one of HTCondor's tools, which must succeed, and returns its output.
    #[track_caller]
    pub fn tool(&self, name: &str, args: &[&str]) -> String {
        let mut command = self.attach(Command::new("env"));
        stdout_of(command.current_dir(self.dir.join("work")).args(self.as_user.split_whitespace()).arg(name).args(args))
    }

    /// Submits the lines of a submit file, with a sandbox unless they say otherwise, and returns the cluster's number.
    #[track_caller]
    pub fn submit(&self, lines: &str, num_jobs: usize) -> String {
        let text = format!(
            "executable = {}/job\narguments = 1 0\nshould_transfer_files = YES\n{lines}\nqueue {num_jobs}\n",
            self.dir.display()
        );
        fs::write(self.dir.join("submit"), text).unwrap();
        self.tool("condor_submit", &["-terse", "../submit"]).split('.').next().unwrap().to_owned()
    }
}
