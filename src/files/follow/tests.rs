//! The ways in which followed files move. Every record must be taken, or a gap reported.

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, symlink};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;
use crate::files::Origin;
use crate::records::attr::Attr;
use crate::records::settings::RecordsConfig;

struct Scene {
    folder: tempfile::TempDir,
    followed: PathBuf,
    follower: Follower,
    /// The `ClusterId` or `job_id` of each record, and 0 for each bad one.
    taken: Vec<u32>,
    num_gaps: u64,
}

impl Scene {
    /// `prepare` runs before the follower starts.
    fn new(followed: &str, prepare: impl FnOnce(&Path)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        prepare(folder.path());
        let followed = folder.path().join(followed);
        let follower = Follower::new(std::slice::from_ref(&followed)).unwrap();
        Self { folder, followed, follower, taken: Vec::new(), num_gaps: 0 }
    }

    /// A history of ten jobs, which have been taken.
    fn with_history() -> Self {
        let mut scene = Self::new("history", |folder| fs::write(folder.join("history"), ads(1..11)).unwrap());
        scene.expect(1..11, 0);
        scene
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn append(&self, name: &str, text: impl AsRef<[u8]>) {
        File::options().append(true).create(true).open(self.path(name)).unwrap().write_all(text.as_ref()).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn leave_alone(&self, name: &str, seconds: f64) {
        File::open(self.path(name))
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs_f64(seconds))
            .unwrap();
    }

    /// Stops the follower, does `meanwhile`, and starts another from the state file.
    fn restart(&mut self, meanwhile: impl FnOnce(&Self)) {
        let state = State { destination: None, positions: self.follower.positions().clone() };
        state.save(&self.path("state")).unwrap();
        self.follower = Follower::new(&[]).unwrap();
        meanwhile(self);
        self.follower = Follower::new(std::slice::from_ref(&self.followed)).unwrap();
        self.follower.resume(State::load(&self.path("state")).unwrap().positions);
    }

    #[track_caller]
    fn expect(&mut self, ids: impl IntoIterator<Item = u32>, num_gaps: u64) {
        let reader = Reader::new(&RecordsConfig::default(), None).unwrap();
        let id = |record: &Record| record.number(Attr::ClusterId).or(record.number(Attr::job_id)).unwrap_or(0.0) as u32;
        // A second look must find nothing more.
        for _ in 0..2 {
            let sink = |_: Origin, id: Result<u32, _>| {
                self.taken.push(id.unwrap_or(0));
                Ok(())
            };
            self.num_gaps += self.follower.read_new(&reader, id, sink).unwrap().num_gaps;
        }
        self.taken.sort_unstable();
        assert_eq!((&self.taken, self.num_gaps), (&Vec::from_iter(ids), num_gaps));
    }
}

fn ads(ids: Range<u32>) -> String {
    ids.map(|id| format!("ClusterId = {id}\nProcId = 0\n*** Offset = 0 ClusterId = {id}\n")).collect()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_rotation_under_any_name_loses_nothing_whether_the_follower_is_up_or_down() {
    for name in ["history.20261220T140500", "history.bak", "last-week"] {
        for is_down in [false, true] {
            let mut scene = Scene::with_history();
            let rotate = |scene: &Scene| {
                scene.append("history", ads(11..21));
                scene.rename("history", name);
                scene.append("history", ads(21..31));
            };
            if is_down {
                scene.restart(rotate)
            } else {
                rotate(&scene)
            }
            scene.expect(1..31, 0);
        }
    }
}

#[test]
fn a_link_is_followed_when_its_target_rotates() {
    let mut scene = Scene::new("link", |folder| {
        fs::create_dir(folder.join("spool")).unwrap();
        fs::write(folder.join("spool/history"), ads(1..11)).unwrap();
        symlink("spool/history", folder.join("link")).unwrap();
    });
    scene.expect(1..11, 0);
    scene.restart(|scene| {
        scene.append("spool/history", ads(11..21));
        scene.rename("spool/history", "spool/history.1");
        scene.append("spool/history", ads(21..31));
    });
    scene.expect(1..31, 0);
}

#[test]
fn a_rotation_that_was_gzipped_or_copied_is_taken_up_where_its_original_was_left() {
    for name in ["history.1.gz", "history.1"] {
        let mut scene = Scene::with_history();
        scene.restart(|scene| {
            let text = ads(1..21).into_bytes();
            scene.append(name, if name.ends_with("gz") { gzipped(&text) } else { text });
            fs::write(scene.path("history"), ads(21..31)).unwrap();
        });
        scene.expect(1..31, 0);
    }
}

#[test]
fn a_file_that_comes_and_goes_between_two_looks_is_read() {
    let mut scene = Scene::with_history();
    scene.rename("history", "history.1");
    scene.append("history", ads(11..21));
    let inode = scene.path("history").metadata().unwrap().ino();
    while !scene.follower.holder.holds(inode) {
        std::thread::sleep(Duration::from_millis(10));
    }
    fs::remove_file(scene.path("history")).unwrap();
    scene.append("history", ads(21..31));
    scene.expect(1..31, 0);
}

#[test]
fn a_history_that_was_deleted_unread_is_one_gap_and_an_old_rotation_is_none() {
    let mut scene = Scene::with_history();
    scene.rename("history", "history.1");
    scene.append("history", ads(11..21));
    scene.expect(1..21, 0);
    scene.restart(|scene| {
        scene.append("history", ads(21..31));
        scene.append("next", ads(31..41));
        scene.rename("next", "history");
        fs::remove_file(scene.path("history.1")).unwrap();
    });
    scene.expect((1..21).chain(31..41), 1);
}

#[test]
fn a_json_array_and_a_table_are_followed() {
    let job = |id| serde_json::json!({"task": "t", "job_id": id});
    let array = |count| serde_json::to_string_pretty(&(1..=count).map(job).collect::<Vec<_>>()).unwrap();
    let table = |count| (1..=count).fold("task\tjob_id\n".to_owned(), |text, id| format!("{text}t\t{id}\n"));
    for (ten, twenty) in [(array(10), array(20)), (table(10), table(20))] {
        let mut scene = Scene::new("jobs", |folder| fs::write(folder.join("jobs"), &ten).unwrap());
        scene.leave_alone("jobs", 6.0);
        scene.expect(1..11, 0);
        // The last record may be cut, so it waits.
        fs::write(scene.path("jobs"), &twenty[..twenty.rfind("20").unwrap() + 1]).unwrap();
        scene.expect(1..20, 0);
        fs::write(scene.path("jobs"), &twenty).unwrap();
        scene.leave_alone("jobs", 6.0);
        scene.expect(1..21, 0);
    }
}

#[test]
fn a_rotated_file_whose_last_ad_has_no_banner_is_read_to_its_end() {
    let mut scene = Scene::with_history();
    scene.append("history", "ClusterId = 11\nProcId = 0\n");
    scene.leave_alone("history", 6.0);
    scene.expect(1..11, 0);
    scene.rename("history", "history.1");
    scene.expect(1..12, 0);
}

#[test]
fn files_in_subfolders_are_read_and_a_writer_may_pause_in_the_middle_of_a_number() {
    let mut scene = Scene::new("jobs", |folder| fs::create_dir_all(folder.join("jobs/2026/12")).unwrap());
    scene.append("jobs/2026/12/a", "ProcId = 0\nJobStatus = 4\nClusterId = 170");
    for seconds in [3.5, 20.0] {
        scene.leave_alone("jobs/2026/12/a", seconds);
        scene.expect([], 0);
    }
    scene.append("jobs/2026/12/a", "0000\n");
    scene.leave_alone("jobs/2026/12/a", 6.0);
    scene.expect([1_700_000], 0);
}

#[test]
fn a_file_that_cannot_be_read_is_one_gap_and_costs_no_other() {
    let mut scene = Scene::with_history();
    let mut archive = gzipped(ads(50..60).as_bytes());
    let checksum = archive.len() - 8;
    archive[checksum] ^= 1;
    scene.append("history.1.gz", archive);
    scene.append("history", ads(11..21));
    scene.expect(1..21, 1);
}

#[test]
fn the_state_of_each_release_opens() {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden");
    for name in ["feed-state-v1.json", "feed-state-v2.json"] {
        let mut scene = Scene::new("history", |folder| fs::write(folder.join("history"), ads(1..21)).unwrap());
        // Both were written after the first ten ads, when the file had another inode.
        let (_, position) = State::load(&golden.join(name)).unwrap().positions.0.pop_first().unwrap();
        let inode = scene.path("history").metadata().unwrap().ino();
        scene.follower.resume(Positions([(inode, position)].into()));
        scene.expect(11..21, 0);
    }
}

#[test]
fn a_large_folder_is_not_listed_while_it_stands_still_and_a_new_or_a_growing_file_ends_that() {
    let mut scene = Scene::new("jobs", |folder| {
        fs::create_dir_all(folder.join("jobs/deep")).unwrap();
        (1..=1200).for_each(|id| fs::write(folder.join(format!("jobs/{id}")), ads(id..id + 1)).unwrap());
    });
    let fall_quiet = |scene: &mut Scene, last_id| {
        ["jobs", "jobs/deep"].into_iter().for_each(|folder| scene.leave_alone(folder, 60.0));
        scene.expect(1..=last_id, 0);
        assert!(scene.follower.lull.is_some());
    };
    fall_quiet(&mut scene, 1200);
    scene.append("jobs/deep/new", ads(1201..1202));
    scene.expect(1..=1201, 0);
    fall_quiet(&mut scene, 1201);
    scene.append("jobs/deep/new", ads(1202..1203));
    scene.expect(1..=1202, 0);

    // A last record that waits for its file to settle is taken with no further sign.
    scene.append("jobs/deep/new", "ClusterId = 1203\n");
    scene.expect(1..=1202, 0);
    assert!(scene.follower.lull.is_none());
}
