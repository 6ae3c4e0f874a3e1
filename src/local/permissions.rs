//! Whoever can write in the state folder can change what every user's jobs ask for.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

const ROOT: u32 = 0;
const WRITABLE_BY_GROUP_OR_OTHERS: u32 = 0o022;

/// Fails unless only root and the user `owner` can write to `path`, or there is no such file.
pub fn check_only_owner_writes(path: &Path, owner: u32) -> Result<()> {
    let shown = path.display();
    let metadata = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        result => result.with_context(|| format!("cannot read {shown}"))?,
    };
    ensure!(
        metadata.mode() & WRITABLE_BY_GROUP_OR_OTHERS == 0,
        "other users can write to {shown}, and so could change what any job asks for. \
         Check what it holds, and run: chmod go-w {shown}"
    );
    let user = metadata.uid();
    ensure!(
        user == owner || user == ROOT,
        "{shown} belongs to user {user}, who could change what any job asks for. \
         Run `jobsizer local` as that user, or check what it holds and run: chown {owner} {shown}"
    );
    Ok(())
}
