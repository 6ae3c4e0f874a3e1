//! Writes a file so that a crash leaves the old one or the new one.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The temporary file has a fixed name, so crashes leave only one.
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
