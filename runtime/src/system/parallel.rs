//! Work on several threads: reading the entries of a large library, or compiling several files.

use std::num::NonZero;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::error::Result;

/// As much stack as a main thread has, since types are converted recursively.
const STACK: usize = 8 << 20;

/// `work` on each of `items`, in order, or the first error. No more threads run than there are cores.
pub(crate) fn map<T: Sync, R: Send + Sync>(
    most_threads: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let wanted = items.len().min(most_threads);
    if wanted < 2 {
        return items.iter().map(work).collect();
    }
    let results: Vec<OnceLock<Result<R>>> = items.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let take_items = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return };
            if results[index].get_or_init(|| work(item)).is_err() {
                next.fetch_max(items.len(), Ordering::Relaxed);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..wanted.min(thread::available_parallelism().map_or(1, NonZero::get)) {
            // If the system has no thread to spare, the others do its share.
            let _ = thread::Builder::new().stack_size(STACK).spawn_scoped(scope, take_items);
        }
        take_items();
    });
    // An item is left undone only after an earlier one has failed.
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}
