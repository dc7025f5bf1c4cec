//! One register in each of a warp's lanes.

use super::doubt::Doubt;
use crate::lanes::{Lanes, Row, WARP};

#[derive(Clone, Default)]
pub struct Register {
    pub values: Row,
    /// The lanes in which some of its bits were never written, or come from such bits.
    pub doubtful: Lanes,
    /// By lane, for those. A lane without one has not written the register at all.
    doubts: Option<Box<[Option<Doubt>; WARP]>>,
}

impl From<Row> for Register {
    fn from(values: Row) -> Self {
        Self { values, ..Self::default() }
    }
}

impl Register {
    pub fn uniform(bits: u64) -> Self {
        Self::from([bits; WARP])
    }

    #[inline(always)]
    pub fn set(&mut self, lanes: Lanes, values: &Row) {
        lanes.each(|lane| self.values[lane] = values[lane]);
        self.doubtful &= !lanes;
    }

    pub fn fill(&mut self, lanes: Lanes, value: u64) {
        lanes.each(|lane| self.values[lane] = value);
        self.doubtful &= !lanes;
    }

    /// Makes it count as never written. That takes no room, since most such registers are written
    /// before they are read.
    pub fn forget(&mut self, lanes: Lanes, garbage: u64) {
        self.fill(lanes, garbage);
        self.doubtful |= lanes;
        if let Some(doubts) = &mut self.doubts {
            lanes.each(|lane| doubts[lane] = None);
        }
    }

    pub fn set_lane(&mut self, lane: usize, value: u64, doubt: Option<Doubt>) {
        self.values[lane] = value;
        self.set_doubt(lane, doubt);
    }

    pub fn copy_from(&mut self, lanes: Lanes, other: &Self) {
        self.set(lanes, &other.values);
        (lanes & other.doubtful).for_each(|lane| self.set_doubt(lane, other.doubt(lane)));
    }

    #[inline(always)]
    pub fn doubt(&self, lane: usize) -> Option<Doubt> {
        if !self.doubtful.has(lane) {
            return None;
        }
        self.doubts.as_ref().and_then(|doubts| doubts[lane]).or(Some(Doubt::OF_VARIABLE))
    }

    #[inline(always)]
    pub fn set_doubt(&mut self, lane: usize, doubt: Option<Doubt>) {
        if doubt.is_some_and(|doubt| doubt.bits != 0) {
            self.doubtful |= Lanes::only(lane);
            self.doubts.get_or_insert_default()[lane] = doubt;
        } else {
            self.doubtful &= !Lanes::only(lane);
        }
    }

    /// The doubt of the first of `lanes` that has one among `bits`.
    #[inline(always)]
    pub fn first_doubt(&self, lanes: Lanes, bits: u64) -> Option<(usize, Doubt)> {
        let mut doubtful = lanes & self.doubtful;
        if doubtful.is_empty() {
            return None;
        }
        doubtful.find_map(|lane| Some((lane, self.doubt(lane)?.within(bits)?)))
    }

    /// Those of `lanes` in which it is a predicate that holds.
    #[inline(always)]
    pub fn holds_in(&self, lanes: Lanes) -> Lanes {
        let (any, all) =
            self.values.iter().fold((0, 1), |(any, all), value| (any | value, all & value));
        match (any & 1, all) {
            (0, _) => Lanes::NONE,
            (_, 1) => lanes,
            _ => lanes.those(|lane| self.values[lane] & 1 == 1),
        }
    }
}
