//! `dry-run` with the fields of a struct that is passed by value.

use std::sync::LazyLock;

use crate::run;

/// `dry_run.ptx` without its types. Its `nested(Network network, int which)` takes
/// `struct Network { float* out; struct Layer { const float* weights; unsigned n; } layers[2]; }`.
static PLAIN: LazyLock<&str> = LazyLock::new(|| {
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/dry_run.plain.ptx");
    let typed = include_str!("../../../tests/kernels/dry_run.ptx");
    std::fs::write(path, typed.split_once("// device-repr:types").unwrap().0).unwrap();
    path
});

const TYPED: &str = "dry_run.ptx";

fn dry_run(file: &str, kernel: &str, arguments: &[&str]) -> (i32, String, String) {
    run(&[&["dry-run", file, kernel, "--grid", "4", "--block", "256"], arguments].concat())
}

fn nested(file: &str, network: &str) -> (i32, String, String) {
    dry_run(file, "nested", &[network, "1"])
}

#[track_caller]
fn assert_prints((code, stdout, stderr): (i32, String, String), wanted: i32, parts: &[&str]) {
    let printed = if wanted == 2 { &stderr } else { &stdout };
    assert_eq!(code, wanted, "{parts:?}\n{stdout}{stderr}");
    for part in parts {
        assert!(printed.contains(part), "{part}\n{printed}");
    }
}

#[test]
fn findings_witnesses_notes_and_reaches_name_the_fields() {
    let parts = [
        "argument 1, `network.layers[1].weights`: the kernel reads byte 3999, and the buffer has 3996",
        "with network.layers[1].n = 1000, which = 1",
        "what depends on `network.layers[0]` of argument 1, which has no value",
        "argument 1, `network.out`, of length 4000: the launch needs at least 4000 bytes\n",
        "argument 1, `network.layers[1].weights`, of length 3996: the launch needs at least 4000 bytes\n",
    ];
    for network in [
        "{out:4000,{_,{in:3996,1000}}}",
        " { out:4000 ,\r\n\t{ _, { in:3996, 0x3e8u32, }, }, } ",
        "{layers={1={n=1000, weights=in:3996}}, out=out:4000}",
        "{.out = out:4000, {0=_, {in:3996, n=1000}}}",
    ] {
        assert_prints(nested(TYPED, network), 1, &parts);
    }
}

#[test]
fn a_struct_that_is_given_whole_has_no_note() {
    let expected = "\
launch of `nested` accepted
  checked against: a dry run of the kernel's body

argument 1, `network.out`, of length 4000: the launch needs at least 4000 bytes
argument 1, `network.layers[1].weights`, of length 4000: the launch needs at least 4000 bytes
";
    let printed = nested(TYPED, "{out:4000, {{null, 0}, {in:4000, 1000}}}");
    assert_eq!(printed, (0, expected.to_owned(), String::new()));
}

#[test]
fn a_field_that_is_left_out_is_unknown_and_not_zero() {
    let note =
        "`network.layers[0]` and `network.layers[1].weights` of argument 1, which have no value";
    assert_prints(nested(TYPED, "{out:4000, {1={n=1000}}}"), 0, &[note]);
    assert_prints(nested(TYPED, "{out=out:4}"), 0, &["`network.layers` of", "depends on data"]);
}

#[test]
fn a_pointer_in_a_struct_is_checked_as_one_outside_it() {
    for (out, finding) in [
        ("null", "[null-access]"),
        ("in:4000", "[write-through-shared-borrow]"),
        ("out:4000+2", "[misaligned-access]"),
    ] {
        let network = format!("{{{out}, {{_, {{in:4000, 1000}}}}}}");
        assert_prints(nested(TYPED, &network), 1, &["argument 1, `network.out`: ", finding]);
    }
}

#[test]
fn plain_ptx_lays_the_fields_out_as_c_does() {
    let parts = [
        "needs at least 4000 bytes in argument 1 at byte 24",
        "argument 1 at byte 32 = 1000",
        "argument 1 at byte 0, of length 4000: the launch needs at least 4000 bytes",
        "argument 1 at byte 24, of length 3996: the launch needs at least 4000 bytes",
    ];
    for network in [
        "{out:4000, {{null, 0}, {in:3996, 1000}}}",
        "{out:4000, _u64, _, in:3996, 1000}",
        "{out:4000, 2.5f64, true, 7u8, 1bf16, 0x1f32, in:3996, 1000i32, 2.5}",
        "{out:4000, {7u8, 1, 2u16}, {}, in:3996, 1000}",
    ] {
        assert_prints(nested(&PLAIN, network), 1, &parts);
    }
    let named = nested(&PLAIN, "{y=out:4000, layers={{_u64, 0}, {w=in:3996, n=1000}}}");
    let parts = ["`layers[1].w`: the kernel reads", "layers[1].n = 1000", "`y`, of length 4000"];
    assert_prints(named, 1, &parts);
}

#[test]
fn plain_ptx_says_what_it_took_for_padding() {
    let printed = nested(&PLAIN, "{out:4000, _u64, 0, in:4000, 1000}");
    let parts = ["bytes 20..24 and 36..40 of argument 1", "the field at byte 8 of argument 1"];
    assert_prints(printed, 0, &parts);
}

#[test]
fn a_list_that_does_not_fit_plain_ptx_is_refused() {
    for (network, cause) in [
        ("{out:4, in:4, 1}", "the fields come to 24 bytes, and the parameter has 40"),
        ("{1u64, 2u64, 3u64, 4u64, 5u64, 6}", "come to 48 bytes"),
        ("{5000000000}", "or add a suffix such as u64"),
        ("{n=256u8}", "`n`: 256u8 does not fit the field's 8 bits"),
        ("{2.5u32}", "the field is an integer"),
        ("{n=1, n=2}", "`n` is given twice"),
    ] {
        assert_prints(nested(&PLAIN, network), 2, &[cause]);
    }
}

#[test]
fn bad_lists_are_refused_with_the_cause_and_the_fix() {
    let deep = "{".repeat(50_000) + &"}".repeat(50_000);
    for (network, cause) in [
        ("{out:4, {_, _}", "do not balance, with 2 `{` and 1 `}`"),
        ("}{", "a value is missing before `}{`"),
        ("{out:4,,_}", "a value is missing before `,_}`"),
        ("{out=}", "a value is missing before `}`"),
        ("{out:4 {_, _}}", "expected `,` or `}`"),
        ("{out:4},_", "`,_` follows the argument"),
        (&deep, "nested more than 32 deep"),
        (
            "{out:4}",
            "has 2 fields and was given 1; give a value or _ for each of `out` and `layers`",
        ),
        ("{_, {_, _, _}}", "`network.layers`: `Layer[2]` has 2 elements and was given 3"),
        ("{layers=_, 1}", "a value follows the last field of `Network`"),
        ("{oût=null}", "`Network` has no field `oût`; its fields are `out` and `layers`"),
        ("{layers[0].n=1}", "goes in inner braces"),
        ("{layers={2=_}}", "has no element `2`; its elements are 0 to 1"),
        ("{null, out=null}", "`out` is given twice"),
        ("{{null}, _}", "`network.out`: the field is a `float*`, which has no fields"),
        ("{_, 7}", "the field is an array of 32 bytes"),
        ("{out: out:4, _}", "does not give a buffer's size"),
        ("{_, {1={n=-1}}}", "`network.layers[1].n`: -1 does not fit the field's 32 bits"),
        ("{_, {1={n=4294967296}}}", "give a number from 0 to 4294967295"),
        ("{_, {1={n=1u64}}}", "`1u64` has 8 bytes, and the field has 4"),
        ("{_, {1={n=1f32}}}", "`1f32` is a float, and the field is not"),
        ("{_, {1={n=in:4}}}", "the field is not a pointer"),
    ] {
        assert_prints(nested(TYPED, network), 2, &["error: argument 1, `network", cause]);
    }
}

#[test]
fn a_list_that_a_shell_took_apart_gets_the_advice_to_quote_it() {
    let cases: [&[&str]; 3] = [&["out:4", "_", "1"], &["{out:4,", "_}", "1"], &["{out:4,", "_}"]];
    for file in [TYPED, &PLAIN] {
        for arguments in cases {
            assert_prints(dry_run(file, "nested", arguments), 2, &["expands unquoted braces"]);
        }
    }
}

#[test]
fn unions_bit_fields_and_enums_with_data_take_no_value() {
    for (file, kernel, refused, cause, accepted) in [
        ("conventions.ptx", "tile", "{1, {2, 3}}", "the field is a union", "{1, _}"),
        ("conventions.ptx", "size", "{rows=2}", "the parameter is a union", "_"),
        ("conventions.ptx", "switches", "{masked=1}", "is a bit-field", "{_, _, _, 4}"),
        ("rust.debug.ptx", "draw", "{1, 2.5}", "is an enum with data", "_"),
    ] {
        assert_prints(dry_run(file, kernel, &[refused]), 2, &[cause, "write _ for it"]);
        assert_prints(dry_run(file, kernel, &[accepted]), 0, &["no value"]);
    }
}

#[test]
fn an_enum_takes_a_number_or_an_enumerator() {
    let plan = |list| dry_run("conventions.ptx", "plan", &[list]);
    assert_prints(plan("{Second, 1}"), 0, &["accepted"]);
    let cause =
        "`v.after`: the enum has no `Up`; give a whole number, or one of `Left` and `Right`";
    assert_prints(plan("{Second, Up}"), 2, &[cause]);
}

#[test]
fn a_struct_of_one_value_needs_no_braces() {
    for tensor in ["in:4", "{in:4}"] {
        assert_prints(dry_run("conventions.ptx", "tensor", &[tensor]), 0, &["of length 4"]);
    }
}
