//! What one instruction makes of its inputs, in each lane by itself.

use device_repr_ptx::integer::{IntegerType, Operation};

use crate::lanes::{Lanes, Row};

/// The inputs of a calculation in one lane. Those that its instruction lacks are zero.
pub type Inputs = [u64; 4];

type OverLanes = dyn Fn([&Row; 4], Lanes, &mut Row) + Send + Sync;

/// One result of an instruction.
pub struct Calculation {
    over_lanes: Box<OverLanes>,
    pub dependence: Dependence,
}

/// Which bits of the inputs decide which bits of the result. It says how far unwritten memory spreads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dependence {
    /// Any bit may decide any other.
    Whole,
    /// Each part of the result comes from the same part of each input, as in `add.f16x2`.
    Parts { input_bits: u8, result_bits: u8 },
    /// The first input makes the upper part and the second the lower, as in `cvt.f16x2.f32`.
    Packed { result_bits: u8 },
    /// As far as this operation takes them.
    Integer(Operation, IntegerType),
}

impl Calculation {
    /// `in_one_lane` is compiled into a loop over the warp, so each closure is a loop of its own.
    pub fn new(
        dependence: Dependence,
        in_one_lane: impl Fn(Inputs) -> u64 + Send + Sync + 'static,
    ) -> Self {
        let over_lanes = move |[a, b, c, d]: [&Row; 4], lanes: Lanes, result: &mut Row| {
            lanes.each(|lane| result[lane] = in_one_lane([a[lane], b[lane], c[lane], d[lane]]));
        };
        Self { over_lanes: Box::new(over_lanes), dependence }
    }

    /// Sets `lanes` of `result`.
    #[inline(always)]
    pub fn run(&self, inputs: [&Row; 4], lanes: Lanes, result: &mut Row) {
        (self.over_lanes)(inputs, lanes, result);
    }
}
