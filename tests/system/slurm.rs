//! Jobs run on a real one-host Slurm, `sacct` is read, and the pasted lines finish them.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::harness::{DEADLINE, Reaper, stdout_of};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/system/slurm.sh");

struct Slurm {
    /// Shell commands that lead to the cluster.
    environment: String,
    work_dir: PathBuf,
    _reaper: Reaper,
    _dir: tempfile::TempDir,
}

impl Slurm {
    fn start() -> Self {
        // Jobs run as another user, who may not reach the target folder.
        let dir = tempfile::Builder::new().prefix("jobsizer-slurm-").tempdir_in("/tmp").unwrap();
        let reaper = Reaper::start(r#""$0" stop "$1""#, SCRIPT, dir.path());
        let environment = stdout_of(Command::new(SCRIPT).arg("start").arg(dir.path()));
        Self { environment, work_dir: dir.path().join("work"), _reaper: reaper, _dir: dir }
    }

    /// `$JOBSIZER` is the program.
    fn shell(&self, commands: &str) -> String {
        let mut shell = Command::new("bash");
        shell.args(["-euo", "pipefail", "-c", &format!("{}\n{commands}", self.environment)]);
        stdout_of(shell.current_dir(&self.work_dir).env("JOBSIZER", env!("CARGO_BIN_EXE_jobsizer")))
    }

    /// Returns the job's id.
    fn submit(&self, name: &str, directives: &str, commands: &str) -> String {
        fs::write(self.work_dir.join("job.sh"), format!("#!/bin/sh\n#SBATCH -J {name}\n{directives}\n{commands}\n"))
            .unwrap();
        self.shell("$SLURM_AS sbatch --parsable job.sh").trim().to_owned()
    }

    /// Waits until the accounting has the end of the job and of its steps. Returns its state, memory and time limit.
    fn ended(&self, id: &str) -> String {
        let deadline = Instant::now() + DEADLINE;
        loop {
            let rows = self.shell(&format!("sacct -a -n -P -j {id} -o State,ReqMem,Timelimit"));
            let is_under_way = ["PENDING", "RUNNING", "COMPLETING"].iter().any(|state| rows.contains(state));
            // A job's end may reach the database before its request does.
            let has_request = rows.lines().next().is_some_and(|job| !job.ends_with('|'));
            if rows.lines().count() > 1 && has_request && !is_under_way {
                return rows.lines().next().unwrap().to_owned();
            }
            assert!(Instant::now() < deadline, "job {id}: {rows}");
            std::thread::sleep(Duration::from_millis(300));
        }
    }

    /// By the command in the manual. Returns each job name's update.
    fn advise(&self) -> BTreeMap<String, Value> {
        let export = include_str!("../../docs/records.md").lines().find(|line| line.starts_with("sacct -a")).unwrap();
        let updates =
            self.shell(&format!("{export}\n$JOBSIZER advise --json jobs.txt --set policy.min_jobs=1 | tee updates"));
        let updates = updates.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        updates.map(|update| (update["task"].as_str().unwrap().replace("nobody/", ""), update)).collect()
    }

    fn lines(&self, name: &str) -> String {
        self.shell(&format!("$JOBSIZER render slurm nobody/{name} --updates updates"))
    }
}

#[test]
fn the_lines_from_sacct_finish_jobs_that_succeeded_and_one_that_was_killed() {
    let slurm = Slurm::start();
    let (hungry, with_ranks) = ("perl -e 'vec($x, 300 << 20, 8) = 1; sleep 3'", "srun sleep 1");
    let killed = slurm.submit("hungry", "#SBATCH --mem=50M --time=10", hungry);
    // A job counts once later ones show that no slower sibling is still running.
    let has_advice = (0..10).any(|_| {
        let id = slurm.submit("ranks", "#SBATCH --ntasks=4 --mem=500M --time=600", with_ranks);
        assert_eq!(slurm.ended(&id), "COMPLETED|500M|10:00:00");
        !slurm.advise()["ranks"]["wall_time"].is_null()
    });
    assert!(has_advice);
    assert_eq!(slurm.ended(&killed), "FAILED|50M|00:10:00");

    let updates = slurm.advise();
    assert_eq!(updates["hungry"]["jobs"]["memory_killed"], 1);
    assert_eq!(updates["ranks"]["withheld"]["cores"], "not_parallel");
    let ranks = slurm.submit("ranks", &format!("#SBATCH --ntasks=4\n{}", slurm.lines("ranks")), with_ranks);

    // A job that was killed as it grew has not shown its peak, and may need another round.
    let has_finished = (0..4).any(|_| {
        let state = slurm.ended(&slurm.submit("hungry", &slurm.lines("hungry"), hungry));
        slurm.advise();
        state.starts_with("COMPLETED")
    });
    assert!(has_finished, "{}", slurm.lines("hungry"));
    let ranks = slurm.ended(&ranks);
    assert!(ranks.starts_with("COMPLETED|500M|00:0"), "{ranks}");
}
