//! Vector clocks, which say whether one operation is ordered before another.

/// A sequence of operations that run one after the other: a stream, a chain of a graph's nodes, or the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeline(pub usize);

impl Timeline {
    /// All host threads share one timeline, because the driver cannot see how they synchronise.
    pub const HOST: Self = Self(0);
}

/// One operation's place on its timeline.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    pub timeline: Timeline,
    count: u32,
}

/// For each timeline, how many of its operations come before some point.
#[derive(Clone, Debug, Default)]
pub struct Clock(Vec<u32>);

impl Clock {
    pub const START: Self = Self(Vec::new());

    /// Adds the next operation of `timeline`, all of whose earlier ones this clock includes.
    pub fn tick(&mut self, timeline: Timeline) -> Stamp {
        self.cover(timeline.0 + 1);
        self.0[timeline.0] += 1;
        Stamp { timeline, count: self.0[timeline.0] }
    }

    /// Adds all that `other` includes.
    pub fn join(&mut self, other: &Self) {
        self.cover(other.0.len());
        for (own, &theirs) in self.0.iter_mut().zip(&other.0) {
            *own = theirs.max(*own);
        }
    }

    pub fn includes(&self, stamp: Stamp) -> bool {
        self.count(stamp.timeline) >= stamp.count
    }

    pub fn includes_all(&self, other: &Self) -> bool {
        other.0.iter().enumerate().all(|(at, &count)| self.count(Timeline(at)) >= count)
    }

    fn count(&self, timeline: Timeline) -> u32 {
        self.0.get(timeline.0).copied().unwrap_or(0)
    }

    fn cover(&mut self, timelines: usize) {
        if self.0.len() < timelines {
            self.0.resize(timelines, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_orders_what_came_before_it_and_nothing_after() {
        let (mut first, mut second) = (Clock::START, Clock::START);
        let before = first.tick(Timeline(1));
        assert!(!second.includes(before));

        second.join(&first);
        let after = first.tick(Timeline(1));
        assert!(second.includes(before) && !second.includes(after));
        assert!(first.includes_all(&second) && !second.includes_all(&first));
    }
}
