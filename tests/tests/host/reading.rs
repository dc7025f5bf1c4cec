//! Declarations in PTX, however it is written or saved.

use cudarc::driver::sys::CUtensorMap;
use device_repr::{DevicePointer, Error, Evidence, Signatures, TritonScratch};
use device_repr_tests::fixtures::*;

use crate::names;

fn shown(ptx: impl AsRef<[u8]>) -> String {
    let signatures = Signatures::from_ptx(ptx).unwrap();
    let kernels = signatures.kernels().iter().map(ToString::to_string);
    kernels.chain(signatures.symbols().iter().map(ToString::to_string)).collect()
}

#[test]
fn comments_strings_functions_and_bodies_hide_nothing_and_add_nothing() {
    let ptx = r#"// .entry in_a_comment() {
        .version 8.0 .target sm_52, texmode_independent .address_size 64
        /* .entry in_a_block() { */
        .file 1 "a \" .entry in_a_string() {", 1700000000, 12
        .extern .func (.param .b32 r) vprintf (.param .b64 a, .param .b64 b);
        .extern .entry only_declared(.param .u32 a);
        .extern .shared .align 16 .b8 dynamic[];
        .global .texref texture;
        .global .u32 many<4>; .shared .u32 lanes[WARP_SZ]; .const .u32 open[] = {1, 2};
        .global .attribute(.managed) .align 8 .u64 first = generic(other)+8, second[2][3] = {{1, 2, 3}, {4}};
        .weak .func .attribute(.unified(1, 2)) (.param .b32 r) helper(.param .b32 a) .noreturn { { ret; } }
        .visible .entry real(.param.u64.ptr.global.align 16 a, .param .align 0x10 .b8 b[040], .param .v2 .f32 c)
        .maxntid 8, 4 .pragma "nounroll"; .later_directive 1, 2
        { .pragma "}"; mov.b64 {a, b}, c; // }
          /* } */ { .param .b32 inner; } }
        .entry bare { }"#;
    let signatures = Signatures::from_ptx(ptx).unwrap();
    let [real, bare] = signatures.kernels() else { panic!("{signatures:?}") };
    let parameters: Vec<_> =
        real.parameters().iter().map(|p| (p.size(), p.align().unwrap())).collect();
    assert_eq!(parameters, [(8, 8), (32, 16), (8, 8)]);
    assert_eq!((real.bounds().max_block, bare.name()), (Some([8, 4, 1]), "bare"));
    let symbols: Vec<_> =
        signatures.symbols().iter().map(|symbol| (symbol.name(), symbol.size())).collect();
    assert_eq!(symbols, [("first", 8), ("second", 48)]);
}

#[test]
fn launch_bounds_are_read() {
    let bounds = |ptx, name| Signatures::from_ptx(ptx).unwrap().kernel(name).unwrap().bounds();
    assert_eq!(bounds(LIBRARY_PLAIN, "reduce").max_block, Some([256, 1, 1]));
    assert_eq!(bounds(LIBRARY_PLAIN, "paired").cluster, Some([2, 1, 1]));
    assert_eq!(bounds(TRITON_SCALE_ADD, "scale_add").required_block, Some([128, 1, 1]));
}

#[test]
fn triton_has_scratch_pointers_and_a_tensor_map_aligned_to_64() {
    type P = DevicePointer<f32>;
    let signatures = Signatures::from_ptx(TRITON_SCALE_ADD).unwrap();
    let kernel = signatures.kernel("scale_add").unwrap();
    assert_eq!(kernel.evidence(), Evidence::Plain);
    assert!(kernel.check::<(P, P, f32, i32, TritonScratch)>().findings().is_empty());
    assert!(
        kernel.check::<(P, P, f32, i32)>().findings()[0].help().unwrap().contains("TritonScratch")
    );
    assert_eq!(names(&kernel.check::<(P, P, f32, i32, P, TritonScratch)>()), ["extra-argument"]);

    let signatures = Signatures::from_ptx(TRITON_COPY_TILE).unwrap();
    let report =
        signatures.kernels()[0].check::<(CUtensorMap, i32, i32, i64, i64, P, TritonScratch)>();
    assert!(report.findings().is_empty(), "{report}");
}

#[test]
fn untyped_bits_take_either_kind() {
    let signatures =
        Signatures::from_ptx(".version 8.0 .entry k(.param .b32 a, .param .s32 b) {}").unwrap();
    assert!(signatures.kernels()[0].check::<(f32, u32)>().findings().is_empty());
    assert_eq!(names(&signatures.kernels()[0].check::<(u32, f32)>()), ["argument-kind"]);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let variants: [fn(&str) -> String; 6] = [
        |ptx| ptx.replace('\n', "\r\n"),
        |ptx| format!("\u{feff}{ptx}"),
        |ptx| format!("{ptx}\0"),
        |ptx| format!("{}\0\0\r\n", ptx.trim_end()),
        |ptx| ptx.replace('\t', " ").replace(' ', " \t "),
        |ptx| ptx.replace('\n', "  \n\n  "),
    ];
    for ptx in [CASES_TYPED, LIBRARY_DEBUG, TRITON_COPY_TILE] {
        variants.iter().for_each(|variant| assert_eq!(shown(variant(ptx)), shown(ptx)));
    }
}

#[test]
fn malformed_ptx_is_an_error_with_its_line() {
    let cases = [
        (".entry k(\n.param .u33 a) {}", 3, "expected a type"),
        (".entry k(.param .u32 a\n.param .u32 b) {}", 3, "expected `)`"),
        (".entry k(.param .u32 a,) {}", 2, "expected `.param`"),
        (".entry k()\n{\nret;", 3, "never closed"),
        (".entry k()\n.entry l() {}", 3, "no body"),
        (".entry k(.param .align 3 .b8 a[4]) {}", 2, "power of two"),
        (".entry k(.param .b8 a[99999999999999999999]) {}", 2, "a number in range"),
        (".entry k() {}\n.entry k() {}", 3, "twice"),
        ("\n\n/* open", 4, "never closed"),
        ("\nhello", 3, "expected a directive"),
        ("\n\0.entry k() {}", 3, "NUL"),
    ];
    for (text, at, cause) in cases {
        match Signatures::from_ptx(format!(".version 8.0\n{text}")) {
            Err(Error::Syntax { line, problem, .. }) if line == at && problem.contains(cause) => {}
            other => panic!("{text:?} gave {other:?}"),
        }
    }
}

#[test]
fn what_is_not_ptx_is_named() {
    let cases: [(&[u8], &str); 8] = [
        (b"", "empty"),
        (b".version 8.0\r// a\r.entry k() {}", "bare CR"),
        (b"\xef\xbb\xbf\r\n\0", "empty"),
        (include_bytes!("../../kernels/cases.cu"), "CUDA C++ source"),
        (b"\x7fELF\x02\x01\x01\x33", "cubin"),
        (b"\x50\xed\x55\xba\x01\x00", "fatbin"),
        (b"kernels/step.ptx", "file's name"),
        (b"\xff\xfe.\0v\0", "UTF-8"),
    ];
    for (bytes, cause) in cases {
        let error = Signatures::from_ptx(bytes).unwrap_err();
        assert!(
            matches!(error, Error::NotPtx { .. }) && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn only_the_lengths_of_the_array_itself_go_after_its_name() {
    let ptx = ".version 8.0 .entry f(.param .align 8 .b8 a[64]) { ret; }
        // device-repr:types 1
        // t float 4 float
        // t - 12 array 1 3
        // t - 24 array 2 2
        // t - 8 pointer 2 1
        // t - 16 array 4 2
        // t Box<float[3]> 12 bytes
        // t - 24 array 6 2
        // t All 64 struct grid 0 3 rows 24 5 boxes 40 7
        // k f a64/8 all 8
        // device-repr:end
    ";
    let expected = "  1. All all, 64 bytes, align 8
         0  float grid[2][3]
        24  const float[3]*[2] rows
        40  Box<float[3]> boxes[2]";
    let shown = shown(ptx);
    assert!(shown.ends_with(expected), "{shown}");
}
