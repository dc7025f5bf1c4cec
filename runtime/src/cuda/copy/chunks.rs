//! Cuts a copy into chunks, and shares them among threads. It knows nothing of CUDA.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::error::{Error, Result};

/// The bytes of one staging buffer: large enough that the driver's cost for each is small, and
/// small enough to stay in cache between the conversion and the bus.
pub(super) const CHUNK: usize = 1 << 20;

/// How many elements of `size` bytes make a chunk.
pub(super) fn per_chunk(size: usize) -> Result<usize> {
    match CHUNK.checked_div(size) {
        None => Ok(CHUNK),
        Some(0) => Err(Error::Copy {
            problem: format!(
                "each element takes {size} bytes, and a copy that converts, validates or iterates \
                 takes elements of at most {CHUNK}; use a buffer of smaller elements, such as \
                 `f32` in place of `[f32; N]`"
            ),
        }),
        Some(count) => Ok(count),
    }
}

/// `0..len` in steps of `step`.
pub(super) fn ranges(len: usize, step: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    (0..len).step_by(step).map(move |start| start..len.min(start + step))
}

/// Runs `work` once for each worker, the first on this thread, and each draws from `jobs`.
///
/// After a failure no more jobs are handed out. All earlier jobs have been handed out by then, so the
/// invalid value that is returned is the one with the lowest index, whichever thread found it.
pub(super) fn share<W: Send, J>(
    workers: &mut [W],
    jobs: impl Iterator<Item = J> + Send,
    work: impl Fn(&mut W, &mut dyn Iterator<Item = J>) -> Result<()> + Sync,
) -> Result<()> {
    let (jobs, failed) = (Mutex::new(jobs), AtomicBool::new(false));
    let run = &|worker: &mut W| {
        let next = || {
            let mut jobs = jobs.lock().unwrap_or_else(PoisonError::into_inner);
            if failed.load(Ordering::Relaxed) { None } else { jobs.next() }
        };
        let result = work(worker, &mut std::iter::from_fn(next));
        if result.is_err() {
            failed.store(true, Ordering::Relaxed);
        }
        result
    };
    let Some((first, rest)) = workers.split_first_mut() else { return Ok(()) };
    let position = |error: &Error| match error {
        Error::InvalidValue { index, .. } => Some(*index),
        _ => None,
    };
    std::thread::scope(|scope| {
        // If a thread cannot be had, the others do its share.
        let spawn =
            |worker| std::thread::Builder::new().spawn_scoped(scope, move || run(worker)).ok();
        let threads: Vec<_> = rest.iter_mut().filter_map(spawn).collect();
        let own_result = run(first);
        let joined = threads.into_iter().map(|thread| thread.join());
        let results = joined.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)));
        results.chain([own_result]).filter_map(Result::err).min_by_key(position).map_or(Ok(()), Err)
    })
}

/// An iterator for which it is an error to give more or fewer items than its `len()`.
pub(super) struct Exact<I> {
    items: I,
    pub promised: usize,
    yielded: usize,
}

impl<I: ExactSizeIterator> Exact<I> {
    pub fn new(items: I) -> Self {
        Self { promised: items.len(), yielded: 0, items }
    }

    /// Calls `each` with every one of `others` and the next item.
    #[inline]
    pub fn zip<O: ExactSizeIterator>(
        &mut self,
        others: O,
        mut each: impl FnMut(O::Item, I::Item),
    ) -> Result<()> {
        let (wanted, mut count) = (others.len(), 0);
        for other in others {
            let Some(item) = self.items.next() else { break };
            each(other, item);
            count += 1;
        }
        self.yielded += count;
        if count < wanted { Err(self.error()) } else { Ok(()) }
    }

    /// Fails if there are items left.
    pub fn finish(mut self) -> Result<()> {
        if self.items.next().is_some() {
            self.yielded += 1;
        }
        if self.yielded == self.promised { Ok(()) } else { Err(self.error()) }
    }

    fn error(&self) -> Error {
        Error::IteratorLength { promised: self.promised, yielded: self.yielded }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_cover_every_element_once() {
        for (len, step) in [(0, 4), (1, 4), (4, 4), (5, 4), (11, 1)] {
            assert!(ranges(len, step).flatten().eq(0..len));
            assert!(ranges(len, step).all(|range| (1..=step).contains(&range.len())));
        }
    }

    #[test]
    fn a_chunk_holds_whole_elements() {
        assert_eq!(
            [0, 1, 12, CHUNK].map(|size| per_chunk(size).unwrap()),
            [CHUNK, CHUNK, 87_381, 1]
        );
        let Err(Error::Copy { problem }) = per_chunk(CHUNK + 1) else { panic!("it fits a chunk") };
        assert!(problem.contains("1048577 bytes") && problem.contains("smaller elements"));
    }

    #[test]
    fn every_job_is_done_by_one_worker() {
        let mut workers = vec![Vec::new(); 5];
        share(&mut workers, 0..10_000, |done, jobs| {
            done.extend(jobs);
            Ok(())
        })
        .unwrap();
        let mut done = workers.concat();
        done.sort_unstable();
        assert!(done.into_iter().eq(0..10_000));
    }

    #[test]
    fn the_first_invalid_value_wins_whoever_finds_it() {
        let invalid = |index| {
            let (field, expected) = Default::default();
            Error::InvalidValue { index, field, offset: 0, value: 2, expected }
        };
        for _ in 0..50 {
            let result = share(&mut [(); 4], 0..5000, |(), jobs| {
                jobs.filter(|&job| job >= 1234).map(invalid).next().map_or(Ok(()), Err)
            });
            assert!(matches!(result, Err(Error::InvalidValue { index: 1234, .. })));
        }
    }

    #[test]
    fn an_iterator_that_lies_is_an_error() {
        struct Liar(Range<usize>);

        impl Iterator for Liar {
            type Item = usize;

            fn next(&mut self) -> Option<usize> {
                self.0.next()
            }
        }

        impl ExactSizeIterator for Liar {
            fn len(&self) -> usize {
                5
            }
        }

        let drain = |real| {
            let mut items = Exact::new(Liar(0..real));
            ranges(items.promised, 2)
                .try_for_each(|range| items.zip(range, |a, b| assert_eq!(a, b)))?;
            items.finish()
        };
        assert!(drain(5).is_ok());
        assert!(matches!(drain(3), Err(Error::IteratorLength { promised: 5, yielded: 3 })));
        assert!(matches!(drain(9), Err(Error::IteratorLength { promised: 5, yielded: 6 })));
    }
}
