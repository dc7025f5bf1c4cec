//! Tests that need only Rust.

mod annotate;
mod binaries;
mod bindings;
mod derive;
mod dry_run;
mod field_types;
mod header;
mod lints;
mod lookup;
mod reading;
mod reports;
mod robustness;
mod rooms;
mod rust_kernels;
mod structs;

use device_repr::{Evidence, Report};
use device_repr_tests::cases::assert_verdicts;
use device_repr_tests::conventions;
use device_repr_tests::fixtures::{CASES_MANGLED, CASES_PLAIN, CASES_TYPED, CONVENTIONS};

fn names(report: &Report) -> Vec<&'static str> {
    report.findings().iter().map(|finding| finding.name()).collect()
}

#[test]
fn verdicts_from_plain_ptx() {
    assert_verdicts(CASES_PLAIN, Evidence::Plain);
}

#[test]
fn verdicts_from_mangled_names() {
    assert_verdicts(CASES_MANGLED, Evidence::Mangled);
}

#[test]
fn verdicts_from_attached_types() {
    assert_verdicts(CASES_TYPED, Evidence::Typed);
}

#[test]
fn verdicts_on_the_conventions_of_cpp() {
    conventions::assert_verdicts(CONVENTIONS, Evidence::Typed);
}

#[test]
fn verdicts_under_the_strict_policy() {
    conventions::assert_strict_verdicts(CONVENTIONS, Evidence::Typed);
}
