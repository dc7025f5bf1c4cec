//! No opcode is modelled without a case that a GPU has run.

use std::collections::HashSet;

use device_repr_ptx::module::Module;
use device_repr_ptx::program::{Opcode, Program};

use crate::sketch::sketch;

/// An instruction of each opcode that the simulator refuses.
const REFUSED: [&str; 22] = [
    "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p0, %q0",
    "istypep.texref %p0, %da",
    "multimem.ld_reduce.relaxed.gpu.global.add.u32 %r0, [%mine]",
    "suld.b.1d.b32.trap {%r0}, [%da, {%a}]",
    "suq.width.b32 %r0, [%da]",
    "sured.b.add.1d.u32.trap [%da, {%a}], %b",
    "sust.b.1d.b32.trap [%da, {%a}], {%b}",
    "tcgen05.fence::before_thread_sync",
    "tensormap.replace.tile.global_address.global.b1024.b64 [%out], %da",
    "tex.1d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [%da, {%a}]",
    "tld4.r.2d.v4.u32.f32 {%r0, %r1, %r2, %r3}, [%da, {%a, %b}]",
    "txq.width.b32 %r0, [%da]",
    "vabsdiff.u32.u32.u32 %r0, %a, %b",
    "vadd.u32.u32.u32 %r0, %a, %b",
    "vmad.u32.u32.u32 %r0, %a, %b, %c",
    "vmax.u32.u32.u32 %r0, %a, %b",
    "vmin.u32.u32.u32 %r0, %a, %b",
    "vset.u32.u32.lt %r0, %a, %b",
    "vshl.u32.u32.u32.clamp %r0, %a, %b",
    "vshr.u32.u32.u32.clamp %r0, %a, %b",
    "vsub.u32.u32.u32 %r0, %a, %b",
    "wgmma.fence.sync.aligned",
];

/// It moves registers between warps, which changes no value.
const WITHOUT_EFFECT: &str = "setmaxnreg.dec.sync.aligned.u32 40";

fn opcodes(ptx: &str) -> HashSet<Opcode> {
    let module = Module::parse(ptx).unwrap();
    let programs =
        module.functions.iter().map(|it| Program::parse(&module, it, usize::MAX).unwrap());
    programs
        .flat_map(|program| program.instructions)
        .map(|instruction| instruction.opcode)
        .collect()
}

#[test]
fn each_opcode_is_in_a_case_or_is_refused() {
    let recorded = super::FAMILIES.iter().flat_map(|cases| cases());
    let mut seen: HashSet<Opcode> = recorded.flat_map(|case| opcodes(&case.ptx)).collect();

    for instruction in REFUSED {
        let case = sketch(instruction, "", &format!("{instruction};"));
        let faults = case.simulate().faults;
        let [fault] = &faults[..] else { panic!("{instruction}: {faults:?}") };
        assert_eq!(fault.name(), "not-simulated");
        assert!(fault.to_string().contains(instruction), "{fault}");
        seen.extend(opcodes(&case.ptx));
    }
    let case = sketch(WITHOUT_EFFECT, "block 128", &format!("{WITHOUT_EFFECT}; keep %a;"));
    let plain = sketch(WITHOUT_EFFECT, "block 128", "keep %a;");
    assert_eq!(case.simulate().output.unwrap(), plain.simulate().output.unwrap());
    seen.extend(opcodes(&case.ptx));

    let missing: Vec<_> = Opcode::KNOWN.iter().filter(|opcode| !seen.contains(opcode)).collect();
    assert!(missing.is_empty(), "no case has {missing:?}");
}
