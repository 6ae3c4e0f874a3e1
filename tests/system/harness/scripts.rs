//! Runs the scripts that start servers, and sees to it that no server outlives the tests.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// Cleans up when its standard input closes, which happens however the tests end.
pub struct Reaper(Child);

impl Reaper {
    /// `cleanup` is for bash, with `script` as `$0` and `dir` as `$1`.
    pub fn start(cleanup: &str, script: &str, dir: &Path) -> Self {
        let mut command = Command::new("bash");
        command.args(["-c", &format!("read -r _; {cleanup}"), script]).arg(dir);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // In a group of its own, it survives the Ctrl-C that ends the tests.
        Self(command.process_group(0).spawn().unwrap())
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.0.wait().unwrap();
    }
}

/// Of a command that must succeed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?}: {stdout}{stderr}");
    stdout
}
