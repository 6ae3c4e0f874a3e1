//! Which tasks to forget when there are more than `window.max_tasks`.

use super::Window;

/// The tasks to evict so that at most `max_tasks` are left: the smallest, and among those of a
/// like size the stalest. A flood of one-job tasks therefore evicts only its own kind.
///
/// The task that has just arrived goes last among those of its size. In a replay it can look the
/// stalest only because its later jobs are still to be read.
///
/// Finding them means looking at every task, so `num_spare` more go than must.
pub fn to_evict<'w, K>(
    tasks: impl Iterator<Item = (K, &'w Window)>,
    has_just_arrived: impl Fn(&K) -> bool,
    max_tasks: usize,
    num_spare: usize,
) -> Vec<K> {
    let size_class = |window: &Window| window.num_samples().clamp(1, 16).ilog2();
    let mut ranked: Vec<_> =
        tasks.map(|(key, window)| ((size_class(window), has_just_arrived(&key), window.clock_s()), key)).collect();
    if ranked.len() <= max_tasks {
        return Vec::new();
    }
    let num_evicted = ranked.len() - max_tasks + num_spare;
    ranked.select_nth_unstable_by_key(num_evicted - 1, |(rank, _)| *rank);
    ranked.into_iter().take(num_evicted).map(|(_, key)| key).collect()
}
