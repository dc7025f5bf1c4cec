//! How a refusal reads, and what a policy changes.

use std::error::Error as _;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaSlice, DriverError};
use device_repr::{DevicePointer, DeviceRepr, Error, Level, Policy, Signature, Signatures};
use device_repr_tests::fixtures::{CASES_PLAIN, CASES_TYPED, CONVENTIONS};
use device_repr_tests::has_note;

use crate::names;

fn kernel(ptx: &str, name: &str) -> Signature {
    Signatures::from_ptx(ptx).unwrap().kernel(name).unwrap().clone()
}

#[test]
fn a_refusal_draws_both_layouts_down_to_the_nested_field() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Extent {
        width: i32,
        height: f32,
    }
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Scene {
        id: i32,
        views: [Extent; 3],
    }

    let expected = "\
launch of `scene` refused

  error: argument 1, `scene.views[0].height`: Rust has `f32` where the kernel has `int` [field-kind]

  offset  Rust `Scene`, 28 bytes, align 4   CUDA `Scene`, 28 bytes, align 4
       0  id: i32                           int id
       4  views[0].width: i32               int views[0].width
       8  views[0].height: f32              int views[0].height              <- field-kind

  help: use `i32`

  checked against: the kernel's debug types";
    let error = Error::Refused(kernel(CASES_TYPED, "scene").check::<(Scene,)>());
    assert_eq!(
        (error.to_string(), format!("{error:?}")),
        (expected.to_owned(), expected.to_owned())
    );
}

#[test]
fn a_moved_field_is_reported_without_what_follows_from_it() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Body {
        mass: f32,
        velocity: [f32; 4],
    }

    let expected = "\
launch of `body` refused

  error: argument 2, `body`: Rust has `Body`, 20 bytes, where the kernel has `Body`, 32 bytes [argument-too-small]
  error: argument 2, `body.velocity`: Rust has it at offset 4, and the kernel at 16 [field-offset]

  offset  Rust `Body`, 20 bytes, align 4   CUDA `Body`, 32 bytes, align 16
       0  mass: f32                        float mass
       4  velocity: [f32; 4]               (padding)
      16                                   float4 velocity                  <- field-offset

  help: use `device_repr::Float4`, which is aligned to 16 as `float4` is

  checked against: the kernel's debug types";
    assert_eq!(kernel(CASES_TYPED, "body").check::<(i32, Body, i32)>().to_string(), expected);
}

#[test]
fn every_finding_comes_at_once_with_its_argument() {
    let report = kernel(CASES_TYPED, "in_out").check::<(DevicePointer<f64>, f32, u8)>();
    assert_eq!(names(&report), ["extra-argument", "buffer-element", "argument-too-small"]);
    let arguments: Vec<_> = report.findings().iter().map(|finding| finding.argument()).collect();
    assert_eq!(arguments, [None, Some(0), Some(1)]);
}

#[test]
fn a_report_gives_its_parts_as_data() {
    let in_out = kernel(CASES_TYPED, "in_out");
    let report = in_out.check::<(DevicePointer<f32>, DevicePointer<f64>)>();
    assert_eq!((report.kernel(), report.symbol()), (Some("in_out"), None));
    let [finding] = report.findings() else { panic!("{report}") };
    assert_eq!((finding.argument(), finding.path()), (Some(1), Some("y[]")));
    assert_eq!(finding.message(), "Rust has `f64`, 8 bytes, where the kernel has `float`, 4 bytes");
    assert!(finding.help().unwrap().starts_with("use `f32`"), "{report}");
    assert_eq!(finding.witness(), None);

    let types = [0, 1, 2].map(|index| in_out.parameter_type(index));
    assert_eq!(
        types.each_ref().map(Option::as_deref),
        [Some("const float*"), Some("float*"), None]
    );
    assert_eq!(kernel(CASES_PLAIN, "in_out").parameter_type(0).as_deref(), Some(".u64"));
}

#[test]
fn a_warning_about_filler_names_the_kernels_field() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Flagged {
        used: u32,
        _unused: u32,
    }

    let report = kernel(CONVENTIONS, "flagged").check::<(Flagged,)>();
    let [finding] = report.findings() else { panic!("{report}") };
    assert_eq!((finding.name(), finding.path()), ("possible-filler", Some("v.flags")));
}

#[test]
fn a_drivers_error_is_the_source() {
    let cause = DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY);
    let error = Error::from(cause);
    assert!(error.source().unwrap().downcast_ref::<DriverError>() == Some(&cause));
    assert!(Signatures::from_ptx("").unwrap_err().source().is_none());
}

#[test]
fn an_acceptance_says_what_was_not_checked() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Extent {
        width: i32,
        #[device_repr(opaque)]
        height: [u8; 4],
    }

    let cases = [
        (kernel(CASES_PLAIN, "extent").check::<([f32; 2],)>(), "fields and buffer elements"),
        (
            kernel(CASES_TYPED, "unused_big").check::<(i32, [u32; 64], f32)>(),
            "the contents of argument 2",
        ),
        (
            kernel(CASES_TYPED, "extent").check::<(Extent,)>(),
            "the contents of argument 1, `size.height`",
        ),
    ];
    for (report, note) in cases {
        assert!(report.findings().is_empty() && has_note(&report, note), "{report}");
        assert!(report.to_string().contains(&format!("\n  not checked: {note}")), "{report}");
    }
}

#[test]
fn the_help_leads_to_the_cause() {
    #[derive(DeviceRepr)]
    #[repr(transparent)]
    struct Flags(u8);

    type Buffer<T> = (&'static CudaSlice<T>,);
    let cases = [
        // Aligning the struct as a pointer is would only let the wrong launch pass.
        (kernel(CONVENTIONS, "atom").check::<Buffer<f32>>(), "pass the struct itself"),
        (kernel(CASES_PLAIN, "extent").check::<Buffer<i32>>(), "pass the struct itself"),
        (kernel(CONVENTIONS, "clock_value").check::<Buffer<u64>>(), "pass the struct itself"),
        (kernel(CONVENTIONS, "texture_object").check::<Buffer<f32>>(), "`cuTexObjectCreate`"),
        (kernel(CONVENTIONS, "wrap").check::<(Flags,)>(), "use `u32` or `i32`, or a newtype"),
        (kernel(CONVENTIONS, "ints").check::<Buffer<i8>>(), "say so with `device_repr::cast`"),
    ];
    for (report, help) in cases {
        let [finding] = report.findings() else { panic!("{report}") };
        assert!(report.is_refused() && finding.help().unwrap().contains(help), "{report}");
    }
}

#[test]
fn only_the_strict_policy_needs_debug_types() {
    let check = |ptx, policy: &Policy| kernel(ptx, "an_int").check_with::<(i32,)>(policy);
    let refused = check(CASES_PLAIN, &Policy::strict());
    assert!(refused.is_refused() && names(&refused) == ["no-debug-types"], "{refused}");
    assert!(check(CASES_TYPED, &Policy::strict()).findings().is_empty());
    assert!(check(CASES_PLAIN, &Policy::default()).findings().is_empty());
    let relaxed = Policy::strict().with("no-debug-types", Level::Allow).unwrap();
    assert!(check(CASES_PLAIN, &relaxed).findings().is_empty());
}

#[test]
fn an_idiom_can_be_refused_alone() {
    let policy = Policy::default().with("bytes-for-pointer", Level::Refuse).unwrap();
    let report = kernel(CASES_TYPED, "in_out").check_with::<(u64, &CudaSlice<u8>)>(&policy);
    assert!(report.is_refused() && names(&report) == ["bytes-for-pointer"], "{report}");
}

#[test]
fn a_policy_changes_levels_by_name() {
    let an_int = kernel(CASES_TYPED, "an_int");
    let levels = |policy: &Policy| {
        let reports = [
            an_int.check_with::<(f32,)>(policy),
            an_int.check_with::<(i64,)>(policy),
            an_int.check_with::<(u32,)>(policy),
        ];
        reports
            .map(|report| report.findings().first().map_or(Level::Allow, |finding| finding.level()))
    };
    assert_eq!(levels(&Policy::default()), [Level::Refuse, Level::Refuse, Level::Warn]);
    assert_eq!(levels(&Policy::lenient()), [Level::Refuse, Level::Warn, Level::Warn]);
    assert_eq!(levels(&Policy::strict()), [Level::Refuse; 3]);
    let own = Policy::default()
        .with("argument-kind", Level::Allow)
        .unwrap()
        .with("signedness", Level::Refuse)
        .unwrap();
    assert_eq!(levels(&own), [Level::Allow, Level::Refuse, Level::Refuse]);
}

#[test]
fn no_policy_lets_the_driver_read_past_an_argument() {
    for name in ["missing-argument", "argument-too-small", "symbol-size"] {
        assert!(matches!(Policy::lenient().with(name, Level::Warn), Err(Error::FixedLevel { .. })));
    }
    let error = Policy::default().with("signdness", Level::Allow).unwrap_err();
    assert!(error.to_string().contains("`signedness`"));
}
