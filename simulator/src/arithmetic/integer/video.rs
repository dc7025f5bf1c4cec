//! The video instructions on two halves or four bytes, which intrinsics such as `__vsub4` become.

use device_repr_ptx::integer::{Comparison, IntegerType};
use device_repr_ptx::program::Opcode::{self, *};

use super::{saturated, word_type};
use crate::arithmetic::calculation::{Inputs, by_parts};
use crate::arithmetic::{Calculation, Dependence};
use crate::modifiers::Modifiers;

pub fn calculation(opcode: Opcode, words: &mut Modifiers) -> Option<Calculation> {
    let count = match opcode {
        Vadd2 | Vsub2 | Vavrg2 | Vabsdiff2 | Vmin2 | Vmax2 | Vset2 => 2,
        Vadd4 | Vsub4 | Vavrg4 | Vabsdiff4 | Vmin4 | Vmax4 | Vset4 => 4,
        _ => return None,
    };
    let bits = 32 / count;
    let part_type = |words: &mut _| Some(IntegerType { bits, ..word_type(words)? });
    let (comparison, limit) = match opcode {
        Vset2 | Vset4 => (Some(words.take(Comparison::parse)?), None),
        _ => (None, Some(part_type(words)?).filter(|_| words.flag("sat"))),
    };
    let (a_type, b_type) = (part_type(words)?, part_type(words)?);
    let part = move |a, b| {
        let (a, b) = (a_type.number(a), b_type.number(b));
        let number = match opcode {
            Vadd2 | Vadd4 => a + b,
            Vsub2 | Vsub4 => a - b,
            // A half is rounded away from zero.
            Vavrg2 | Vavrg4 => (a + b + (a + b).signum()) / 2,
            Vabsdiff2 | Vabsdiff4 => (a - b).abs(),
            Vmin2 | Vmin4 => a.min(b),
            Vmax2 | Vmax4 => a.max(b),
            _ => comparison.is_some_and(|how| how.holds(a.cmp(&b))).into(),
        };
        limit.map_or(number as u64, |ty| saturated(ty, number))
    };
    Some(if words.flag("add") {
        Calculation::new(Dependence::Whole, move |[a, b, c, _]: Inputs| {
            (0..count).fold(c, |sum, at| sum.wrapping_add(part(a >> (at * bits), b >> (at * bits))))
        })
    } else {
        Calculation::new(Dependence::of_parts(count, (bits, bits)), move |inputs| {
            by_parts(inputs, count, (bits, bits), |[a, b, _]| part(a, b))
        })
    })
}
