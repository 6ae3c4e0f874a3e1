//! Tables with a header. Each row, or each job's rows, becomes a JSON record.

mod cells;
mod fields;
mod header;
mod rows;
mod separated;
mod spaced;
mod titles;

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;

use self::fields::FieldFrames;
pub use self::header::Header;
use self::header::Subject;
use self::rows::Rows;
use super::frames::Frames;
use crate::records::Reader;

pub fn frames<'a>(
    path: &Path,
    input: impl BufRead + 'a,
    header: Header,
    reader: &Reader,
) -> Result<Box<dyn Frames + 'a>> {
    let subject = header.subject;
    let rows = Rows::new(input, header);
    Ok(match subject {
        Subject::Generic | Subject::JobAds | Subject::Dirac => Box::new(FieldFrames::new(path, rows, reader)?),
    })
}
