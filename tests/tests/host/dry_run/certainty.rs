//! Pairs of kernels that differ in one point: whether a wrong access is certain.

use device_repr::{DryRun, DryRunOutcome};
use device_repr_tests::dry_run::cases::finding_names;
use device_repr_tests::has_note;

const FUNCTIONS: &str = "
.extern .shared .align 16 .b8 dynamic[];
.global .align 4 .b8 table[16];
.extern .global .align 4 .b8 linked[16];
.const .align 4 .b8 constants[8];
.extern .func elsewhere();
.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
.func nothing() { ret; }
.func quit() { exit; }
.func again() { call again; }
.func (.reg .b32 sum) plus(.reg .b32 a, .reg .b32 b) { add.u32 sum, a, b; ret; }
.func zero(.param .b64 place) { .reg .b64 %a; ld.param.u64 %a, [place]; st.u64 [%a], 0; }
.func ignore(.param .b64 place) { }";

/// `%y` is a `&mut` buffer of 16 bytes, and `%x` a `&` one of 64. `%one` is an argument that is 1.
/// `%data` and the predicate `%maybe` come from memory, and the predicate `%yes` is true.
const START: &str = "
.reg .b64 %y, %x, %a, %b; .reg .b32 %one, %data, %r, %s; .reg .pred %maybe, %yes, %p;
.local .align 8 .b8 stack[16]; .shared .align 16 .b8 fixed[16];
ld.param.u64 %y, [y]; ld.param.u64 %x, [x]; ld.param.u32 %one, [numbers];
ld.global.u32 %data, [%x]; setp.eq.u32 %maybe, %data, 0; setp.eq.u32 %yes, %one, 1;";

/// In `body`, `FAR` stores past the end of `%y`, and `INDEX` stores to its byte `%r`.
pub fn run(body: &str) -> DryRunOutcome {
    let body = body
        .replace("FAR", "st.global.u8 [%y+16], 0")
        .replace("INDEX", "cvt.u64.u32 %b, %r; add.u64 %b, %y, %b; st.global.u8 [%b], 0");
    let parameters = ".param .u64 y, .param .u64 x, .param .align 4 .b8 numbers[8]";
    let ptx = format!(".version 8.0 {FUNCTIONS} .entry k({parameters}) {{ {START} {body} }}");
    let mut launch = DryRun::new(ptx, "k").unwrap();
    let (y, x) = (launch.buffer_mut::<u8>(16), launch.buffer::<u8>(64));
    launch.block([1, 1, 1]).shared_mem_bytes(32).arg(&y).arg(&x).arg(&[1_u32, 99]).run().unwrap()
}

/// Each body has a `«doubtful¦certain»`. With the first there is no finding, and with the second
/// there is `finding`.
fn assert_pairs(finding: &str, bodies: &[&str]) {
    for body in bodies {
        let [before, doubtful, certain, after] =
            body.split(['«', '¦', '»']).collect::<Vec<_>>()[..]
        else {
            panic!("`{body}` is no pair");
        };
        for (middle, expected) in [(doubtful, None), (certain, Some(finding))] {
            let body = format!("{before}{middle}{after}");
            let outcome = run(&body);
            let report = outcome.report();
            assert_eq!(finding_names(&outcome), Vec::from_iter(expected), "{body}\n{report}");
            assert!(!has_note(report, "cannot be read"), "{body}\n{report}");
        }
    }
}

#[test]
fn a_thread_that_may_end_makes_no_certain_access() {
    assert_pairs(
        "out-of-bounds",
        &[
            "@«%maybe¦!%yes» trap; FAR;",
            "@«%maybe¦!%yes» exit; FAR;",
            "@«%yes¦!%yes» ret; FAR;",
            "mov.pred %p, «2¦0»; @%p ret; FAR;",
            "@%maybe call «quit¦nothing»; FAR;",
            "@%maybe call «elsewhere¦nothing»; FAR;",
            "@!%maybe bra on; spin: «bra spin¦@%maybe bra spin»; on: FAR;",
            "spin: @«%yes¦!%yes» bra spin; FAR;",
            "top: @%maybe «exit¦bra out»; ld.global.u32 %r, [%x]; setp.eq.u32 %p, %r, 0; @%p bra top; out: FAR;",
        ],
    );
}

#[test]
fn a_call_is_followed_or_ends_the_thread() {
    assert_pairs(
        "out-of-bounds",
        &[
            "call «elsewhere¦nothing»; FAR;",
            "call «again¦nothing»; FAR;",
            "mov.u64 %a, nothing; shape: .callprototype _ (); call «%a, (), shape¦nothing»; FAR;",
            "call (%r), plus, («%data¦%one», 98); INDEX;",
            "{ .param .b32 n; .param .b64 p; call (n), vprintf, (p, p); «ld.param.b32 %r, [n]¦mov.b32 %r, 99»; } INDEX;",
        ],
    );
}

#[test]
fn what_an_uncertain_path_may_write_is_unknown() {
    assert_pairs(
        "out-of-bounds",
        &[
            "@«%maybe¦%yes» FAR;",
            "mov.u32 %r, 99; @%maybe mov.u32 «%r¦%s», 0; INDEX;",
            "mov.u32 %r, 99; @%maybe bra a; bra b; a: mov.u32 «%r¦%s», 0; b: INDEX;",
            "selp.u32 %r, 99, «0¦99», %maybe; INDEX;",
            "{ .param .b8 p[8]; st.param.b32 [p], 0; «st.param.b64 [p], 0; @!%yes¦@%yes» \
             st.param.b32 [p+4], 99; ld.param.u32 %r, [p+4]; } INDEX;",
            "«and¦or».pred %p, %maybe, %yes; @%p FAR;",
            "mov.u32 %r, 99; t: .branchtargets a, b; brx.idx «%data¦%one», t; a: mov.u32 %r, 0; b: INDEX;",
        ],
    );
}

#[test]
fn results_that_are_not_modelled_are_unknown() {
    assert_pairs(
        "out-of-bounds",
        &[
            "mov.u32 %r, 99; shfl.sync.idx.b32 «%r¦%s»|%p, %r, 0, 31, -1; INDEX;",
            "mov.pred %p, %yes; vote.sync.all.pred «%p¦%maybe», %yes, -1; @%p FAR;",
            "mov.pred %p, %yes; bar.red.and.pred «%p¦%maybe», 0, %yes; @%p FAR;",
            "mov.u32 %r, 99; invented.in.future.u32 {%s, «%r¦%data»}, %r; INDEX;",
            "mov.u32 %r, 99; atom.global.add.u32 «%r¦%s», [%y], 1; INDEX;",
            "add.«u16x2¦u32» %r, %one, 98; INDEX;",
            "mov.u32 %r, «%warpid¦%laneid»; add.u32 %r, %r, 99; INDEX;",
            "div.u32 %r, 99, «0¦1»; INDEX;",
            "rem.s32 %r, «0x80000000¦5», -1; add.u32 %r, %r, 99; INDEX;",
            "«sub¦add».cc.u32 %s, %one, 2; addc.u32 %r, 99, 0; INDEX;",
        ],
    );
}

#[test]
fn an_inner_scope_has_its_own_registers_and_labels() {
    assert_pairs(
        "out-of-bounds",
        &[
            "mov.u32 %r, 0; { .reg .b32 «%r¦%t»; mov.u32 %r, 99; } INDEX;",
            "{ .reg .b32 %t<2>; mov.u32 %t1, 0; { .reg .b32 %t<«2¦1»>; mov.u32 %t1, 99; } mov.u32 %r, %t1; } INDEX;",
            "{ bra over; «¦over:» } FAR; over:",
            "{ bra over; FAR; over: } { «bra over;¦» FAR; over: }",
        ],
    );
}

#[test]
fn a_local_variable_is_known_until_something_may_have_changed_it() {
    let stored = |change: &str| {
        format!(
            "st.local.u32 [stack], 99; mov.u64 %a, stack; cvta.local.u64 %a, %a; {change} \
             ld.local.u32 %r, [stack]; INDEX;"
        )
    };
    let bodies = [
        "@%maybe st.local.u32 [stack+«0¦4»], 0;",
        "st.local.u8 [stack+«0¦4»], 0;",
        "cvt.u64.u32 %b, %data; add.u64 %b, «%a¦%y», %b; st.u32 [%b], 0;",
        "st.shared.u64 [fixed], «%a¦%y»; ld.shared.u64 %b, [fixed]; st.u32 [%b], 0;",
        "selp.u64 %b, «%a¦%y», %y, %maybe; st.u32 [%b], 0;",
        "{ .param .b64 p; st.param.b64 [p], %a; @%maybe call «zero¦ignore», (p); }",
        "invented.store [«%a¦%y»], %one;",
    ]
    .map(stored);
    assert_pairs("out-of-bounds", &bodies.each_ref().map(String::as_str));
}

#[test]
fn a_parameter_can_be_read_through_its_address() {
    assert_pairs(
        "out-of-bounds",
        &[
            "mov.u64 %a, numbers; mad.wide.u32 %a, «%data¦%one», 4, %a; ld.param.u32 %r, [%a]; INDEX;",
            "mov.u64 %a, numbers; cvta.param.u64 %a, %a; ld.u32 %r, [%a+«8¦4»]; INDEX;",
        ],
    );
}

#[test]
fn an_address_of_unclear_origin_belongs_to_no_buffer() {
    assert_pairs(
        "out-of-bounds",
        &[
            "add.u64 %a, %x, 16; sub.u64 %a, %a, «%y¦%x»; add.u64 %a, %y, %a; ld.global.u8 %r, [%a];",
            "add.u64 %a, %y, 17; «and.b64 %a, %a, -16;¦» ld.global.u8 %r, [%a];",
            "selp.u64 %a, %y, %x, «%maybe¦%yes»; ld.global.u8 %r, [%a+32];",
        ],
    );
}

#[test]
fn only_bytes_that_are_really_used_count() {
    assert_pairs(
        "out-of-bounds",
        &[
            "«prefetch.global.L2¦ld.global.L1::evict_last.u8 %r,» [%x+64];",
            "cp.async.cg.shared.global [fixed], [%x+64], 16, «0¦1»;",
            "cp.async.ca.shared.global [fixed], [%x+64], 4, «%yes¦!%yes»;",
            "cp.async.ca.shared.global.L2::cache_hint [fixed], [%x+64], 4, «%data, ¦»%a;",
            "cp.async.bulk.global.shared::cta.bulk_group [%y], [dynamic], «16¦32»;",
            "ld.global.v2.u32 {%r, %s}, [%x+«56¦64»]; st.global.u32 [%y], %r;",
            "red.global.add.u64 [%y+«8¦16»], 1;",
        ],
    );
}

#[test]
fn a_loaded_byte_that_may_not_be_used_is_no_access() {
    // What is done with 16 loaded bytes to get `%out`, and how many of them that needs.
    let cases = [
        ("add.u32 %out, %r0, %r2;", 12),
        ("add.u32 %out, %r0, %r3;", 16),
        ("mov.u32 %out, 0;", 16),
        ("bfe.u32 %out, %r3, 16, 8;", 15),
        ("and.b32 %out, %r3, 255;", 13),
        ("or.b32 %out, %r3, 0xffff0000;", 14),
        ("bfi.b32 %out, 0, %r3, 24, 8;", 15),
        ("prmt.b32 %out, %r0, %r3, 0x0654;", 15),
        ("shl.b32 %out, %r3, 8;", 15),
        ("shr.u32 %out, %r3, 8;", 16),
        ("shr.u32 %t, %r3, 8; cvt.u32.u8 %out, %t;", 14),
        ("cvt.rn.f32.u8 %out, %r3;", 13),
        ("mov.b32 {%h0, %h1}, %r3; mov.b32 %out, {%h0, 0};", 14),
        ("mad.lo.s32 %t, %r1, %r3, %r2; cvt.u32.u16 %out, %t;", 14),
        ("div.u32 %t, %r3, 3; cvt.u32.u16 %out, %t;", 16),
        ("st.shared.u8 [%r0], %r3;", 13),
        ("invented.u32 %t, %r3; mov.u32 %out, %r1;", 16),
        ("add.f32 %out, %r0, %r2; @%p add.f32 %out, %out, %r3;", 12),
        ("add.f32 %t, %r0, %r2; add.f32 %u, %t, %r3; selp.f32 %out, %u, %t, %p;", 12),
        ("mov.f32 %t, %r3; @%p mov.f32 %t, 0f00000000; fma.rn.f32 %out, %r0, %r2, %t;", 12),
        ("@%p st.global.u32 [%y], %r3; add.u32 %out, %r0, %r2;", 12),
        ("@%p ret; add.u32 %out, %r0, %r3;", 4),
        ("@%no ret; add.u32 %out, %r0, %r3;", 16),
        // The same uses behind a guard that fails, and behind one that holds.
        ("add.f32 %t, %r0, %r2; @%yes ret; add.f32 %out, %t, %r3;", 4),
        ("add.f32 %t, %r0, %r3; selp.f32 %out, %t, %r1, %no;", 8),
        ("add.f32 %t, %r0, %r3; selp.f32 %out, %t, %r1, %yes;", 16),
        ("mov.b32 %out, %r3; @%yes mov.b32 %out, %r1;", 8),
        ("mov.b32 %out, %r3; @%no mov.b32 %out, %r1;", 16),
        ("setp.gt.f32 %q, %r3, %r2; and.pred %s, %q, %no; selp.u32 %out, %r1, %r1, %s;", 8),
        ("setp.gt.f32 %q, %r3, %r2; and.pred %s, %q, %yes; selp.u32 %out, %r1, %r1, %s;", 16),
        ("selp.b32 %t, -1, 0, %no; and.b32 %u, %t, %r3; add.u32 %out, %u, %r1;", 8),
        ("selp.b32 %t, -1, 0, %yes; and.b32 %u, %t, %r3; add.u32 %out, %u, %r1;", 16),
        ("and.b32 %out, %r0, %r3;", 16),
        // A loop carries the sum on, whatever becomes of it.
        ("top: add.f32 %t, %t, %r3; @%p bra top; mov.b32 %t, 0; mov.b32 %out, %t;", 16),
    ];
    for (uses, bytes) in cases {
        let ptx = format!(
            ".version 8.0 .entry k(.param .u64 x, .param .u64 y) {{
                .reg .b64 %x, %y; .reg .b32 %r<4>, %t, %u, %out; .reg .b16 %h<2>;
                .reg .pred %p, %q, %s, %yes, %no; ld.param.u64 %x, [x]; ld.param.u64 %y, [y];
                setp.ne.u64 %yes, %x, 0; setp.eq.u64 %no, %x, 0;
                ld.global.nc.v4.u32 {{%r0, %r1, %r2, %r3}}, [%x]; {uses} st.global.u32 [%y], %out;
            }}"
        );
        let mut launch = DryRun::new(ptx, "k").unwrap();
        let (x, y) = (launch.buffer::<u8>(bytes), launch.buffer_mut::<u32>(1));
        let outcome = launch.arg(&x).arg(&y).run().unwrap();
        assert_eq!(outcome.reach(x).bytes, bytes as u64, "{uses}");
        assert!(finding_names(&outcome).is_empty(), "{uses}");
    }
}

#[test]
fn a_wide_load_may_start_before_a_view_unless_that_lane_is_used() {
    for (uses, expected) in [
        ("st.global.u32 [%y], %s; @%maybe st.global.u32 [%y], %r;", None),
        ("@%maybe st.global.v2.u32 [%y], {%r, %s};", None),
        ("@%yes st.global.v2.u32 [%y], {%r, %s};", Some("out-of-bounds")),
    ] {
        let outcome = run(&format!("ld.global.v2.u32 {{%r, %s}}, [%x+-4]; {uses}"));
        // The load itself is misaligned here, since a dry run's buffers start aligned.
        let found = finding_names(&outcome).into_iter().find(|&name| name != "misaligned-access");
        assert_eq!(found, expected, "{uses}");
    }
}

#[test]
fn a_word_that_is_loaded_for_three_of_its_bytes_needs_only_those() {
    for (mask, bytes) in [(0xff_ffff, 3), (0xffff_ffff_u32, 4), (7, 4)] {
        let ptx = format!(
            ".version 8.0 .entry k(.param .u64 y) {{
                .reg .b64 %y; .reg .b32 %word, %out; ld.param.u64 %y, [y];
                ld.global.u32 %word, [%y+8]; and.b32 %out, %word, {mask}; st.global.u32 [%y], %out;
            }}"
        );
        let mut launch = DryRun::new(ptx, "k").unwrap();
        let y = launch.buffer::<u8>(12);
        assert_eq!(launch.arg(&y).run().unwrap().reach(y).bytes, 8 + bytes, "{mask:#x}");
    }
}

#[test]
fn a_failure_counts_only_if_a_thread_is_sure_to_reach_it() {
    assert_pairs(
        "failed-assert",
        &[
            "@«%maybe¦%yes» trap;",
            "@«!%yes¦%yes» trap;",
            "@«%maybe¦!%yes» ret; trap;",
            "call «elsewhere¦nothing»; trap;",
            "@«%maybe¦%yes» call __assertfail, (%a, %a, 7, %a, 1);",
            // A wait for other threads, which gives up after some time.
            "mov.u32 %r, 0; top: @«%maybe¦!%yes» bra out; add.u32 %r, %r, 1; setp.lt.u32 %p, %r, 1000000; @%p bra top; trap; out:",
        ],
    );
}

#[test]
fn a_local_frame_has_two_ends() {
    assert_pairs(
        "local-overrun",
        &[
            "st.local.u32 [stack+«12¦16»], 0;",
            "ld.local.u32 %r, [stack+«0¦-4»]; st.global.u32 [%y], %r;",
            ".local .b8 next[64]; mov.u64 %a, «next¦stack»; cvta.local.u64 %a, %a; st.u8 [%a+20], 0;",
            "mov.u64 %a, stack; mad.wide.u32 %a, «%data¦%one», 16, %a; st.local.u8 [%a], 0;",
        ],
    );
}

#[test]
fn a_variable_of_the_module_is_held_to_a_size_that_it_shows() {
    assert_pairs(
        "out-of-bounds",
        &[
            "st.global.u32 [table+«12¦16»], 0;",
            "st.global.u32 [«linked¦table»+16], 0;",
            "mov.u64 %a, table; cvta.global.u64 %a, %a; ld.u8 %r, [%a+«0¦-1»];",
            "ld.const.u32 %r, [constants+«4¦8»];",
            "mov.u64 %a, constants; cvta.const.u64 %a, %a; ld.u8 %r, [%a+«7¦8»];",
        ],
    );
}

#[test]
fn a_matrix_reaches_to_the_end_of_its_last_line() {
    // Each row of these 8 by 4 doubles has 32 bytes, and each row of these 8 by 32 nibbles has 16.
    assert_pairs(
        "out-of-bounds",
        &[
            "wmma.load.a.sync.aligned.row.m8n8k4.global.f64 {%a}, [%x], «0¦1»;",
            "wmma.load.a.sync.aligned.row.m8n8k4.f64 {%a}, [%x], «%data¦%one»;",
            "wmma.load.a.sync.aligned.row.m8n8k32.global.s4 {%r}, [%x]«, 8¦»;",
        ],
    );
    for (instruction, lanes, bytes) in [("x1.b16 {%r}", 8, 128), ("x2.b16 {%r, %r}", 16, 256)] {
        let ptx = format!(
            ".version 8.0 .extern .shared .align 16 .b8 rows[]; .entry k() {{
                .reg .b32 %r, %rows; mov.u32 %r, %tid.x; mov.u32 %rows, rows; mad.lo.u32 %r, %r, 16, %rows;
                ldmatrix.sync.aligned.m8n8.shared.{instruction}, [%r];
            }}"
        );
        for (shared, expected) in [(bytes, &[][..]), (bytes - 1, &["shared-memory-overrun"])] {
            let mut launch = DryRun::new(&ptx, "k").unwrap();
            let outcome = launch.block([32, 1, 1]).shared_mem_bytes(shared).run().unwrap();
            assert_eq!(finding_names(&outcome), expected, "{lanes} lanes give a row");
        }
    }
}

#[test]
fn a_shared_variable_has_two_ends() {
    assert_pairs(
        "shared-memory-overrun",
        &[
            "st.shared.u8 [dynamic+«31¦32»], 0;",
            "st.shared.u8 [dynamic], 0; st.shared.u8 [fixed+«15¦16»], 0;",
            // With no other shared variable, it may be an `extern` array that was given a size.
            "st.shared.u8 [fixed+«47¦48»], 0;",
            "st.shared.u8 [fixed+«0¦-1»], 0;",
            "st.shared.u8 [dynamic+«0¦-4»], 0;",
            "mov.u64 %a, dynamic; cvta.shared.u64 %a, %a; st.u8 [%a+«31¦32»], 0;",
            "mov.u32 %r, dynamic; «mapa.shared::cluster.u32 %r, %r, 1;¦» st.shared.u8 [%r+400], 0;",
            "mov.u32 %r, dynamic; st.shared::«cluster¦cta».u8 [%r+0x1000000], 0;",
            "mov.u32 %r, dynamic; add.u32 %r, %r, 40; add.u32 %r, %r, «0xfffffff0¦0»; st.shared.u8 [%r], 0;",
        ],
    );
}

#[test]
fn an_access_is_misaligned_only_where_the_address_is_known_well_enough() {
    assert_pairs(
        "misaligned-access",
        &[
            "ld.global.v2.u32 {%r, %s}, [%x+«8¦4»];",
            ".shared .align «1¦4» .b8 bytes[8]; ld.shared.u32 %r, [bytes+1];",
        ],
    );
}

#[test]
fn a_counted_loop_ends_after_just_as_many_iterations_as_it_has() {
    // The counter's start and step, the test for going on, and the iterations.
    let cases = [
        ("0", "3", "lt.s32 %p, %s, 3000", 1000),
        ("0", "3", "lt.u32 %p, %s, 3001", 1001),
        ("0", "3", "le.s32 %p, %s, 3000", 1001),
        ("0", "3", "gt.s32 %p, 3000, %s", 1000),
        ("4000", "-4", "ne.s32 %p, %s, 0", 1000),
        ("4000", "-4", "ge.s32 %p, %s, -7", 1002),
        // These end only by wrapping.
        ("4000", "-4", "le.u32 %p, %s, 4000", 1001),
        ("2", "0x400000", "ne.u32 %p, %s, 2", 1024),
    ];
    for (start, step, test, iterations) in cases {
        let outcome = run(&format!(
            "mov.u32 %s, {start}; mov.u64 %a, %y; \
             top: st.global.u8 [%a], 0; add.u64 %a, %a, 1; add.s32 %s, %s, {step}; setp.{test}; @%p bra top;"
        ));
        let expected = format!("the kernel writes byte {}, and the buffer has 16", iterations - 1);
        assert_eq!(outcome.report().findings()[0].message(), expected, "{test}");
    }
}

#[test]
fn of_accesses_from_one_address_the_ends_and_a_misaligned_one_all_count() {
    let stores = |offsets: &str| {
        offsets.split(' ').map(|at| format!("st.global.u16 [%y+{at}], 0;")).collect::<String>()
    };
    assert_pairs("out-of-bounds", &[&stores("2 «14¦16» 4 6"), &stores("2 «0¦-2» 4 6")]);
    assert_pairs("misaligned-access", &[&stores("0 «4¦5» 14")]);
}

#[test]
fn a_long_loop_is_skipped_only_as_far_as_its_path_stays_the_same() {
    let far_loop = |body: &str| {
        format!(
            "mov.u32 %s, 0; mov.u32 %r, 0; top: {body} add.u32 %s, %s, 3; setp.lt.u32 %p, %s, 3000000000; @%p bra top;"
        )
    };
    let bodies = [
        far_loop("setp.eq.u32 %p, %s, «2000000000¦2100000000»; @%p FAR;"),
        far_loop("setp.eq.u32 %p, %s, «2100000000¦2000000000»; @%p ret;") + "FAR;",
        far_loop("setp.gt.u32 %p, %s, 100; and.pred %p, %p, «%maybe¦!%yes»; @%p ret;") + "FAR;",
        // A billion times 8 wraps to 3,705,032,704.
        far_loop("add.u32 %r, %r, 8;") + "setp.«ne¦eq».u32 %p, %r, 3705032704; @%p FAR;",
    ];
    assert_pairs("out-of-bounds", &bodies.each_ref().map(String::as_str));
}
