//! A vector clock over millions of threads.
//!
//! It is a binary trie of thread numbers, in which a node can speak for all the threads under it, such as
//! a warp or a block. Clocks share their nodes, so a join costs only as much as the two differ.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::Time;

/// For each thread, a time before which all its accesses are known.
#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Node>>);

struct Node {
    threads: Span,
    /// Holds for all of `threads`.
    time: Time,
    /// The greatest here or below.
    latest: Time,
    /// Each lies within its half of `threads`.
    halves: [Clock; 2],
    /// The last node that a join found to add nothing to this one. After a barrier of the whole grid,
    /// every block joins the same two.
    covers: RefCell<Weak<Node>>,
}

/// The `1 << level` threads that have the same number as `first` above that bit.
#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    first: u64,
    level: u32,
}

impl Span {
    pub fn around(thread: u64, level: u32) -> Self {
        Self { first: thread >> level << level, level }
    }

    fn holds(self, other: Self) -> bool {
        other.level <= self.level && Self::around(other.first, self.level) == self
    }

    /// The half that a smaller span within it is in.
    fn half(self, inner: Self) -> usize {
        (inner.first >> (self.level - 1)) as usize & 1
    }
}

impl Clock {
    pub fn of(threads: Span, time: Time) -> Self {
        Self::node(threads, time, Default::default())
    }

    fn node(threads: Span, time: Time, halves: [Self; 2]) -> Self {
        let latest = time.max(halves[0].latest()).max(halves[1].latest());
        Self(
            (latest > 0).then(|| {
                Rc::new(Node { threads, time, latest, halves, covers: RefCell::default() })
            }),
        )
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn latest(&self) -> Time {
        self.0.as_ref().map_or(0, |node| node.latest)
    }

    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    /// Whether one node shows that what `threads` did at `time` is known.
    pub fn knows(&self, threads: Span, time: Time) -> bool {
        let mut clock = self;
        while let Some(node) =
            clock.0.as_ref().filter(|it| it.latest > time && it.threads.holds(threads))
        {
            if node.time > time || node.threads == threads {
                return node.time > time;
            }
            clock = &node.halves[node.threads.half(threads)];
        }
        false
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        if !other.is_empty() {
            *self = self.joined(other);
        }
    }

    /// It is one of the two wherever it can be, so that the next join finds more in common.
    fn joined(&self, other: &Self) -> Self {
        let (Some(a), Some(b)) = (&self.0, &other.0) else {
            return if self.is_empty() { other.clone() } else { self.clone() };
        };
        if Rc::ptr_eq(a, b) || a.covers.borrow().as_ptr() == Rc::as_ptr(b) {
            return self.clone();
        }
        if b.covers.borrow().as_ptr() == Rc::as_ptr(a) {
            return other.clone();
        }
        let level = (a.threads.first ^ b.threads.first).checked_ilog2().map_or(0, |bit| bit + 1);
        let threads =
            Span::around(a.threads.first, level.max(a.threads.level).max(b.threads.level));
        let ((a_time, a_halves), (b_time, b_halves)) =
            (self.opened(threads), other.opened(threads));
        let time = a_time.max(b_time);
        let halves = [0, 1].map(|half| {
            let later =
                |clock: &Self| if clock.latest() > time { clock.clone() } else { Self(None) };
            later(&a_halves[half]).joined(&later(&b_halves[half]))
        });
        for (clock, node, covered) in [(other, b, a), (self, a, b)] {
            let has_halves = node.halves[0].is(&halves[0]) && node.halves[1].is(&halves[1]);
            if node.threads == threads && node.time == time && has_halves {
                node.covers.replace(Rc::downgrade(covered));
                return clock.clone();
            }
        }
        Self::node(threads, time, halves)
    }

    /// The same clock as the time and the halves of `threads`, which hold all of it.
    fn opened(&self, threads: Span) -> (Time, [Self; 2]) {
        let mut halves = <[Self; 2]>::default();
        match &self.0 {
            Some(node) if node.threads == threads => return (node.time, node.halves.clone()),
            Some(node) => halves[threads.half(node.threads)] = self.clone(),
            None => {}
        }
        (0, halves)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_give_what_plain_vector_clocks_would() {
        const THREADS: u64 = 64;
        let mut state = 1_u64;
        let mut random = |below: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % below
        };
        let mut all = vec![(Clock::default(), [0; THREADS as usize]); 8];
        for round in 0..2000 {
            let (threads, time) =
                (Span::around(random(THREADS), random(6) as u32), random(round + 1) as Time);
            let mut times = [0; THREADS as usize];
            times[threads.first as usize..][..1 << threads.level].fill(time);
            let (added, times) = if random(2) == 0 {
                (Clock::of(threads, time), times)
            } else {
                all[random(8) as usize].clone()
            };

            let (clock, plain) = &mut all[random(8) as usize];
            clock.join(&added);
            for thread in 0..THREADS {
                let time = plain[thread as usize].max(times[thread as usize]);
                plain[thread as usize] = time;
                assert!(!clock.knows(Span::around(thread, 0), time));
                assert!(time == 0 || clock.knows(Span::around(thread, 0), time - 1));
            }
        }
    }
}
