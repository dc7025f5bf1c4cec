//! The forms that keep a copy fast. What a copy does is tested by running it, in `tests/tests/gpu/bounds`.

use device_repr_ptx::module::Module;

use super::{Checkable, Pointer, Terms};

/// The opcodes in the copy of a kernel with this `body`, as far as its first `ret`, after which stands
/// what seldom runs. `%x` is a `&mut` buffer, `%a` a float and `%n` an integer.
pub(super) fn opcodes_in_copy(target: &str, body: &str) -> Vec<String> {
    let ptx = format!(
        ".version 8.0\n.target {target}\n.address_size 64\n\
         .visible .entry k(.param .u64 x, .param .f32 a, .param .u32 n) {{
            .reg .b64 %x, %w; .reg .f32 %a, %p, %y; .reg .b32 %n, %i; .reg .pred %q;
            ld.param.u64 %x, [x]; ld.param.f32 %a, [a]; ld.param.u32 %n, [n];
            {body}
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
    let opcodes =
        copy.lines().filter_map(|line| line.split_whitespace().find(|word| !word.starts_with('@')));
    opcodes.take_while(|opcode| !opcode.starts_with("ret")).map(str::to_owned).collect()
}

#[test]
fn a_copy_has_its_loads_and_branches_in_the_order_that_is_fast() {
    let sum_of_three = "ld.global.f32 %y, [%x]; ld.global.f32 %p, [%x+8]; add.f32 %y, %y, %p;
        mad.wide.s32 %w, %n, 4, %x; ld.global.f32 %p, [%w]; add.f32 %y, %y, %p; st.global.f32 [%x], %y;";
    let counted_loop = "again: st.global.f32 [%x], %a; add.s64 %x, %x, 4; sub.s32 %n, %n, 1;
        setp.gt.s32 %q, %n, 0; @%q bra again;";
    let in_step = "st.global.f32 [%x], %a; bar.sync 0;";
    let divergent = "mov.u32 %i, %tid.x; setp.lt.u32 %q, %i, %n; @%q bra end; st.global.f32 [%x], %a; end: bar.sync 0;";
    let low_half_is_certain = "ld.global.u64 %w, [%x]; cvt.u32.u64 %i, %w; st.global.u32 [%x], %i;
        setp.eq.u32 %q, %n, 0; @%q bra end; rem.u64 %w, %w, 3; st.global.u64 [%x], %w; end:";
    for (body, expected) in [
        (sum_of_three, "bra ld ld ld st"),
        (counted_loop, "bra st bra"),
        (in_step, "vote bra st"),
        (divergent, "bra bra st"),
        ("atom.global.add.u32 %i, [%x], 1;", "bra red"),
        ("atom.global.add.u32 %i, [%x], 1; membar.gl;", "bra atom"),
        (low_half_is_certain, "bra ld st bra bra st"),
    ] {
        let opcodes = opcodes_in_copy("sm_80", body);
        let is_shown =
            |it: &&String| it.contains(".global") || *it == "bra" || it.starts_with("vote");
        let shown: Vec<_> =
            opcodes.iter().filter(is_shown).filter_map(|it| it.split('.').next()).collect();
        assert_eq!(shown.join(" "), expected, "{body}");
    }
}
