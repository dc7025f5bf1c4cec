//! A grid that is too small and an index that wraps, beside right launches that look like them.

use device_repr::DryRun;
use device_repr_tests::dry_run::cases::finding_names;

/// `body` has `%i`, the thread's index in the grid, and `%n`. `STORE` writes byte `%r` of the buffer.
fn findings(body: &str, blocks: u32, n: u32, bytes: usize) -> Vec<&'static str> {
    let body =
        body.replace("STORE", "cvt.u64.u32 %a, %r; add.u64 %a, %y, %a; st.global.u8 [%a], 0");
    let ptx = format!(
        ".version 8.0 .entry k(.param .u64 y, .param .u32 n) {{
            .reg .b64 %y, %a, %b; .reg .b32 %i, %n, %r, %s; .reg .pred %p;
            ld.param.u64 %y, [y]; ld.param.u32 %n, [n];
            mov.u32 %r, %ctaid.x; mov.u32 %s, %tid.x; mad.lo.s32 %i, %r, 32, %s; mov.u32 %r, %i;
            {body}
        }}"
    );
    let mut launch = DryRun::new(ptx, "k").unwrap();
    let y = launch.buffer_mut::<u8>(bytes);
    finding_names(&launch.grid([blocks, 1, 1]).block([32, 1, 1]).arg(&y).arg(&n).run().unwrap())
}

#[test]
fn a_grid_is_too_small_only_if_the_kernels_own_guard_shows_it() {
    let guarded = |rest: &str| format!("setp.ge.u32 %p, %i, %n; @%p ret; {rest}");
    // Each launch has 3 blocks of 32 threads.
    let cases = [
        ("rounded down", guarded("STORE;"), 100, 100, true),
        ("one element short", guarded("STORE;"), 97, 1000, true),
        ("far too small", guarded("STORE;"), 2_000_000_000, 2_000_000_000, true),
        ("backwards", guarded("sub.s32 %r, %n, %i; STORE;"), 100, 101, true),
        ("spare room", guarded("STORE;"), 96, 1000, false),
        ("the guard is past the buffer", guarded("STORE;"), 100, 99, false),
        ("no guard", "STORE;".to_owned(), 100, 1000, false),
        ("an assertion", "setp.ge.u32 %p, %i, %n; @%p trap; STORE;".to_owned(), 100, 1000, false),
        ("more threads would read too far", guarded("STORE; ld.global.u8 %r, [%a+4];"), 100, 100, false),
        (
            "a loop with the grid's size as a constant, in an order that hides its furthest write",
            "top: setp.ge.u32 %p, %i, %n; @%p ret; mul.lo.u32 %r, %i, 7919; rem.u32 %r, %r, %n; STORE; add.u32 %i, %i, 96; bra top;".to_owned(),
            100_000,
            100_000,
            false,
        ),
        ("a clamp", "min.u32 %r, %i, %n; STORE;".to_owned(), 100, 1000, false),
        ("a branch that is no guard", "setp.eq.u32 %p, %i, 0; @%p ret; STORE;".to_owned(), 100, 1000, false),
        ("only reads", guarded("cvt.u64.u32 %a, %i; add.u64 %a, %y, %a; ld.global.u8 %r, [%a];"), 100, 100, false),
        ("nothing new to write", guarded("rem.u32 %r, %i, 50; STORE;"), 100, 100, false),
        (
            "a loop over the grid",
            "top: setp.ge.u32 %p, %r, %n; @%p ret; STORE; mov.u32 %s, %nctaid.x; mad.lo.s32 %r, %s, 32, %r; bra top;".to_owned(),
            1000,
            1000,
            false,
        ),
        ("data may send a thread further", guarded("STORE; ld.global.u8 %r, [%y]; STORE;"), 100, 100, false),
        (
            "data stops the threads",
            "setp.lt.u32 %p, %i, %n; @%p bra on; ld.global.u8 %s, [%y]; setp.eq.u32 %p, %s, 0; @%p ret; on: STORE;".to_owned(),
            100,
            1000,
            false,
        ),
    ];
    for (case, body, n, bytes, is_too_small) in cases {
        let expected = Vec::from_iter(is_too_small.then_some("grid-too-small"));
        assert_eq!(findings(&body, 3, n, bytes), expected, "{case}");
    }
}

#[test]
fn a_dry_run_without_a_shape_has_no_grid_to_be_too_small() {
    let mut launch = DryRun::new(device_repr_tests::fixtures::DRY_RUN, "scale").unwrap();
    let (out, input) = (launch.buffer_mut::<f32>(9), launch.buffer::<f32>(9));
    assert_eq!(finding_names(&launch.args((out, input, 1.0_f32, 9_u32)).run().unwrap()), [""; 0]);
}

#[test]
fn a_wrap_counts_only_if_the_index_was_meant_to_be_another_element() {
    const LONG: usize = 1 << 40;
    let product = |rest: &str| format!("mul.lo.s32 %r, %i, %n; {rest}");
    // Each launch has 100,000 threads.
    let cases = [
        ("a product", product("STORE;"), 50_000, LONG, &["index-overflow"][..]),
        ("a shift", "shl.b32 %r, %i, 16; or.b32 %r, %r, 3; STORE;".to_owned(), 0, LONG, &["index-overflow"]),
        ("of arguments alone", "mul.lo.s32 %s, %n, %n; add.s32 %r, %s, %i; STORE;".to_owned(), 70_000, LONG, &["index-overflow"]),
        (
            "in a long loop",
            "mov.u32 %s, 0; top: STORE; add.s32 %r, %r, 4096; add.s32 %s, %s, 1; setp.lt.u32 %p, %s, %n; @%p bra top;".to_owned(),
            1_500_000,
            LONG,
            &["index-overflow"],
        ),
        ("halved", "mul.lo.s32 %r, %i, %i; shr.u32 %r, %r, 1; STORE;".to_owned(), 0, 5_000_000_000, &["index-overflow"]),
        ("past the sign only", product("STORE;"), 40_000, LONG, &[]),
        ("a ring of 2^32 bytes", product("STORE;"), 50_000, 1 << 32, &[]),
        ("a remainder", product("rem.u32 %r, %r, %n; STORE;"), 50_001, LONG, &[]),
        ("a remainder in parts", product("div.u32 %s, %r, 1000; mul.lo.s32 %s, %s, 1000; sub.s32 %r, %r, %s; STORE;"), 50_001, LONG, &[]),
        ("the same with a sum", product("div.u32 %s, %r, 1000; mad.lo.s32 %r, %s, -1000, %r; STORE;"), 50_001, LONG, &[]),
        ("a mask", product("and.b32 %r, %r, 1023; STORE;"), 50_001, LONG, &[]),
        ("a mask of two shifts", "shl.b32 %r, %i, 24; shr.u32 %r, %r, 24; STORE;".to_owned(), 0, LONG, &[]),
        ("the high bits of a hash", product("shr.u32 %r, %r, 22; STORE;"), 506_832_829, LONG, &[]),
        ("the top bits of a phase", product("shr.u32 %r, %r, 22; STORE;"), 10_000_000, LONG, &[]),
        ("less one", "add.u32 %r, %i, 1; add.u32 %r, %r, 0xffffffff; STORE;".to_owned(), 0, LONG, &[]),
        ("less one by an argument", "add.u32 %r, %i, 1; add.u32 %r, %r, %n; STORE;".to_owned(), u32::MAX, LONG, &[]),
        (
            "out of the buffer",
            product("cvt.s64.s32 %a, %r; add.u64 %a, %y, %a; st.global.u8 [%a], 0;"),
            50_000,
            LONG,
            &["out-of-bounds"],
        ),
    ];
    for (case, body, n, bytes, expected) in cases {
        assert_eq!(findings(&body, 3125, n, bytes), expected, "{case}");
    }
}

#[test]
fn a_thread_that_its_guard_would_have_stopped_does_not_hide_a_wrap() {
    let body = "cvt.u64.u32 %a, %i; cvt.u64.u32 %b, %n; mul.lo.u64 %b, %b, 2; setp.ge.u64 %p, %a, %b; @%p ret; STORE;";
    assert_eq!(findings(body, 156_250_001, 2_500_000_001, 5_000_000_002), ["index-overflow"]);
}
