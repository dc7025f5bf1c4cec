//! Finding kernels and symbols by name.

use device_repr::{DevicePointer, DeviceRepr, Error, Evidence, Signatures};
use device_repr_tests::fixtures::{LIBRARY_DEBUG, LIBRARY_PLAIN};

use crate::names;

#[test]
fn a_kernel_answers_to_as_much_of_its_name_as_is_unique() {
    let signatures = Signatures::from_ptx(LIBRARY_PLAIN).unwrap();
    let cases = [
        ("ns::scale<float>", "_ZN2ns5scaleIfEEvPT_PKS1_S1_"),
        ("::ns::scale< double >", "_ZN2ns5scaleIdEEvPT_PKS1_S1_"),
        ("scale<double>", "_ZN2ns5scaleIdEEvPT_PKS1_S1_"),
        ("reduce", "_ZN2ns6reduceEPj"),
        ("_ZN2ns6reduceEPj", "_ZN2ns6reduceEPj"),
        ("fill(float*, float)", "_ZN2ns4fillEPff"),
    ];
    for (name, symbol) in cases {
        assert_eq!(signatures.kernel(name).unwrap().mangled_name(), symbol);
    }
}

#[test]
fn an_ambiguous_name_lists_candidates_that_can_be_asked_for() {
    let signatures = Signatures::from_ptx(LIBRARY_PLAIN).unwrap();
    for name in ["scale", "ns::fill"] {
        let Err(Error::AmbiguousName { candidates, .. }) = signatures.kernel(name) else {
            panic!("{name}")
        };
        assert_eq!(candidates.iter().filter(|full| signatures.kernel(full).is_ok()).count(), 2);
    }
}

#[test]
fn an_unknown_name_gets_the_nearest() {
    let signatures = Signatures::from_ptx(LIBRARY_PLAIN).unwrap();
    for (name, meant) in [("piared", "paired"), ("Reduce", "ns::reduce"), ("educe", "ns::reduce")] {
        assert!(
            matches!(signatures.kernel(name), Err(Error::UnknownName { nearest, .. }) if nearest[0] == meant)
        );
    }
}

#[test]
fn a_pack_of_pointers_is_not_misread() {
    let signatures = Signatures::from_ptx(LIBRARY_PLAIN).unwrap();
    let report =
        signatures.kernel("pointers").unwrap().check::<(DevicePointer<i64>, DevicePointer<i64>)>();
    assert!(report.findings().is_empty(), "{report}");
}

#[test]
fn symbols_are_checked_by_size_and_alignment_and_then_by_field() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Swapped {
        high: f32,
        low: f32,
    }

    for (ptx, evidence) in [(LIBRARY_PLAIN, Evidence::Plain), (LIBRARY_DEBUG, Evidence::Typed)] {
        let signatures = Signatures::from_ptx(ptx).unwrap();
        let symbol = |name| signatures.symbol(name).unwrap();
        assert_eq!(symbol("ns::limits").evidence(), evidence);
        assert!(symbol("limits").check::<[f32; 2]>().findings().is_empty());
        assert!(symbol("weights").check::<[f32; 4]>().findings().is_empty());
        assert_eq!(names(&symbol("counter").check::<u64>()), ["symbol-size"]);
        assert_eq!(names(&symbol("counter").check::<f32>()), ["argument-kind"]);
        assert_eq!(names(&symbol("limits").check::<device_repr::Float2>()), ["alignment"]);
        assert_eq!(symbol("limits").check::<Swapped>().is_refused(), evidence == Evidence::Typed);
    }
}
