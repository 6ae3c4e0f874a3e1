//! The state folder. Each file but the journal is replaced whole, so a crash leaves the old or the new.
//!
//! | File | Holds | Written by |
//! |---|---|---|
//! | `format` | The version of all this; the process also holds its lock | The process, once |
//! | `jobs/` | [The journal](super::journal) of finished and held jobs | The process |
//! | `damaged/` | Files of the journal that failed their checksums | The process |
//! | `queue.jsonl` | The latest snapshot of the queue | The process |
//! | `advice.jsonl` | Each task's latest [`Change`] | The process |
//! | `settings.toml` | The settings that it runs with | The process |
//! | `controls.jsonl` | The latest control of each key | `pin`, `exclude`, `reset` and `freeze` |

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::journal;
use super::permissions::check_only_owner_writes;
use super::published::Change;
use super::replace::replace;
use crate::engine::{Delivery, Engine};
use crate::files::{self, Origin};
use crate::model::control::Control;
use crate::model::task::TaskKey;
use crate::records::reason::Rejection;
use crate::records::record::Record;
use crate::records::{Observation, Reader, Reading};
use crate::runtime::clock;

const FORMAT: &str = "format";
const QUEUE: &str = "queue.jsonl";
const ADVICE: &str = "advice.jsonl";
const SETTINGS: &str = "settings.toml";
const CONTROLS: &str = "controls.jsonl";

const FORMAT_NAME: &str = "jobsizer local state ";
const VERSION: u32 = 1;
/// A command that asks whether the process runs holds the lock for a moment.
const LOCK_ATTEMPTS: u32 = 5;
const LOCK_PAUSE: Duration = Duration::from_millis(100);
/// For this long, `status` shows a control that was undone or has ended.
const ENDED_CONTROLS_KEPT_S: i64 = 30 * 86_400;

#[derive(Clone, Debug)]
pub struct StateFolder {
    path: PathBuf,
    /// The one user but root who may write there.
    owner: u32,
}

impl StateFolder {
    /// Whether `jobsizer local` has run there, as far as this user can tell.
    pub fn may_be_at(path: &Path) -> bool {
        path.is_dir() && !matches!(path.join(FORMAT).try_exists(), Ok(false))
    }

    /// For a command: the folder must be one that the process has made.
    pub fn open(path: &Path) -> Result<Self> {
        let format = path.join(FORMAT);
        let bytes = fs::read(&format).map_err(|error| {
            let remedy = match error.kind() {
                ErrorKind::PermissionDenied => "run this as root, or as the user of `jobsizer local`",
                _ => "`jobsizer local` has not run there",
            };
            anyhow::anyhow!("state folder {}: {error}; {remedy}", path.display())
        })?;
        let text = String::from_utf8_lossy(&bytes);
        let version: Option<u32> = text.trim().strip_prefix(FORMAT_NAME).and_then(|version| version.parse().ok());
        let version = version.with_context(|| {
            format!(
                "{} is damaged, or is not jobsizer's. If the folder is jobsizer's, delete that one file and start \
                 `jobsizer local`, which writes it again and keeps the rest",
                format.display()
            )
        })?;
        ensure!(
            version <= VERSION,
            "state folder {} is of version {version}, and this release reads {VERSION}: upgrade jobsizer",
            path.display()
        );
        let state = Self { path: path.to_owned(), owner: path.metadata()?.uid() };
        state.check_writers()?;
        Ok(state)
    }

    /// For the process, which has the folder to itself until the file is closed.
    pub fn take(path: &Path) -> Result<(Self, File)> {
        let state = Self { path: path.to_owned(), owner: rustix::process::geteuid().as_raw() };
        check_only_owner_writes(path, state.owner)?;
        let create = || -> io::Result<()> {
            // Job records name users.
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            DirBuilder::new().recursive(true).mode(0o750).create(path.join(journal::FOLDER))?;
            let _alone = state.lock_for_a_moment()?;
            if path.join(FORMAT).try_exists()? {
                return Ok(());
            }
            replace(&path.join(FORMAT), |out| writeln!(out, "{FORMAT_NAME}{VERSION}"))
        };
        create()
            .with_context(|| format!("cannot keep state in {}; give another folder with --state", path.display()))?;
        Self::open(path)?;
        state.check_writers()?;
        let lock = File::open(path.join(FORMAT))?;
        for _ in 0..LOCK_ATTEMPTS {
            match lock.try_lock() {
                Ok(()) => return Ok((state, lock)),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the state folder"),
            }
        }
        bail!("another `jobsizer local` is running on {}", path.display())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_process(&self) -> bool {
        File::open(self.path.join(FORMAT))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn settings_file(&self) -> PathBuf {
        self.path.join(SETTINGS)
    }

    pub fn save_settings(&self, toml: &str) -> Result<()> {
        self.save(SETTINGS, |out| write!(out, "# Rewritten at each start: an edit here changes nothing.\n\n{toml}"))
    }

    /// Gives an engine that is [`Engine::whole`] the controls, and the jobs of the tasks that are `wanted`.
    pub fn fill(&self, engine: &mut Engine, reader: &Reader, wanted: impl Fn(&TaskKey) -> bool) -> Result<()> {
        self.controls()?.into_iter().for_each(|control| engine.set_control(control));
        self.for_each_job(reader, |job| {
            engine.observe_job(&job.sample, job.filings().filter(|(key, _)| wanted(key)), Delivery::Replayed);
        })
    }

    /// Every job record that the advice is made from, for a command. The process may be writing meanwhile.
    pub fn for_each_job(&self, reader: &Reader, mut take: impl FnMut(&Observation)) -> Result<()> {
        let mut read_until = 0;
        // Listed anew each time, because a file that the process closes changes its name.
        while let Some(file) =
            journal::files(&self.path, reader.config())?.into_iter().find(|file| file.number > read_until)
        {
            let verified = match file.read() {
                Err(error) if error.kind() == ErrorKind::NotFound && !file.path.is_symlink() => continue,
                result => result.with_context(|| format!("cannot read {}", file.path.display()))?,
            };
            if verified.is_damaged {
                tracing::warn!(file = %file.path.display(), "jobs are left out, because this file of the journal is damaged");
            }
            read_jobs(&file.path, &verified.lines, reader, |job| {
                take(job);
                Ok(())
            })?;
            read_until = file.number;
        }
        read_jobs(&self.path.join(QUEUE), &self.read(QUEUE)?, reader, |job| {
            take(job);
            Ok(())
        })
    }

    pub fn save_queue(&self, json_lines: &str) -> Result<()> {
        self.save(QUEUE, |out| out.write_all(json_lines.as_bytes()))
    }

    /// A line that cannot be read is left out: the advice is worked out again from the jobs.
    pub fn advice(&self) -> Result<Vec<Change>> {
        let bytes = self.read(ADVICE)?;
        Ok(bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    pub fn save_advice<'c>(&self, mut changes: impl Iterator<Item = &'c Change>) -> Result<()> {
        self.save(ADVICE, |out| changes.try_for_each(|change| writeln!(out, "{}", serde_json::to_string(change)?)))
    }

    /// A line that cannot be read is an error: to ignore it would be to act against an operator's word.
    pub fn controls(&self) -> Result<Vec<Control>> {
        self.check_writers()?;
        let (bytes, path) = (self.read(CONTROLS)?, self.path.join(CONTROLS));
        let lines = bytes.split(|byte| *byte == b'\n').zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty());
        let read = |(line, number): (&[u8], usize)| {
            let path = path.display();
            Control::from_json(line).with_context(|| format!("{path}:{number}"))?.with_context(|| {
                format!(
                    "{path}:{number} is not a whole control. Delete the line with `sed -i {number}d {path}`, \
                     and issue again any control that `jobsizer status` then lacks"
                )
            })
        };
        lines.map(read).collect()
    }

    /// In place of any earlier control with its key.
    pub fn add_control(&self, control: &Control) -> Result<()> {
        let _alone = self.lock_for_a_moment()?;
        let long_ago_s = control.issued_at.timestamp() - ENDED_CONTROLS_KEPT_S;
        let mut controls = self.controls()?;
        controls.retain(|old| {
            old.key() != control.key() && (old.is_in_force(long_ago_s) || old.issued_at.timestamp() > long_ago_s)
        });
        let lines: Vec<String> = controls.iter().chain([control]).map(Control::to_json).collect::<Result<_>>()?;
        self.save(CONTROLS, |out| writeln!(out, "{}", lines.join("\n")))
    }

    fn check_writers(&self) -> Result<()> {
        check_only_owner_writes(&self.path, self.owner)?;
        let inside = [journal::FOLDER, CONTROLS, ADVICE, SETTINGS].map(|name| self.path.join(name));
        inside.iter().try_for_each(|path| check_only_owner_writes(path, self.owner))
    }

    fn lock_for_a_moment(&self) -> io::Result<File> {
        let folder = File::open(&self.path)?;
        folder.lock()?;
        Ok(folder)
    }

    /// A file that is not there is empty.
    fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.path.join(name);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            result => result.with_context(|| format!("cannot read {}", path.display())),
        }
    }

    fn save(&self, name: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let path = self.path.join(name);
        replace(&path, write).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// The usable records among the lines of one of the folder's files.
pub fn read_jobs(
    path: &Path,
    lines: &[u8],
    reader: &Reader,
    mut take: impl FnMut(&Observation) -> Result<()>,
) -> Result<()> {
    let now_s = clock::now_s();
    let sink = |_: Origin, parsed: Result<Reading, Rejection>| match parsed {
        Ok(Reading { result: Ok(job), .. }) => take(&job),
        _ => Ok(()),
    };
    files::scan_bytes(path, lines, reader, |record: &Record| reader.read(record, now_s), sink)
}
