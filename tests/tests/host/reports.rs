//! How a refusal reads, and what a policy changes.

use device_repr::{DevicePointer, DeviceRepr, Error, Level, Policy, Signature, Signatures};
use device_repr_tests::fixtures::{CASES_PLAIN, CASES_TYPED};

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
fn every_finding_comes_at_once_with_its_argument() {
    let report = kernel(CASES_TYPED, "in_out").check::<(DevicePointer<f64>, f32, u8)>();
    assert_eq!(names(&report), ["extra-argument", "buffer-element", "argument-too-small"]);
    let arguments: Vec<_> = report.findings().iter().map(|finding| finding.argument()).collect();
    assert_eq!(arguments, [None, Some(0), Some(1)]);
}

#[test]
fn an_acceptance_says_what_was_not_checked() {
    let text = kernel(CASES_PLAIN, "extent").check::<([f32; 2],)>().to_string();
    assert!(text.contains("checked against: plain PTX\n  not checked: fields"), "{text}");
    let text = kernel(CASES_TYPED, "unused_big").check::<(i32, [u32; 64], f32)>().to_string();
    assert!(text.contains("not checked: the contents of argument 2"), "{text}");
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
    let own = Policy::default()
        .with("argument-kind", Level::Allow)
        .unwrap()
        .with("signedness", Level::Refuse)
        .unwrap();
    assert_eq!(levels(&own), [Level::Allow, Level::Refuse, Level::Refuse]);
}

#[test]
fn the_manual_gives_each_findings_real_class() {
    let rows = include_str!("../../../docs/findings.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| `"));
    let rows: Vec<_> =
        rows.map(|row| row.split(['`', '|']).map(str::trim).collect::<Vec<_>>()).collect();
    // `gpu/findings.rs` holds the list of rows against the findings that fire.
    assert!(!rows.is_empty());
    for row in rows {
        let is_at = |policy: Policy, level| {
            policy.clone().with(row[0], level).is_ok_and(|same| same == policy)
        };
        let class = match () {
            _ if matches!(
                Policy::default().with(row[0], Level::Warn),
                Err(Error::FixedLevel { .. })
            ) =>
            {
                "fatal"
            }
            _ if is_at(Policy::lenient(), Level::Refuse) => "wrong",
            _ if is_at(Policy::default(), Level::Refuse) => "lucky",
            _ if is_at(Policy::default(), Level::Warn) => "doubtful",
            _ if is_at(Policy::default(), Level::Allow) => "permitted",
            _ => "unknown",
        };
        assert_eq!(class, row[2], "{}", row[0]);
    }
}

#[test]
fn no_policy_lets_the_driver_read_past_an_argument() {
    for name in ["missing-argument", "argument-too-small", "symbol-size"] {
        assert!(matches!(Policy::lenient().with(name, Level::Warn), Err(Error::FixedLevel { .. })));
    }
    let error = Policy::default().with("signdness", Level::Allow).unwrap_err();
    assert!(error.to_string().contains("`signedness`"));
}
