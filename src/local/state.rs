//! The state folder. Each file but the journal is replaced whole, so a crash leaves the old or the new.
//!
//! | File | Holds | Written by |
//! |---|---|---|
//! | `format` | The version of all this; the process also holds its lock | The process, once |
//! | `jobs/` | [The journal](super::journal) of finished and held jobs | The process |
//! | `queue.jsonl` | The latest snapshot of the queue | The process |
//! | `advice.jsonl` | Each task's latest [`Change`] | The process |
//! | `settings.toml` | The settings that it runs with | The process |
//! | `controls.jsonl` | The latest control of each key | `pin`, `exclude`, `reset` and `freeze` |

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::journal;
use super::published::Change;
use crate::engine::Engine;
use crate::files;
use crate::model::control::Control;
use crate::model::task::TaskKey;
use crate::records::Reader;
use crate::records::settings::RecordsConfig;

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
pub struct StateFolder(PathBuf);

impl StateFolder {
    /// Whether `jobsizer local` has run there, as far as this user can tell.
    pub fn may_be_at(path: &Path) -> bool {
        path.is_dir() && !matches!(path.join(FORMAT).try_exists(), Ok(false))
    }

    /// For a command: the folder must be one that the process has made.
    pub fn open(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path.join(FORMAT)).map_err(|error| {
            let remedy = match error.kind() {
                ErrorKind::PermissionDenied => "run this as root, or as the user of `jobsizer local`",
                _ => "`jobsizer local` has not run there",
            };
            anyhow::anyhow!("state folder {}: {error}; {remedy}", path.display())
        })?;
        let version: Option<u32> = text.trim().strip_prefix(FORMAT_NAME).and_then(|version| version.parse().ok());
        let version = version.with_context(|| format!("{} is not jobsizer's", path.join(FORMAT).display()))?;
        ensure!(
            version <= VERSION,
            "state folder {} is of version {version}, and this release reads {VERSION}: upgrade jobsizer",
            path.display()
        );
        Ok(Self(path.to_owned()))
    }

    /// For the process, which has the folder to itself until the file is closed.
    pub fn take(path: &Path) -> Result<(Self, File)> {
        let create = || -> io::Result<()> {
            // Job records name users.
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            DirBuilder::new().recursive(true).mode(0o750).create(path.join(journal::FOLDER))?;
            let _alone = Self(path.to_owned()).lock_for_a_moment()?;
            if path.join(FORMAT).try_exists()? {
                return Ok(());
            }
            replace(&path.join(FORMAT), |out| writeln!(out, "{FORMAT_NAME}{VERSION}"))
        };
        create()
            .with_context(|| format!("cannot keep state in {}; give another folder with --state", path.display()))?;
        let state = Self::open(path)?;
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
        &self.0
    }

    pub fn has_process(&self) -> bool {
        File::open(self.0.join(FORMAT))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn settings_file(&self) -> PathBuf {
        self.0.join(SETTINGS)
    }

    pub fn save_settings(&self, toml: &str) -> Result<()> {
        self.save(SETTINGS, |out| write!(out, "# Rewritten at each start: an edit here changes nothing.\n\n{toml}"))
    }

    /// Every job record that the advice is made from.
    pub fn record_files(&self, records: &RecordsConfig) -> Result<Vec<PathBuf>> {
        let mut files = journal::files(&self.0, records)?;
        files.extend(Some(self.0.join(QUEUE)).filter(|path| path.metadata().is_ok_and(|file| file.len() > 0)));
        Ok(files)
    }

    /// Gives an engine that is [`Engine::whole`] the controls, and the jobs of the tasks that are `wanted`.
    pub fn fill(&self, engine: &mut Engine, reader: &Reader, wanted: impl Fn(&TaskKey) -> bool) -> Result<()> {
        self.controls()?.into_iter().for_each(|control| engine.set_control(control));
        let paths = self.record_files(reader.config())?;
        if !paths.is_empty() {
            files::fill(engine, &paths, reader, wanted)?;
        }
        Ok(())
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
        let bytes = self.read(CONTROLS)?;
        let lines = bytes.split(|byte| *byte == b'\n').zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty());
        let read = |(line, number): (&[u8], usize)| {
            let control = Control::from_json(line).and_then(|control| control.context("not a control"));
            control.with_context(|| format!("{}:{number}", self.0.join(CONTROLS).display()))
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

    fn lock_for_a_moment(&self) -> io::Result<File> {
        let folder = File::open(&self.0)?;
        folder.lock()?;
        Ok(folder)
    }

    /// A file that is not there is empty.
    fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.0.join(name);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            result => result.with_context(|| format!("cannot read {}", path.display())),
        }
    }

    fn save(&self, name: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let path = self.0.join(name);
        replace(&path, write).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Writes a file whole or not at all. The temporary file has a fixed name, so crashes leave only one.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let temporary = path.with_file_name(format!(".{}.new", path.file_name().unwrap_or_default().display()));
    let attempt = || {
        // One that is left over may be another user's.
        drop(fs::remove_file(&temporary));
        let mut out = BufWriter::new(File::create_new(&temporary)?);
        // Whatever root's umask is, the process must be able to read root's controls.
        out.get_ref().set_permissions(Permissions::from_mode(0o644))?;
        write(&mut out)?;
        out.into_inner()?.sync_all()?;
        fs::rename(&temporary, path)
    };
    attempt().inspect_err(|_| drop(fs::remove_file(&temporary)))
}
