//! A fatbin's architectures: which one a device runs, and where they disagree.

use device_repr::{DevicePointer, DeviceRepr, Evidence, Level, Policy, Signatures, lint};
use device_repr_tests::fatbin::{Entry, archive, entries, fatbin};
use device_repr_tests::fixtures::binary::*;
use device_repr_tests::fixtures::{CASES_TYPED, DEVICE};
use device_repr_tests::has_note;

use super::sizes;
use crate::names;

#[test]
fn a_device_gets_the_code_that_it_would_run() {
    // The evidence is plain where the fatbin has the PTX that this code comes from.
    let cases = [
        ((8, 0), "sm_80", 4, Evidence::Plain),
        ((8, 9), "sm_86", 4, Evidence::Plain),
        ((9, 0), "sm_90a", 8, Evidence::Sizes),
        ((9, 1), "sm_80 (PTX)", 4, Evidence::Plain),
        ((10, 3), "sm_100f (PTX)", 8, Evidence::Plain),
        ((12, 0), "sm_80 (PTX)", 4, Evidence::Plain),
    ];
    for (device, runs, index_size, evidence) in cases {
        let signatures = Signatures::from_image_for(ZSTD, device).unwrap();
        let kernel = signatures.kernel("store_index").unwrap();
        assert_eq!((sizes(kernel), kernel.evidence()), (vec![8, index_size], evidence), "{runs}");
        let error = signatures.kernel("absent").unwrap_err().to_string();
        assert!(error.contains(&format!("this device runs the code for {runs};")), "{error}");
    }
}

#[test]
fn a_device_that_nothing_runs_on_is_an_error() {
    let error = Signatures::from_image_for(TYPED, (7, 5)).unwrap_err().to_string();
    assert!(error.contains("sm_75") && error.contains("sm_80, sm_90, sm_90 (PTX)"), "{error}");
}

#[test]
fn ptx_speaks_only_for_the_cubin_that_came_from_it() {
    let ptx_80 = entries(ZSTD).into_iter().find(|entry| {
        Signatures::from_image(fatbin([entry.clone()])).unwrap().architectures() == ["sm_80 (PTX)"]
    });
    let ptx_80 = ptx_80.unwrap();
    let cases = [
        (Entry::cubin(86, OLD_CUBIN), ptx_80.clone(), (8, 6), Evidence::Plain),
        (Entry::cubin(90, CUBIN), ptx_80, (9, 0), Evidence::Sizes),
        (Entry::cubin(90, CUBIN), Entry::ptx(90, DEVICE), (9, 0), Evidence::Sizes),
        (Entry::cubin(90, CUBIN), Entry::ptx(90, "damaged"), (9, 0), Evidence::Sizes),
    ];
    for (cubin, ptx, device, evidence) in cases {
        let signatures = Signatures::from_image_for(fatbin([cubin, ptx]), device).unwrap();
        assert_eq!(signatures.kernel("affine").unwrap().evidence(), evidence);
    }
}

#[test]
fn a_launch_is_judged_by_its_own_architecture() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Range {
        first: u32,
        last: u32,
    }

    let check = |signatures: Signatures| {
        signatures.kernel("store_range").unwrap().check::<(DevicePointer<u32>, Range)>()
    };
    assert!(!check(Signatures::from_image_for(TYPED, (8, 6)).unwrap()).is_refused());
    assert!(check(Signatures::from_image_for(TYPED, (9, 0)).unwrap()).is_refused());
    let report = check(Signatures::from_image(TYPED).unwrap());
    assert!(has_note(&report, "two architectures that disagree"), "{report}");
}

#[test]
fn a_kernel_says_which_architectures_have_it() {
    let signatures = Signatures::from_image(TYPED).unwrap();
    let shown = |name| signatures.kernel(name).unwrap().to_string();
    assert!(shown("only_old").ends_with("built for: sm_80"));
    assert!(shown("only_new").contains("built for: sm_90, sm_90 (PTX)\n"));
}

#[test]
fn lint_reports_a_disagreement_as_far_as_the_evidence_shows_it() {
    let linted = |file: &[u8]| {
        let reports = lint(file, &Policy::default()).unwrap();
        let findings = reports.iter().flat_map(|report| report.findings());
        let disagreements = findings.filter(|finding| finding.name() == "architectures-disagree");
        let mut messages: Vec<_> = disagreements.map(ToString::to_string).collect();
        messages.sort_unstable();
        messages
    };
    assert_eq!(
        linted(TYPED),
        [
            "in parameter 2, `Range` has `last` at byte 0 for sm_90 (PTX) and `first` at byte 0 \
             for sm_80 [architectures-disagree]",
            "in parameter 2, the size in bytes is 8 for sm_90 (PTX) and 4 for sm_80 \
             [architectures-disagree]",
        ]
    );
    assert_eq!(linted(ZSTD).len(), 1);
    // Equal builds agree, and two modules may each have their own kernel of one name.
    assert!(linted(&fatbin([80, 90].map(|sm| Entry::ptx(sm, CASES_TYPED)))).is_empty());
    assert!(linted(&archive(&[CUBIN, OLD_CUBIN])).is_empty());
}

#[test]
fn lint_looks_into_embedded_ptx() {
    let policy = Policy::default().with("architectures-disagree", Level::Allow).unwrap();
    let found: Vec<_> = lint(ZSTD, &policy).unwrap().iter().flat_map(names).collect();
    assert_eq!(found, ["warpid-read"]);
}

#[test]
fn lint_reports_a_variable_on_which_architectures_disagree() {
    let pair = |fields: &str| {
        format!(
            ".const .align 4 .b8 v[8];\n// device-repr:types 1\n// t float 4 float\n\
             // t Pair 8 struct {fields}\n// v v 2\n// device-repr:end"
        )
    };
    let (xy, yx) = (pair("x 0 1 y 4 1"), pair("y 0 1 x 4 1"));
    let cases = [
        (".const .align 4 .b8 v[8];", ".const .align 4 .b8 v[16];", Some("bytes is 16 for sm_90")),
        (".global .align 4 .u32 v;", ".global .align 4 .f32 v;", Some("the type is")),
        (&xy, &yx, Some("`Pair` has `y` at byte 0 for sm_90 (PTX) and `x` at byte 0 for sm_80")),
        (&xy, &xy, None),
        (&xy, ".const .align 4 .b8 v[8];", None),
        (".global .align 4 .b8 v[16];", ".global .align 16 .b8 v[16];", None),
        (".global .align 1 .b8 $str[4];", ".global .align 1 .b8 $str[9];", None),
    ];
    let allowed = Policy::default().with("architectures-disagree", Level::Allow).unwrap();
    for (old, new, expected) in cases {
        let file = fatbin([(80, old), (90, new)].map(|(sm, text)| {
            Entry::ptx(sm, &format!(".version 8.0\n.target sm_{sm}\n.address_size 64\n{text}\n"))
        }));
        let reports = lint(&file, &Policy::default()).unwrap();
        assert_eq!(reports.len(), usize::from(expected.is_some()), "{new}");
        if let Some(expected) = expected {
            assert_eq!((reports[0].kernel(), reports[0].symbol()), (None, Some("v")));
            assert!(reports[0].findings()[0].message().contains(expected), "{}", reports[0]);
        }
        assert!(lint(&file, &allowed).unwrap().is_empty());
    }
}
