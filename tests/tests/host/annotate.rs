//! Types attached to optimised PTX.

use device_repr::{DevicePointer, Error, Evidence, Signatures, annotate};
use device_repr_tests::fixtures::*;
use device_repr_tests::has_note;
use float8::{F8E4M3, F8E5M2};

fn kernel(ptx: &str, name: &str) -> device_repr::Signature {
    Signatures::from_ptx(ptx).unwrap().kernel(name).unwrap().clone()
}

#[test]
fn the_result_is_the_optimised_file_and_a_comment_with_the_debug_builds_types() {
    let annotated = annotate(LIBRARY_PLAIN, LIBRARY_DEBUG).unwrap();
    let comment = annotated.strip_prefix(LIBRARY_PLAIN).unwrap();
    assert!(comment.is_ascii() && comment.lines().all(|line| line.starts_with("// ")));
    for debug_kernel in Signatures::from_ptx(LIBRARY_DEBUG).unwrap().kernels() {
        assert_eq!(
            kernel(&annotated, debug_kernel.mangled_name()).to_string(),
            debug_kernel.to_string()
        );
    }
    assert_eq!(
        Signatures::from_ptx(&annotated).unwrap().symbol("limits").unwrap().evidence(),
        Evidence::Typed
    );
    assert_eq!(annotate(&annotated, LIBRARY_DEBUG).unwrap(), annotated);
}

#[test]
fn a_debug_build_that_differs_is_an_error_that_names_the_kernel() {
    let cases = [
        (
            LIBRARY_DEBUG.replace("just_small_param_1[4088]", "just_small_param_1[4080]"),
            "`just_small` takes",
        ),
        (LIBRARY_DEBUG.replace(".entry paired", ".entry other"), "no kernel `paired`"),
        (LIBRARY_PLAIN.to_owned(), "`-G`"),
    ];
    for (debug_build, cause) in cases {
        let error = annotate(LIBRARY_PLAIN, debug_build).unwrap_err();
        assert!(
            matches!(error, Error::Twin { .. }) && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn types_that_cannot_be_trusted_fall_back_to_plain_and_say_so() {
    let cases = [
        (CASES_TYPED.replace(".param .f32 a_float", ".param .u32 a_float"), "do not fit"),
        (CASES_TYPED.replace("types 1", "types 2"), "format 2"),
        (CASES_TYPED.replace("// device-repr:end", ""), "cut short"),
        (CASES_TYPED.replace("t float 4 float", "t float 3 float"), "damaged"),
    ];
    for (ptx, cause) in cases {
        let report = kernel(&ptx, "a_float").check::<(f32,)>();
        assert!(report.evidence() == Evidence::Plain && has_note(&report, cause), "{report}");
    }
    let stale = CASES_TYPED.replace(".param .f32 a_float", ".param .u32 a_float");
    assert_eq!(kernel(&stale, "an_int").evidence(), Evidence::Typed);
}

/// The file is as users stored it, and is never regenerated.
#[test]
fn format_version_1_opens_whole() {
    let stored = Signatures::from_ptx(include_str!("../../kernels/formats/version-1.ptx")).unwrap();
    let shown: String = stored.kernels().iter().map(|kernel| format!("{kernel}\n\n")).collect();
    assert_eq!(shown, include_str!("../../kernels/formats/version-1.txt"));
}

/// A second stored file, with the lines that the first lacks: variables, types of unknown contents,
/// and the narrow floats.
#[test]
fn the_rest_of_format_version_1_opens_whole() {
    let text = include_str!("../../kernels/formats/version-1-rest.ptx");
    for line in ["\n// v ", " bytes\n", " bfloat\n", " e4m3\n", " e5m2\n"] {
        assert!(text.contains(line), "{line:?}");
    }
    let stored = Signatures::from_ptx(text).unwrap();
    let kernels = stored.kernels().iter().map(|kernel| format!("{kernel}\n\n"));
    let symbols = stored.symbols().iter().map(|symbol| format!("{symbol}\n\n"));
    let shown: String = kernels.chain(symbols).collect();
    assert_eq!(shown, include_str!("../../kernels/formats/version-1-rest.txt"));

    // The drawing shows only the names of these types, and the verdicts show their meaning.
    type Right = (DevicePointer<half::bf16>, F8E4M3, F8E5M2);
    type Swapped = (DevicePointer<half::f16>, F8E5M2, F8E4M3);
    let kernel = stored.kernel("narrow_floats").unwrap();
    assert_eq!(crate::names(&kernel.check::<Right>()), ["missing-argument"]);
    assert_eq!(
        crate::names(&kernel.check::<Swapped>()),
        ["missing-argument", "buffer-element", "argument-kind", "argument-kind"]
    );
    let report = stored.kernel("undescribed").unwrap().check::<(DevicePointer<i32>, f32)>();
    assert_eq!((report.evidence(), report.findings()), (Evidence::Typed, &[][..]));
}

/// A stored file whose comment is followed by details.
#[test]
fn a_file_with_details_opens_whole_however_it_was_saved() {
    let stored = include_str!("../../kernels/formats/details-1.ptx");
    for text in [stored, &stored.replace('\n', " \r\n\r\n"), &format!("\u{feff}{stored}\0")] {
        let shown = format!("{}\n\n", kernel(text, "details"));
        assert_eq!(shown, include_str!("../../kernels/formats/details-1.txt"));
    }
}

#[test]
fn annotating_again_replaces_the_details_too() {
    let annotated = annotate(RUST_DEBUG, RUST_DEBUG).unwrap();
    assert!(annotated.contains("// device-repr:details\n"));
    assert_eq!(annotate(&annotated, RUST_DEBUG).unwrap(), annotated);
}

#[test]
fn a_kernel_with_no_typed_parameter_does_not_claim_debug_types() {
    // nvcc leaves the only parameter of `tiled` out of its DWARF.
    let stored = ".version 8.0 .entry tiled(.param .u32 a) {}
        // device-repr:types 1
        // k tiled i4/4 - 0
        // device-repr:end";
    for ptx in [LIBRARY_DEBUG, &annotate(LIBRARY_PLAIN, LIBRARY_DEBUG).unwrap(), stored] {
        let report = kernel(ptx, "tiled").check::<(u32,)>();
        assert!(report.evidence() < Evidence::Typed, "{report}");
        assert!(has_note(&report, "do not describe this kernel"), "{report}");
    }
}

/// A stored cubin, with the types of the stored PTX above in its array.
#[test]
fn a_stored_array_opens_whole() {
    let stored = Signatures::from_image(include_bytes!("../../kernels/formats/array-1.cubin"));
    let shown = format!("{}\n\n", stored.unwrap().kernel("details").unwrap());
    let expected = include_str!("../../kernels/formats/details-1.txt");
    assert_eq!(shown.replace("  built for: sm_80\n", ""), expected);
}
