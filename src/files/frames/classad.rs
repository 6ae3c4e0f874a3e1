//! Where job ads in the long form begin and end.

use std::io::BufRead;

use anyhow::Result;
use foldhash::HashSet;

use super::{Frame, Frames, KEPT_BYTES, read_line};

/// An ad has each of these once, so a second one belongs to the next ad.
const IDENTITIES: [&[u8]; 2] = [b"ClusterId", b"GlobalJobId"];

/// Ads that end at a blank line or a history file's `***` banner, or that follow one another with nothing between.
pub struct ClassAdFrames<R> {
    input: R,
    line: u64,
    /// The first lines of the next ad, which were read before the end of the last one was known.
    carried: Vec<u8>,
}

impl<R: BufRead> ClassAdFrames<R> {
    pub fn new(input: R) -> Self {
        Self { input, line: 0, carried: Vec::new() }
    }
}

impl<R: BufRead> Frames for ClassAdFrames<R> {
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Frame>> {
        let start = out.len();
        let num_carried = lines_of(&self.carried).count() as u64;
        let mut first_line = (num_carried > 0).then(|| self.line + 1 - num_carried);
        let mut has_identity = IDENTITIES.map(|name| lines_of(&self.carried).any(|line| assigns(line, name)));
        out.append(&mut self.carried);
        loop {
            let line_start = out.len();
            if !read_line(&mut self.input, out)? {
                break;
            }
            self.line += 1;
            let text = out[line_start..].trim_ascii();
            // `-- Schedd: ...` heads the output of condor_q.
            let is_separator = text.is_empty() || text.starts_with(b"***") || text.starts_with(b"--");
            if is_separator || text.starts_with(b"#") {
                out.truncate(line_start);
                if is_separator && first_line.is_some() {
                    break;
                }
                continue;
            }
            first_line.get_or_insert(self.line);
            if let Some(index) = IDENTITIES.iter().position(|name| assigns(text, name))
                && std::mem::replace(&mut has_identity[index], true)
                && let Some(length) = first_ad_length(&out[start..line_start], &out[line_start..])
            {
                self.carried = out.split_off(start + length);
                break;
            }
            out.truncate(start + KEPT_BYTES);
        }
        Ok(first_line.map(Frame::at))
    }
}

fn lines_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

#[inline]
fn assigns(line: &[u8], name: &[u8]) -> bool {
    matches!(line.get(name.len()), Some(b' ' | b'=')) && line[..name.len()].eq_ignore_ascii_case(name)
}

fn name_of(line: &[u8]) -> Vec<u8> {
    line.split(|byte| *byte == b'=').next().unwrap_or_default().trim_ascii().to_ascii_lowercase()
}

/// `text` is an ad and perhaps the start of the next, which goes on with the line `identity`.
/// `None` if it is one ad that only states its identity twice.
fn first_ad_length(text: &[u8], identity: &[u8]) -> Option<usize> {
    let lines: Vec<&[u8]> = lines_of(text).collect();
    let names: Vec<Vec<u8>> = lines.iter().map(|line| name_of(line)).collect();
    let identity_name = name_of(identity);
    let Some(first_identity) = names.iter().position(|name| *name == identity_name) else {
        return Some(text.len());
    };
    // The next ad has begun by the first name that comes again.
    let mut seen = HashSet::default();
    let repeat = (0..names.len()).find(|index| !seen.insert(&names[*index]) && *index > first_identity);
    if repeat.is_none() && lines[first_identity].trim_ascii() == identity.trim_ascii() && first_identity > 0 {
        return None;
    }
    let repeat = repeat.unwrap_or(names.len());
    // Where names are sorted, as they are in current releases, it begins where the order starts again.
    let restart = (1..repeat).find(|index| names[index - 1] > names[*index]);
    let is_sorted_twice = |restart: &usize| *restart > first_identity && names[*restart..].is_sorted();
    let first_of_next = restart.filter(is_sorted_twice).unwrap_or(repeat);
    Some(lines[..first_of_next].iter().map(|line| line.len()).sum())
}
