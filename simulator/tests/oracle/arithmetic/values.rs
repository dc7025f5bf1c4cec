//! Inputs of each type: every pair of edge values, and then random ones that favour hard cases.

use crate::random::Random;

/// The edge values of each type.
const EDGES: usize = 24;

/// The widths of a float's exponent and fraction.
#[derive(Clone, Copy)]
pub struct Float(pub u32, pub u32);

/// The width of the register for `ty`. A byte is in a wider one, whose other bits it must ignore.
pub fn bits(ty: &str) -> u32 {
    match ty {
        "pred" => 1,
        "amount" | "bytes" | "f16x2" | "bf16x2" => 32,
        "f32x2" => 64,
        _ => ty.trim_start_matches(char::is_alphabetic).parse::<u32>().unwrap().max(16),
    }
}

/// A column of `count` values for each of `types`.
pub fn columns(types: &[String], count: usize, random: &mut Random) -> Vec<Vec<u64>> {
    let mut columns: Vec<Vec<u64>> = Vec::new();
    for (position, ty) in types.iter().enumerate() {
        let mut column = Vec::new();
        for row in 0..count {
            let edge = match position {
                _ if row >= EDGES * EDGES => None,
                0 => Some(row / EDGES),
                1 => Some(row % EDGES),
                _ => Some(random.below(EDGES)),
            };
            let mut value = value(ty, edge, random) & u64::MAX >> (64 - bits(ty));
            // Which of two NaNs an `f64` takes on depends on the order that ptxas gives its operands.
            let is_nan = |bits: &u64| ty == "f64" && f64::from_bits(*bits).is_nan();
            if is_nan(&value) {
                value = columns.iter().map(|column| column[row]).find(is_nan).unwrap_or(value);
            }
            column.push(value);
        }
        columns.push(column);
    }
    columns
}

fn value(ty: &str, edge: Option<usize>, random: &mut Random) -> u64 {
    if let Some(half) = ty.strip_suffix("x2") {
        let low = value(half, edge, random);
        let other_edge = random.one_in(2).then(|| random.below(EDGES));
        return low | value(half, other_edge, random) << bits(half);
    }
    match (ty, Float::parse(ty), edge) {
        (_, Some(float), Some(edge)) => float.edges()[edge / 2] | (edge as u64 % 2 * float.sign()),
        (_, Some(float), None) => float.random(random),
        ("pred", ..) => random.u64(),
        ("amount", ..) if random.one_in(6) => random.pick(&[255, 256, 259, 65539, 1 << 31, !0]),
        ("amount", ..) => {
            let end = random.pick(&[4, 34, 34, 70]);
            random.below(end) as u64
        }
        ("bytes", ..) => (0..4).fold(0, |word, _| {
            let any = random.u64() & 0xff;
            word << 8 | random.pick(&[0, 1, 0x7f, 0x80, 0xff, any, any, any])
        }),
        (_, _, Some(edge)) => integer_edges(bits(ty))[edge / 2] ^ (edge as u64 % 2).wrapping_neg(),
        (_, _, None) => {
            let shortened = random.u64() >> (64 - 1 - random.below(bits(ty) as usize));
            let ends = [random.u64(), shortened, (shortened << random.below(64)) + 1];
            random.pick(&ends) ^ random.pick(&[0, !0])
        }
    }
}

/// Each is also used with its bits inverted.
fn integer_edges(bits: u32) -> [u64; EDGES / 2] {
    let top = 1 << (bits - 1);
    [0, 1, 2, 7, 127, 128, 256, 0x8000, 0xfff0, (1 << 24) + 1, top, top + 1]
}

impl Float {
    pub fn parse(ty: &str) -> Option<Self> {
        Some(match ty {
            "f16" => Self(5, 10),
            "bf16" => Self(8, 7),
            "f32" => Self(8, 23),
            "f64" => Self(11, 52),
            _ => return None,
        })
    }

    pub fn sign(self) -> u64 {
        1 << (self.0 + self.1)
    }

    pub fn bias(self) -> u64 {
        (1 << (self.0 - 1)) - 1
    }

    /// Each is also used with its sign set.
    fn edges(self) -> [u64; EDGES / 2] {
        let (normal, one) = (1 << self.1, self.bias() << self.1);
        let infinity = self.sign() - normal;
        let (signalling, quiet) = (infinity + 5, infinity + normal / 2 + 3);
        // Products of these lie just below the least normal number, where flushing is decided.
        let [a, b, c, d] = [one - 1, one - 2, normal, normal + 1];
        [0, 1, normal - 1, a, b, c, d, one, infinity - 1, infinity, signalling, quiet]
    }

    fn random(self, random: &mut Random) -> u64 {
        // Where a narrower float or an integer underflows or overflows.
        let limits =
            [-149, -127, -126, -25, -24, -15, -14, -10, -7, 7, 8, 15, 16, 31, 32, 63, 64, 127];
        let exponent = match random.below(8) {
            0 => random.u64(),
            1 => random.below(3) as u64,
            2 | 3 => self.bias().wrapping_add_signed(random.pick(&limits)),
            _ => self.bias() + random.below(12) as u64 - 4,
        };
        // Few bits make ties, and a run of ones makes a carry.
        let (any, high) = (random.u64(), u64::MAX << random.below(self.1 as usize + 1));
        let fraction = random.pick(&[any, any, any & high, high]) % (1 << self.1);
        random.pick(&[0, self.sign()]) | (exponent % (1 << self.0)) << self.1 | fraction
    }
}
