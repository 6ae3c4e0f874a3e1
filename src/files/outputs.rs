//! No command writes over one of its inputs.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// Fails if `output` is one of `inputs` under any name, or a file that would be read from one of their folders.
pub fn refuse_to_overwrite(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    for input in inputs {
        let is_input = if input == Path::new("-") {
            is_same_file(output, Path::new("/dev/stdin"))
        } else if input.is_dir() {
            output.is_file()
                && super::expand(std::slice::from_ref(input))?.iter().any(|file| is_same_file(output, file))
        } else {
            is_same_place(output, input)
        };
        ensure!(
            !is_input,
            "{} is an input of this command, and would be overwritten; name another file",
            output.display()
        );
    }
    Ok(())
}

/// Also where the file is not there yet.
pub(super) fn is_same_place(one: &Path, other: &Path) -> bool {
    let place = |path: &Path| Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?));
    if one.exists() { is_same_file(one, other) } else { place(one).is_some() && place(one) == place(other) }
}

/// A terminal or a pipe may well be both read and written.
fn is_same_file(one: &Path, other: &Path) -> bool {
    match (one.metadata(), other.metadata()) {
        (Ok(one), Ok(other)) => one.is_file() && (one.dev(), one.ino()) == (other.dev(), other.ino()),
        _ => false,
    }
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
