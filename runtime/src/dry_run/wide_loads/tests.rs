use super::*;

/// The wide loads of a kernel with this `body`, in words. An instruction is named by its text.
fn described(body: &str) -> Vec<String> {
    let text = format!(
        ".version 9.0
        .const .align 16 .b8 table[12];
        .entry k(.param .u64 y, .param .u64 x, .param .u32 n, .param .align 16 .b8 s[12]) {{
            .reg .pred %p<4>; .reg .b32 %f<16>, %r<8>, %n; .reg .b64 %rd<8>, %x, %y;
            .local .align 16 .b8 frame[12];
            ld.param.u64 %y, [y]; ld.param.u64 %x, [x]; ld.param.u32 %n, [n];
            setp.lt.s32 %p1, %n, 4;
            {body}
        }}"
    );
    let module = Module::parse(&text).unwrap();
    let kernel = module.function("k").unwrap();
    let program = ptx::Program::parse(&module, kernel, STATEMENTS).unwrap();
    let spelt = |at: usize| {
        let span = &program.instructions[at].span;
        text[span.start..span.end].trim_end_matches(';')
    };
    let mut loads = Vec::from_iter(wide_loads(&module, kernel));
    loads.sort_by_key(|&(at, _)| at);
    let mut lines = Vec::new();
    for (at, WideLoad { always, uses }) in loads {
        assert!(spelt(at).contains("ld."), "{}", spelt(at));
        lines.push(format!("{always:?} always"));
        for LaterUse { at, guards, bytes } in uses {
            let guard = |&(predicate, when): &(Register, bool)| {
                format!(" if {}{}", if when { "" } else { "!" }, program.registers[predicate].name)
            };
            let guards = String::from_iter(guards.iter().map(guard));
            lines.push(format!("{bytes:?} at `{}`{guards}", spelt(at)));
        }
    }
    lines
}

const LOAD: &str = "ld.global.v4.f32 {%f1, %f2, %f3, %f4}, [%x];";
const USE_THREE: &str = "fma.rn.f32 %f5, %f2, %f3, %f1; st.global.f32 [%y], %f5;";
const USE_FOUR: &str = "st.global.v4.f32 [%y], {%f1, %f2, %f3, %f4};";

/// nvcc 13.0 on `y[0] = p[0] + p[1] * p[2]`, for sm_80 and for sm_120.
#[test]
fn a_last_lane_that_nvcc_has_added_is_left_out() {
    let body = format!(r#".pragma "used_bytes_mask 4095"; {LOAD} {USE_THREE}"#);
    assert_eq!(described(&body), ["0..12 always"]);
}

/// nvcc 13.0 on `s = p[0] + p[1] + p[2]; y[0] = n > 3 ? s * p[3] : p[1]`.
#[test]
fn a_lane_that_nvcc_loads_early_counts_where_it_is_used() {
    let sm_80 = r#"
        .pragma "used_bytes_mask 4095";
        ld.global.v4.f32 {%f8, %f15, %f10, %f11}, [%x];
        @%p1 bra DONE;
        ld.global.f32 %f12, [%x+12];
        add.f32 %f13, %f8, %f15; add.f32 %f14, %f13, %f10; mul.f32 %f15, %f14, %f12;
        DONE: st.global.f32 [%y], %f15;"#;
    assert_eq!(described(sm_80), ["4..8 always", "0..12 at `mul.f32 %f15, %f14, %f12`"]);

    let sm_120 = "
        ld.global.v4.f32 {%f5, %f10, %f6, %f7}, [%x];
        mov.b32 %r3, %f7; mov.b64 %rd4, {%r4, %r3};
        add.f32 %f8, %f5, %f10; add.f32 %f2, %f8, %f6;
        { .reg .b32 tmp; mov.b64 {tmp, %r1}, %rd4; }
        @%p1 bra DONE;
        mov.b32 %f9, %r1; mul.f32 %f10, %f2, %f9;
        DONE: st.global.f32 [%y], %f10;";
    assert_eq!(described(sm_120), ["4..8 always", "0..16 at `mul.f32 %f10, %f2, %f9`"]);
}

#[test]
fn a_load_is_narrowed_in_each_bounded_space_whatever_its_address() {
    for (before, space, address) in [
        ("", "", "%x"),
        ("", ".global.nc", "%x"),
        ("ld.global.u64 %rd1, [%x];", ".global", "%rd1+16"),
        ("", ".const", "table"),
        ("", ".local", "frame"),
        ("", ".param", "s"),
        ("mov.u64 %rd1, s; ld.global.u64 %rd2, [%x]; add.u64 %rd3, %rd1, %rd2;", ".param", "%rd3"),
    ] {
        let load = format!("{before} ld{space}.v4.f32 {{%f1, %f2, %f3, %f4}}, [{address}];");
        assert_eq!(described(&format!("{load} {USE_THREE}")), ["0..12 always"], "{load}");
        assert_eq!(described(&format!("{load} {USE_FOUR}")), [""; 0], "{load}");
    }
}

#[test]
fn a_load_that_is_always_used_in_full_is_not_listed() {
    for body in [
        format!("{LOAD} @%p1 st.global.f32 [%y], 0; {USE_FOUR}"),
        format!("{LOAD} @%p1 bra A; bar.sync 0; bra B; A: st.global.f32 [%y], 0; B: {USE_FOUR}"),
        format!("{LOAD} A: sub.u32 %n, %n, 1; setp.ne.u32 %p2, %n, 0; @%p2 bra A; {USE_FOUR}"),
        // As Triton masks a load.
        format!("mov.b32 %f1, 0; mov.b32 %f4, 0; @%p1 {LOAD} @%p1 {USE_FOUR}"),
        format!("{LOAD} add.f32 %f5, %f1, %f4; st.global.f32 [%y], %f5;"),
        "ld.global.u32 %r1, [%x]; st.global.u8 [%y], %r1;".to_owned(),
        LOAD.to_owned(),
    ] {
        assert_eq!(described(&body), [""; 0], "{body}");
    }
}

#[test]
fn a_use_has_every_guard_that_it_depends_on() {
    let cases: [(&str, &[&str]); 6] = [
        ("@!%p1 st.global.f32 [%y], %f4;", &["12..16 at `@!%p1 st.global.f32 [%y], %f4` if !%p1"]),
        (
            "setp.eq.u32 %p2, %n, 9; selp.f32 %f6, %f4, %f1, %p1; @%p2 st.global.f32 [%y], %f6;",
            &["12..16 at `@%p2 st.global.f32 [%y], %f6` if %p1 if %p2"],
        ),
        // The test of a guard is made whatever its value.
        (
            "@%p1 ret; setp.eq.u32 %p2, %f4, 0; @%p2 st.global.f32 [%y], 0;",
            &["12..16 at `@%p2 st.global.f32 [%y], 0`"],
        ),
        ("@%p1 bra A; st.global.f32 [%y], %f4; A: ret;", &["12..16 at `st.global.f32 [%y], %f4`"]),
        // No predicate holds these conditions.
        ("shr.s32 %r1, %n, 31; and.b32 %r2, %f4, %r1; st.global.b32 [%y], %r2;", &[]),
        ("slct.b32.s32 %r2, %f4, 0, %n; st.global.b32 [%y], %r2;", &[]),
    ];
    for (later, uses) in cases {
        let lines = described(&format!("{LOAD} {USE_THREE} {later}"));
        assert_eq!(lines, [&["0..12 always"], uses].concat(), "{later}");
    }
}

#[test]
fn a_choice_between_lanes_always_uses_none() {
    let body = format!("{LOAD} selp.f32 %f5, %f1, %f4, %p1; st.global.f32 [%y], %f5;");
    let uses =
        ["0..4 at `st.global.f32 [%y], %f5` if %p1", "12..16 at `st.global.f32 [%y], %f5` if !%p1"];
    assert_eq!(described(&body), ["0..0 always", uses[0], uses[1]]);
}

#[test]
fn the_bytes_of_a_word_are_pieces_too() {
    let body = "ld.global.u32 %r1, [%x]; and.b32 %r2, %r1, 0xffffff; st.global.u32 [%y], %r2;";
    assert_eq!(described(body), ["0..3 always"]);
}

#[test]
fn a_kernel_that_the_dry_run_cannot_read_has_no_wide_load() {
    let text = format!(
        ".version 9.0
        .entry k() .reqntid 32 .reqnctapercluster 2 .blocksareclusters {{
            .reg .b32 %f<6>; .reg .b64 %x, %y; {LOAD} {USE_THREE}
        }}"
    );
    let module = Module::parse(&text).unwrap();
    assert_eq!(wide_loads(&module, module.function("k").unwrap()), HashMap::new());
}
