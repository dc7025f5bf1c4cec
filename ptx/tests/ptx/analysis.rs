use device_repr_ptx::Error;
use device_repr_ptx::analysis::{AddressOrigins, Effort, FlowGraph, Liveness, Origins};
use device_repr_ptx::program::Block;

use crate::{kernel, parse};

#[test]
fn the_arms_of_a_branch_meet_at_its_post_dominator() {
    // The last number of each list is also that of the end.
    let cases: [(&str, &[usize]); 7] = [
        ("@%p bra a; brkpt; a: bar.sync 0;", &[2, 2, 3]),
        ("@%p bra a; bar.sync 0; bra b; a: bar.sync 1; b: bar.sync 2;", &[3, 3, 3, 4]),
        ("@%p ret; bar.sync 0;", &[2, 2]),
        ("a: bar.sync 0; @%p bra a; bar.sync 1;", &[1, 2]),
        ("@%p bra b; a: bra a; b: bar.sync 0;", &[3, 3, 3]),
        (
            "t: .branchtargets a, b, c; brx.idx %r0, t; a: bra c; b: bar.sync 0; c: bar.sync 1;",
            &[3, 3, 3, 4],
        ),
        ("", &[1]),
    ];
    for (body, expected) in cases {
        let (text, effort) = (kernel(body), &mut Effort::default());
        let joins = FlowGraph::of(&parse(&text), effort).unwrap().post_dominators(effort).unwrap();
        assert_eq!(joins.iter().map(|join| join.index()).collect::<Vec<_>>(), expected, "{body}");
    }
}

#[test]
fn a_register_is_live_at_the_start_if_it_may_be_read_unwritten() {
    let cases: [(&str, &[&str]); 6] = [
        ("mov.u32 %r0, 1; add.u32 %r1, %r0, %r1;", &["%r1"]),
        ("@%p mov.u32 %r0, 1; st.u32 [stack], %r0;", &["%p", "%r0"]),
        ("@%p bra a; mov.u32 %r0, 1; a: st.u32 [stack], %r0;", &["%p", "%r0"]),
        ("@%p bra a; mov.u32 %r0, 1; bra b; a: mov.u32 %r0, 2; b: st.u32 [stack], %r0;", &["%p"]),
        ("bra b; a: st.u32 [stack], %r0; ret; b: mov.u32 %r0, %r1; bra a;", &["%r1"]),
        ("ret; st.u32 [stack], %r0;", &[]),
    ];
    for (body, expected) in cases {
        let (text, effort) = (kernel(body), &mut Effort::default());
        let program = parse(&text);
        let graph = FlowGraph::of(&program, effort).unwrap();
        let liveness = Liveness::of(&program, &graph, effort).unwrap();
        let live = liveness.at_start(Block::new(0)).iter().map(|&one| program.registers[one].name);
        assert_eq!(live.collect::<Vec<_>>(), expected, "{body}");
    }
}

#[test]
fn an_address_has_the_origins_of_all_that_it_may_be_made_of() {
    let (x, field) = (Origins::argument(0, 0), Origins::argument(1, 8));
    let cases = [
        ("add.u64 %r0, %r1, 4;", x),
        ("setp.eq.u64 %p, %r2, 0; selp.u64 %r0, %r1, 0, %p;", x),
        ("selp.u64 %r0, %r1, %r2, %p;", x.with(field)),
        ("a: mov.u64 %r0, %r4; mov.u64 %r4, %r2; @%p bra a;", field),
        ("st.local.u64 [stack], %r2; ld.local.u64 %r0, [stack];", field),
        ("alloca.u64 %r4, 8; st.u64 [%r4], %r2; ld.u64 %r0, [%r4];", field),
        ("ld.param.b128 %r0, [s];", Origins::argument(1, 0).with(field)),
        ("st.global.u64 [%r1], %r2; ld.global.u64 %r0, [%r1];", Origins::NONE),
        ("mov.u64 %r4, s; ld.param.u64 %r0, [%r4];", Origins::PARAMETERS),
        ("mov.u64 %r4, stack; st.u64 [%r1], %r4; ld.u64 %r0, [%r2];", Origins::STACK),
        (
            "{ .param .b64 a, b; st.param.b64 [a], %r1; call (b), f, (a); ld.param.b64 %r0, [b]; }",
            x.with(Origins::STACK),
        ),
    ];
    for (body, expected) in cases {
        let text =
            kernel(&format!("ld.param.u64 %r1, [x]; ld.param.v2.u64 {{%r3, %r2}}, [s]; {body}"));
        let program = parse(&text);
        let origins = AddressOrigins::of(&program, &mut Effort::default()).unwrap();
        let mut written = program.instructions.iter().flat_map(|one| one.writes());
        let result = written.find(|&one| program.registers[one].name == "%r0").unwrap();
        assert_eq!(origins.of_register(result), expected, "{body}");
    }
}

#[test]
fn an_analysis_stops_when_its_effort_is_spent() {
    let (text, effort) = (kernel("add.u64 %r0, %r1, 4;"), &mut Effort::default());
    effort.spend(50_000_000).unwrap();
    assert!(matches!(AddressOrigins::of(&parse(&text), effort), Err(Error::Limit { .. })));
}
