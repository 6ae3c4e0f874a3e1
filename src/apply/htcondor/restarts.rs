//! Whether a job can lose a start, and sit on hold for a moment, without being removed or stuck for it.
//!
//! HTCondor keeps dozens of attributes that change with each start, and adds more. So nothing is
//! looked for by name: an expression passes only if all that it reads is known to be harmless.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::ad::{Ad, words};
use crate::apply::rules::MAX_STARTS;

/// Keywords; what the job asks for and uses; how it exits; and who it is.
const HARMLESS: &str = "true false undefined error is isnt my target \
    requestmemory requestdisk requestcpus requestgpus requiregpus \
    memoryprovisioned diskprovisioned cpusprovisioned jobsizermemorylimit \
    memoryusage residentsetsize residentsetsize_raw diskusage diskusage_raw imagesize imagesize_raw cpususage \
    exitcode exitbysignal exitsignal exitstatus numjobcompletions jobmaxretries jobsuccessexitcode successcheckpointexitcode \
    owner user acctgroup accountinggroup clusterid procid jobuniverse jobprio filesystemdomain \
    maxwalltimemins maxruntime jobflavour allowedexecuteduration allowedjobduration";
/// Beginnings and ends of the names of HTCondor's counters, dates and states.
const CHANGING_STARTS: [&str; 8] =
    ["num", "last", "remote", "cumulative", "committed", "hold", "vacate", "machineattr"];
const CHANGING_ENDS: [&str; 5] = ["date", "status", "count", "currenttime", "servertime"];
/// A rescue takes seconds, and an agent that was restarted may take a minute.
const MIN_PATIENCE_S: u64 = 300;

/// Conditions that read what a lost start changes, and still give the same answer after one.
struct Phrases {
    string: Regex,
    of_the_machine: Regex,
    many_starts: Regex,
    long_on_hold: Regex,
    not_about_holds: Regex,
}

static PHRASES: LazyLock<Phrases> = LazyLock::new(|| {
    let regex = |pattern: &str| Regex::new(pattern).expect("the pattern is valid");
    let is = r"(?:==|=\?=|is)";
    let time_in_state = r"\(*currenttime-enteredcurrentstatus\)*";
    let (before, after) = (r"(^|[(&|!])", r"($|[)&|])");
    Phrases {
        string: regex(r#""(?:[^"\\]|\\.)*""#),
        of_the_machine: regex(r"\btarget\.\w+"),
        many_starts: regex(&format!(
            r"{before}(?:numjobstarts|numshadowstarts|numjobmatches|jobruncount|numholds|numvacates)(>=?|<=?)(\d+){after}"
        )),
        long_on_hold: regex(&format!(r"jobstatus{is}5\)*&&{time_in_state}>=?\(*(\d+(?:\*\d+)*)\)*{after}")),
        not_about_holds: regex(&format!(r"jobstatus{is}[1-4]\b|{time_in_state}")),
    }
});

/// Follows the expressions of one job that has never started. All names are in lower case.
pub struct RestartCheck<'a> {
    pub ad: &'a Ad,
    /// What `ad` would hold if the job had it.
    pub fetched: &'a BTreeSet<String>,
    pub slot_attributes: &'a BTreeSet<String>,
}

/// What stands between a job and a second start.
#[derive(Debug, Default)]
pub struct Doubts {
    /// The attributes that are not known to be harmless.
    pub attributes: BTreeSet<String>,
    /// Those that had to be looked up on the job.
    pub looked_up: BTreeSet<String>,
}

impl RestartCheck<'_> {
    /// With `is_matched`, the expression is evaluated against a slot, as `Requirements` is.
    pub fn doubts(&self, expression: &str, is_matched: bool) -> Doubts {
        let mut doubts = Doubts::default();
        let mut texts = vec![expression];
        while let Some(text) = texts.pop() {
            for name in names_read(text) {
                if is_changing(&name) {
                    doubts.attributes.insert(name);
                } else if !doubts.looked_up.insert(name.clone()) {
                    continue;
                } else if let Some(value) = self.ad.get(&name).filter(|_| self.ad.number(&name) != Some(0.0)) {
                    // A counter starts at 0 or undefined, so this is a constant or an expression of the owner's.
                    texts.push(value);
                } else if !(is_matched && self.fetched.contains(&name) && self.is_of_slots(&name)) {
                    doubts.attributes.insert(name);
                }
            }
        }
        doubts
    }

    fn is_of_slots(&self, name: &str) -> bool {
        self.ad.get(name).is_none() && (name.starts_with("has") || self.slot_attributes.contains(name))
    }
}

fn is_changing(name: &str) -> bool {
    CHANGING_STARTS.iter().any(|start| name.starts_with(start)) || CHANGING_ENDS.iter().any(|end| name.ends_with(end))
}

/// The attributes that an expression reads, but for the harmless ones and those in harmless phrases.
fn names_read(expression: &str) -> Vec<String> {
    let mut text = expression.to_ascii_lowercase();
    if !text.contains("eval(") {
        text = PHRASES.string.replace_all(&text, "0").into_owned();
    }
    // The schedd spells `=?=` as `is`, which cannot do without its spaces.
    let text = text.replace(" isnt ", "=!=").replace(" is ", "=?=").replace(char::is_whitespace, "");
    let text = text.replace("time()", "currenttime");
    let text = PHRASES.of_the_machine.replace_all(&text, "0");
    let text = PHRASES.many_starts.replace_all(&text, |found: &Captures| {
        let bound: usize = found[3].parse().unwrap_or(usize::MAX);
        let least_bound = if [">", "<="].contains(&&found[2]) { MAX_STARTS } else { MAX_STARTS + 1 };
        if bound >= least_bound { format!("{}0{}", &found[1], &found[4]) } else { found[0].to_owned() }
    });
    let text = PHRASES.long_on_hold.replace_all(&text, |found: &Captures| {
        let seconds = found[1].split('*').map(|factor| factor.parse().unwrap_or(0)).fold(1, u64::saturating_mul);
        if seconds >= MIN_PATIENCE_S { format!("0{}", &found[2]) } else { found[0].to_owned() }
    });
    let text = PHRASES.not_about_holds.replace_all(&text, "0");
    let names = words(&text).filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
    names.filter(|name| !HARMLESS.split(' ').any(|harmless| harmless == *name)).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_harmless(expression: &str, is_matched: bool) -> bool {
        let json = r#"{"Limit": 3600, "Starts": "\/Expr(NumJobStarts)\/", "NewCounter": 0, "Flag": true}"#;
        let fetched = ["limit", "starts", "newcounter", "flag", "opsysmajorver", "hascvmfs", "later"].map(String::from);
        let check = RestartCheck {
            ad: &Ad::from_json(json).unwrap(),
            fetched: &fetched.into(),
            slot_attributes: &["opsysmajorver".to_owned()].into(),
        };
        check.doubts(expression, is_matched).attributes.is_empty()
    }

    #[test]
    fn a_policy_passes_only_if_a_lost_start_cannot_change_its_answer() {
        let harmless = [
            "false",
            "NumJobCompletions > JobMaxRetries || ExitCode =?= 0",
            "JobStatus == 2 && time() - EnteredCurrentStatus > Limit",
            "(JobStatus is 5) && ((CurrentTime - EnteredCurrentStatus) > (7 * 24 * 60 * 60))",
            "Flag && NumJobStarts > 10 || JobRunCount >= 4",
            "Owner == \"NumJobStarts\" && DiskUsage > 1e7",
        ];
        let harmful = [
            "NumJobMatches > 1",
            "NumJobStarts >= 3",
            "2 * NumJobStarts > 3",
            "NumJobStarts > 4 - 3",
            "RemoteWallClockTime > Limit",
            "time() - JobCurrentStartDate > 60",
            "time() > 1800000000",
            "NumVacatesByReason.StartdHeldJob > 0",
            "JobStatus == 5",
            "JobStatus > 4",
            "JobStatus == 5 && time() - EnteredCurrentStatus > 10",
            "JobStatus == 5 && time() - EnteredCurrentStatus > 600 / 60",
            "Starts > 1",
            "NewCounter > 0",
            "Later =!= undefined",
            "NotFetched",
            "eval(\"NumJobStarts\") > 1",
        ];
        harmless.iter().for_each(|policy| assert!(is_harmless(policy, false), "{policy}"));
        harmful.iter().for_each(|policy| assert!(!is_harmless(policy, false), "{policy}"));
    }

    #[test]
    fn requirements_may_read_anything_of_the_machines() {
        let usual =
            r#"(TARGET.Arch == "X86_64") && (TARGET.Memory >= RequestMemory) && HasCVMFS && OpSysMajorVer == 9"#;
        assert!(is_harmless(usual, true) && !is_harmless("OpSysMajorVer == 9", false));
        for requirement in ["NumJobStarts == 0", "TARGET.Machine =!= MachineAttrMachine0", "isUndefined(Later)"] {
            assert!(!is_harmless(&format!("{usual} && {requirement}"), true), "{requirement}");
        }
    }
}
