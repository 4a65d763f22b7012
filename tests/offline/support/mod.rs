//! What the offline tests share.

mod binary;
mod dump;
mod film;
mod recording;
mod summary;
mod writing;

use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::test_runner::{Config, RngSeed};

pub use binary::{Output, command, run, run_with_input};
pub use dump::{Dump, File, merged, read_yaml};
pub use film::Film;
pub use recording::Recording;
pub use summary::{codes, volumes, waves};

/// Whether `UPDATE` asks for generated files and documented output to be written anew.
pub fn is_updating() -> bool {
    std::env::var_os("UPDATE").is_some()
}

/// The same cases on every run, and no files left behind.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Each input with its result, in any order.
pub fn in_parallel<T: Sync, R: Send>(inputs: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<(&T, R)> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let mine = std::iter::from_fn(|| inputs.get(next.fetch_add(1, Ordering::Relaxed)));
        mine.map(|input| (input, work(input))).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}
