//! Each lint fires just past its limit, and not just inside it.

use device_repr::{DevicePointer, Level, Policy, Signatures, lint};
use device_repr_tests::fixtures::{LIBRARY_DEBUG, LIBRARY_PLAIN};

use crate::names;

#[test]
fn only_the_hazardous_kernels_are_reported() {
    for ptx in [LIBRARY_PLAIN, LIBRARY_DEBUG] {
        let reports = lint(ptx, &Policy::default()).unwrap();
        let found: Vec<_> = reports.iter().map(|r| (r.kernel().unwrap(), names(r))).collect();
        let expected = [
            ("over_aligned", "over-aligned-parameter"),
            ("too_large", "large-parameters"),
            ("reads_warpid", "warpid-read"),
        ];
        assert_eq!(found, expected.map(|(kernel, name)| (kernel, vec![name])));
    }
}

#[test]
fn a_lint_can_be_allowed_and_never_fires_on_a_launch() {
    let policy = Policy::default().with("warpid-read", Level::Allow).unwrap();
    assert_eq!(lint(LIBRARY_PLAIN, &policy).unwrap().len(), 2);
    let signatures = Signatures::from_ptx(LIBRARY_PLAIN).unwrap();
    assert!(
        signatures
            .kernel("reads_warpid")
            .unwrap()
            .check::<(DevicePointer<u32>,)>()
            .findings()
            .is_empty()
    );
}
