//! Which tasks a reader wants, and in what order.

use std::cmp::Ordering;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::row::Rank;

pub const ROWS_A_PAGE: usize = 100;
/// Each replica sends every row up to the wanted page, so there is a last one.
pub const MAX_PAGES: usize = 200;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Search {
    pub q: String,
    pub sort: Sort,
    /// From 1.
    page: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Sort {
    /// Without GPUs this is the order by memory. No link names it, so such a pool's pages have no word of them.
    #[default]
    #[serde(alias = "")]
    #[strum(serialize = "")]
    Gpus,
    Memory,
    Time,
    Cores,
    Disk,
    Kills,
    Harm,
    Jobs,
    Name,
}

impl Search {
    pub fn page(&self) -> usize {
        self.page.clamp(1, MAX_PAGES)
    }

    pub fn on_page(&self, page: usize) -> Self {
        Self { page, ..self.clone() }
    }

    pub fn sorted_by(&self, sort: Sort) -> Self {
        Self { q: self.q.clone(), sort, page: 1 }
    }

    /// A name must hold every word, in any order and case.
    pub fn matcher(&self) -> impl Fn(&str) -> bool {
        let words: Vec<String> = self.q.split_whitespace().map(str::to_lowercase).collect();
        move |key| {
            let key = if words.is_empty() { String::new() } else { key.to_lowercase() };
            words.iter().all(|word| key.contains(word))
        }
    }

    pub fn query(&self) -> String {
        let sort = if self.sort == Sort::default() { String::new() } else { format!("&sort={}", self.sort) };
        format!("q={}{sort}&page={}", encoded(&self.q), self.page())
    }

    pub fn list_link(&self) -> String {
        format!("./?{}", self.query())
    }

    pub fn task_link(&self, key: &str) -> String {
        format!("task?key={}&{}", encoded(key), self.query())
    }
}

impl Sort {
    /// The same on every replica, and without ties, so that pages neither overlap nor leave gaps.
    pub fn order(self, a: Rank, b: Rank) -> Ordering {
        let first = match self {
            Self::Gpus => {
                b.gpu_hours.total_cmp(&a.gpu_hours).then(b.reserved_gpu_hours.total_cmp(&a.reserved_gpu_hours))
            }
            Self::Memory => Ordering::Equal,
            Self::Time => b.wall_hours.total_cmp(&a.wall_hours),
            Self::Cores => b.core_hours.total_cmp(&a.core_hours),
            Self::Disk => b.disk_gb_hours.total_cmp(&a.disk_gb_hours),
            Self::Kills => b.num_stopped.cmp(&a.num_stopped),
            Self::Harm => b.num_harmed.cmp(&a.num_harmed),
            Self::Jobs => b.num_jobs.cmp(&a.num_jobs),
            Self::Name => a.key.cmp(b.key),
        };
        (first.then(b.memory_gb_hours.total_cmp(&a.memory_gb_hours)))
            .then(b.wall_hours.total_cmp(&a.wall_hours))
            .then_with(|| a.key.cmp(b.key))
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
