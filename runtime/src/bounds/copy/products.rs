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
    use device_repr_ptx::module::Module;

    use crate::bounds::{Checkable, Pointer, Terms};

    /// The one float `sub` in the copy of a kernel with this `body`, and the opcode before it.
    fn sum_in_copy(target: &str, body: &str) -> String {
        let ptx = format!(
            ".version 8.0\n.target {target}\n.address_size 64\n\
             .visible .entry k(.param .u64 x, .param .f32 a) {{
                .reg .b64 %x; .reg .f32 %a, %p, %y;
                ld.param.u64 %x, [x]; ld.param.f32 %a, [a];
                {body}
                st.global.f32 [%x], %y; ret;
             }}"
        );
        let kernel = Checkable::read(&Module::parse(&ptx).unwrap(), "k").unwrap();
        let terms = Terms {
            pointers: &[Pointer { parameter: 0, offset: 0, is_writable: true }],
            allows_other_memory: false,
            max_registers: None,
            has_variable: &|_| false,
        };
        let copy = kernel.copy(terms).unwrap().ptx;
        let opcodes: Vec<_> = copy.lines().filter_map(|it| it.split_whitespace().next()).collect();
        let is_sum = |it: &&str| it.starts_with("sub.") && it.ends_with(".f32");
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
