//! The words of ours that a reader may meet, in a report's own text or in a policy's reasons.

struct Term {
    name: &'static str,
    /// Lower case. A word of the text must begin with one of these.
    stems: &'static [&'static str],
    meaning: &'static str,
}

#[rustfmt::skip]
const TERMS: &[Term] = &[
    Term { name: "core-hour", stems: &["core-hour"], meaning: "One core, reserved for one hour." },
    Term { name: "efficiency", stems: &["efficien"], meaning: "The share of its cores that a job keeps busy." },
    Term { name: "GB-hour", stems: &["gb-hour"], meaning: "1,024 MB, reserved for one hour. Nobody else can use it meanwhile." },
    Term { name: "GPU-hour", stems: &["gpu-hour"], meaning: "One GPU, reserved for one hour." },
    Term { name: "HS06", stems: &["hs06"], meaning: "A benchmark score of a core. Times seconds, it is work that is the same on any machine." },
    Term { name: "Kaplan-Meier", stems: &["kaplan"], meaning: "A way to find a percentile when some jobs are only known to need more than a certain amount." },
    Term { name: "kin", stems: &["kin "], meaning: "Tasks with the same name but for run numbers and dates, or with the same owner. A new task borrows their advice." },
    Term { name: "ladder", stems: &["ladder", "rung"], meaning: "Amounts that are tried one after the other: a job starts with the first rung, and is run again with the next if it outgrows it." },
    Term { name: "lower bound", stems: &["lower bound"], meaning: "What a job that is still running, or was stopped, is known to need at least." },
    Term { name: "overrun", stems: &["overrun", "overran"], meaning: "A job runs for longer than the time that was advised for it." },
    Term { name: "p99", stems: &["p9", "p50"], meaning: "The value that 99% of jobs stay within; likewise for other numbers." },
    Term { name: "padding", stems: &["padd"], meaning: "An addition to measured peaks, which are sampled and so a little low." },
    Term { name: "segment", stems: &["segment"], meaning: "The jobs of a task that have one request, or one range of input size, and advice of their own." },
    Term { name: "serial fraction", stems: &["serial fraction"], meaning: "The share of a job's work that more cores do not speed up." },
    Term { name: "settled", stems: &["settled", "unsettled"], meaning: "A job that started so long ago that a slow one beside it would have ended too. The first jobs to end are the short ones, so only these are a fair sample." },
    Term { name: "snapshot", stems: &["snapshot"], meaning: "A record of a job that is still running, as from condor_q." },
    Term { name: "spread", stems: &["spread"], meaning: "How far the slowest jobs stand from the other slow ones." },
    Term { name: "stuck", stems: &["stuck"], meaning: "A job that used next to no CPU. More time would not have helped it." },
    Term { name: "tail", stems: &["tail"], meaning: "The few jobs that need the most." },
    Term { name: "tuned", stems: &["tuned"], meaning: "A job that ran with an amount that jobsizer advised." },
];

pub fn terms_in(prose: &str) -> Vec<(&'static str, &'static str)> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '-';
    let words: Vec<&str> = prose.split(|c| !is_in_word(c)).collect();
    let spaced = format!(" {} ", words.join(" ").to_lowercase());
    let is_used = |term: &&Term| term.stems.iter().any(|stem| spaced.contains(&format!(" {stem}")));
    TERMS.iter().filter(is_used).map(|term| (term.name, term.meaning)).collect()
}
