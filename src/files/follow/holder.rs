//! Opens new files as they appear, on a thread of its own. An open file can be read after it has been
//! deleted, so nothing is lost while the reader waits for Kafka.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::listing::{Listed, Listing, Stamp};
use super::lull::Lull;

const LIST_EVERY: Duration = Duration::from_millis(100);
/// Listing a large folder may take this share of the time, and no more.
const REST_A_LISTING: u32 = 20;
/// The same for checking that a lull lasts, which takes long only among thousands of folders.
const REST_A_CHECK: u32 = 500;
/// For the holder and for the reader, each. A process may commonly have 1,024.
pub const MAX_OPEN_FILES: usize = 256;

/// A file that has yet to be read. Past the limit it is only noted, so that its loss can be told.
pub struct Sighting {
    pub listed: Listed,
    pub file: Option<File>,
}

/// By inode.
pub type Sightings = BTreeMap<u64, Sighting>;

pub struct Holder(Arc<Mutex<Sightings>>);

impl Holder {
    /// The thread ends once the holder has been dropped.
    pub fn start(followed: Vec<PathBuf>) -> std::io::Result<Self> {
        let sightings = Arc::default();
        let shared = Arc::downgrade(&sightings);
        std::thread::Builder::new().name("holder".into()).spawn(move || watch(&followed, &shared))?;
        Ok(Self(sightings))
    }

    pub fn take(&self) -> Sightings {
        std::mem::take(&mut self.0.lock().expect("no holder of the lock panics"))
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().expect("no holder of the lock panics").is_empty()
    }

    #[cfg(test)]
    pub fn holds(&self, inode: u64) -> bool {
        self.0.lock().unwrap().contains_key(&inode)
    }
}

fn watch(followed: &[PathBuf], shared: &Weak<Mutex<Sightings>>) {
    let mut last_stamps: HashMap<u64, Stamp> = HashMap::default();
    let mut lull: Option<Lull> = None;
    while let Some(sightings) = shared.upgrade() {
        let start = Instant::now();
        if lull.as_ref().is_some_and(Lull::lasts) {
            std::thread::sleep(LIST_EVERY.max(start.elapsed() * REST_A_CHECK));
            continue;
        }
        let listing = Listing::of(followed);
        lull = Lull::after(&listing);
        let files = listing.files;
        let mut sightings = sightings.lock().expect("no holder of the lock panics");
        for listed in files.iter().filter(|listed| last_stamps.get(&listed.inode) != Some(&listed.stamp)) {
            if !sightings.contains_key(&listed.inode) {
                let file = if sightings.len() < MAX_OPEN_FILES { open(listed).ok() } else { None };
                sightings.insert(listed.inode, Sighting { listed: listed.clone(), file });
            }
        }
        drop(sightings);
        last_stamps = files.iter().map(|listed| (listed.inode, listed.stamp)).collect();
        std::thread::sleep(LIST_EVERY.max(start.elapsed() * REST_A_LISTING));
    }
}

/// The name may have passed to another file since it was listed.
pub fn open(listed: &Listed) -> std::io::Result<File> {
    let file = File::open(&listed.path)?;
    if file.metadata()?.ino() == listed.inode { Ok(file) } else { Err(std::io::ErrorKind::NotFound.into()) }
}
