//! What one instruction makes of its inputs, in each lane by itself.

use device_repr_ptx::integer::{IntegerType, Operation};

use crate::lanes::{Lanes, Row};

/// The inputs of a calculation in one lane. Those that its instruction lacks are zero.
pub type Inputs = [u64; 4];

type OverLanes = dyn Fn([&Row; 4], Lanes, &mut Row) + Send + Sync;

/// A loop over every lane. It is unsafe to call unless [`has_vectors`].
pub type WarpLoop = unsafe fn([&Row; 4], &mut Row);

/// For this many lanes or fewer, a loop over the whole warp does not pay.
const FEW_LANES: u32 = 2;

/// One result of an instruction.
pub struct Calculation {
    over_lanes: Box<OverLanes>,
    /// A faster way to the same result. Only a host that [`has_vectors`] has one.
    over_warp: Option<WarpLoop>,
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
        Self { over_lanes: Box::new(over_lanes), over_warp: None, dependence }
    }

    /// Uses the loop that `form` has among `loops`, if any. [`own_loops`] makes them.
    pub(super) fn faster<F: PartialEq>(self, form: F, loops: &[(F, WarpLoop)]) -> Self {
        let own = loops.iter().find(|(common, _)| *common == form && has_vectors());
        Self { over_warp: own.map(|&(_, over_warp)| over_warp), ..self }
    }

    /// Sets `lanes` of `result`.
    #[inline(always)]
    pub fn run(&self, inputs: [&Row; 4], lanes: Lanes, result: &mut Row) {
        match self.over_warp {
            // SAFETY: there is such a loop only if the host `has_vectors`.
            Some(over_warp) if lanes == Lanes::ALL => unsafe { over_warp(inputs, result) },
            _ => self.run_by_lane(inputs, lanes, result),
        }
    }

    fn run_by_lane(&self, inputs: [&Row; 4], lanes: Lanes, result: &mut Row) {
        if self.over_warp.is_none() || lanes.0.count_ones() <= FEW_LANES {
            return (self.over_lanes)(inputs, lanes, result);
        }
        let mut all = Row::default();
        self.run(inputs, Lanes::ALL, &mut all);
        lanes.for_each(|lane| result[lane] = all[lane]);
    }
}

/// Whether the host has the instructions that [`own_loops`] are compiled for. Rust assumes neither
/// wide vectors nor a fused multiply-add on x86-64.
fn has_vectors() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

/// A table of common forms, each with a [`WarpLoop`] in which it is a constant. So the compiler drops
/// all of the form's `result` method that is there for other forms, and vectorises the rest.
///
/// `own_loops!(make: a => [x, y])` has the forms `make(a, x)` and `make(a, y)`.
macro_rules! own_loops {
    ($make:path: $($first:expr => [$($second:expr),+]),+ $(,)?) => {
        &[$($({
            #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
            fn over_warp([a, b, c, d]: [&$crate::lanes::Row; 4], result: &mut $crate::lanes::Row) {
                for lane in 0..$crate::lanes::WARP {
                    let inputs = [a[lane], b[lane], c[lane], d[lane]];
                    result[lane] = const { $make($first, $second) }.result(inputs);
                }
            }
            ($make($first, $second), over_warp)
        }),+),+]
    };
}
pub(super) use own_loops;

/// Joins what `part` gives for the same part of each input. The inputs have `count` parts, which lie
/// in the low bits when `part` gets them.
#[inline(always)]
pub(super) fn by_parts(
    [a, b, c, _]: Inputs,
    count: u8,
    (input_bits, result_bits): (u8, u8),
    part: impl Fn([u64; 3]) -> u64,
) -> u64 {
    let mut whole = 0;
    for position in 0..count {
        let at = position * input_bits;
        let result = IntegerType::unsigned(result_bits).extend(part([a >> at, b >> at, c >> at]));
        whole |= result << (position * result_bits);
    }
    whole
}

impl Dependence {
    /// That of a result from [`by_parts`].
    pub(super) fn of_parts(count: u8, (input_bits, result_bits): (u8, u8)) -> Self {
        if count == 1 { Self::Whole } else { Self::Parts { input_bits, result_bits } }
    }
}
