//! Every finding that the manual lists fires without a GPU.

use std::collections::BTreeSet;

use device_repr::{Evidence, Policy, Signatures, lint};
use device_repr_tests::cases::assert_verdicts;
use device_repr_tests::conventions;
use device_repr_tests::fixtures::{CASES_PLAIN, CASES_TYPED, CONVENTIONS, LIBRARY_PLAIN, binary};
use device_repr_tests::gpu::Gpu;

use crate::{arguments, capture, contexts, dry_run, geometry, modules, values};

/// The scenarios whose refusals count. A new finding needs one here, or a case in `src/cases.rs`.
const SCENARIOS: &[&[fn(&Gpu)]] = &[
    arguments::SCENARIOS,
    capture::SCENARIOS,
    contexts::SCENARIOS,
    dry_run::SCENARIOS,
    geometry::SCENARIOS,
    modules::SCENARIOS,
    values::SCENARIOS,
];

/// The first cell of each row in the tables of findings.
fn documented() -> BTreeSet<&'static str> {
    let manual = include_str!("../../../docs/findings.md");
    let rows = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    rows.map(|(name, _)| name).collect()
}

#[test]
fn every_documented_finding_fires() {
    let mut fired = assert_verdicts(CASES_TYPED, Evidence::Typed);
    fired.extend(conventions::assert_verdicts(CONVENTIONS, Evidence::Typed));
    fired.extend(conventions::assert_strict_verdicts(CONVENTIONS, Evidence::Typed));
    let plain = Signatures::from_ptx(CASES_PLAIN).unwrap();
    let untyped = plain.kernel("none").unwrap().check_with::<()>(&Policy::strict());
    fired.extend(untyped.findings().iter().map(|finding| finding.name()));
    let linted = [LIBRARY_PLAIN.as_bytes(), binary::TYPED];
    for report in linted.iter().flat_map(|file| lint(file, &Policy::default()).unwrap()) {
        fired.extend(report.findings().iter().map(|finding| finding.name()));
    }
    for scenario in SCENARIOS.concat() {
        let gpu = Gpu::simulated();
        scenario(&gpu);
        fired.extend(gpu.refusals());
    }
    let documented = documented();
    let silent: Vec<_> = documented.difference(&fired).collect();
    assert!(silent.is_empty(), "no test fires {silent:?}");
    let unlisted: Vec<_> = fired.difference(&documented).collect();
    assert!(unlisted.is_empty(), "the manual does not list {unlisted:?}");
}
