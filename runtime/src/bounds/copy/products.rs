//! Has the copy round its products where the original does.
//!
//! ptxas fuses a `mul` and an `add` that name no rounding, but not across a branch. A check between
//! them would change the last bit of the sum, so the copy multiplies again just before it adds.
//! With `-G` ptxas fuses nothing, so there the copy, which is optimised, names each sum's rounding.

use std::collections::{HashMap, HashSet};

use device_repr_ptx::program::{Instruction, Opcode, Register};

use super::kernel::Kernel;
use crate::bounds::code::{Code, Statement};

/// Prepares for adding `statement`, which stands for the instruction `at`.
pub(super) fn keep_rounding(
    kernel: &Kernel,
    at: usize,
    statement: &mut Statement,
    code: &mut Code,
) {
    let instruction = &kernel.program.instructions[at];
    if !kernel.flat.is_debug {
        let products = kernel.products.get(&at).into_iter().flatten();
        products.for_each(|&product| code.add(kernel.statement(product)));
    } else if is_sum(instruction) {
        statement.modifiers.insert(0, "rn");
    }
}

/// By sum: the products to repeat before it, in their order.
pub(super) fn products(kernel: &Kernel) -> HashMap<usize, Vec<usize>> {
    let instructions = &kernel.program.instructions;
    // A product that anything else reads has to be rounded anyway.
    let read_by_others: HashSet<Register> =
        instructions.iter().filter(|it| !is_sum(it)).flat_map(Instruction::reads).collect();
    let mut all = HashMap::new();
    for block in &kernel.program.blocks {
        for sum in block.clone().filter(|&at| is_sum(&instructions[at])) {
            let can_repeat = |&at: &usize| {
                let product = &instructions[at];
                // An approximate division is a product with a reciprocal.
                matches!(product.opcode, Opcode::Mul | Opcode::Div)
                    && product.guard.is_none()
                    && can_fuse(product)
                    && product.reads().all(|factor| kernel.last_writer(factor, at..sum).is_none())
            };
            let terms = instructions[sum].reads().filter(|term| !read_by_others.contains(term));
            let writers = terms.filter_map(|term| kernel.last_writer(term, block.start..sum));
            let mut products: Vec<_> = writers.filter(can_repeat).collect();
            products.sort_unstable();
            products.dedup();
            if products.first().is_some_and(|&first| first + products.len() < sum) {
                all.insert(sum, products);
            }
        }
    }
    all
}

fn is_sum(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, Opcode::Add | Opcode::Sub) && can_fuse(instruction)
}

fn can_fuse(instruction: &Instruction) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| instruction.has(word));
    has_any(&["f16", "f16x2", "bf16", "bf16x2", "f32", "f32x2", "f64"])
        && !has_any(&["rn", "rz", "rm", "rp"])
}

#[cfg(test)]
mod tests {
    use crate::bounds::tests::opcodes_in_copy;

    /// The one float `sub` in the copy of a kernel with this `body`, and the opcode before it.
    fn sum_in_copy(target: &str, body: &str) -> String {
        let opcodes = opcodes_in_copy(target, &format!("{body} st.global.f32 [%x], %y;"));
        let is_sum = |it: &String| it.starts_with("sub.") && it.ends_with(".f32");
        let at = opcodes.iter().position(is_sum).unwrap();
        opcodes[at - 1..=at].join(" ")
    }

    #[test]
    fn no_check_comes_between_a_product_and_its_sum() {
        for product in ["mul.f32", "div.approx.f32"] {
            let body = format!("{product} %p, %a, %a; ld.global.f32 %y, [%x]; sub.f32 %y, %p, %y;");
            assert_eq!(sum_in_copy("sm_80", &body), format!("{product} sub.f32"));
        }
    }

    #[test]
    fn a_product_whose_factor_has_changed_is_not_repeated() {
        for body in [
            "mul.f32 %p, %a, %a; ld.global.f32 %a, [%x]; sub.f32 %y, %p, %p;",
            "mul.f32 %p, %p, %a; ld.global.f32 %y, [%x]; sub.f32 %y, %p, %y;",
        ] {
            assert_eq!(sum_in_copy("sm_80", body), "ld.global.f32 sub.f32", "{body}");
        }
    }

    #[test]
    fn the_copy_of_a_debug_kernel_fuses_nothing() {
        let body = "mul.f32 %p, %a, %a; sub.ftz.f32 %y, %p, %a;";
        assert_eq!(sum_in_copy("sm_80, debug", body), "mul.f32 sub.rn.ftz.f32");
        assert_eq!(sum_in_copy("sm_80", body), "mul.f32 sub.ftz.f32");
    }
}
