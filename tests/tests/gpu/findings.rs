//! Every finding that the manual lists fires without a GPU, and reads as `findings.txt` shows it.

use std::collections::{BTreeSet, HashMap};

use device_repr::{Evidence, Finding, Policy, Signatures, lint};
use device_repr_tests::cases::assert_verdicts;
use device_repr_tests::conventions;
use device_repr_tests::fixtures::{CASES_PLAIN, CASES_TYPED, CONVENTIONS, LIBRARY_PLAIN, binary};
use device_repr_tests::gpu::Gpu;

use crate::{
    arguments, capture, contexts, dry_run, geometry, graphs, modules, safe_refusals, values,
};

/// The scenarios whose refusals count. A new finding needs one here, or a case in `src/cases.rs`.
const SCENARIOS: &[&[fn(&Gpu)]] = &[
    arguments::SCENARIOS,
    capture::SCENARIOS,
    contexts::SCENARIOS,
    dry_run::SCENARIOS,
    geometry::SCENARIOS,
    graphs::refusals::SCENARIOS,
    graphs::update::SCENARIOS,
    modules::SCENARIOS,
    safe_refusals::SCENARIOS,
    values::SCENARIOS,
];

const MANUAL: &str = include_str!("../../../docs/findings.md");

/// At least one message for each finding, with blank lines between them.
const MESSAGES: &str = include_str!("findings.txt");

/// The first cell of each row in the tables of findings.
fn documented() -> BTreeSet<&'static str> {
    let rows = MANUAL.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    rows.map(|(name, _)| name).collect()
}

/// Each of `MESSAGES`, and each message in the manual's blocks of text.
fn examples() -> Vec<&'static str> {
    let blocks = MANUAL.split("```text\n").skip(1).map(|rest| rest.split_once("\n```").unwrap().0);
    blocks.chain([MESSAGES]).flat_map(|block| block.split("\n\n")).collect()
}

/// `text` with single spaces, since the examples are wrapped, and without addresses, which vary.
fn comparable(text: &str) -> String {
    let words =
        text.split_whitespace().map(|word| if word.starts_with("0x") { "0x" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

fn with_help(finding: &Finding) -> String {
    match finding.help() {
        Some(help) => format!("{finding}\nhelp: {help}"),
        None => finding.to_string(),
    }
}

fn fired() -> Vec<Finding> {
    let mut fired = assert_verdicts(CASES_TYPED, Evidence::Typed);
    fired.extend(conventions::assert_verdicts(CONVENTIONS, Evidence::Typed));
    fired.extend(conventions::assert_strict_verdicts(CONVENTIONS, Evidence::Typed));
    let plain = Signatures::from_ptx(CASES_PLAIN).unwrap();
    let untyped = plain.kernel("none").unwrap().check_with::<()>(&Policy::strict());
    fired.extend_from_slice(untyped.findings());
    let linted = [LIBRARY_PLAIN.as_bytes(), binary::TYPED];
    for report in linted.iter().flat_map(|file| lint(file, &Policy::default()).unwrap()) {
        fired.extend_from_slice(report.findings());
    }
    for scenario in SCENARIOS.concat() {
        let gpu = Gpu::simulated();
        scenario(&gpu);
        fired.extend(gpu.refusals());
    }
    fired
}

#[test]
fn every_finding_has_a_real_message_as_its_example() {
    let fired = fired();
    let real: HashMap<_, _> =
        fired.iter().map(|finding| (comparable(&with_help(finding)), finding.name())).collect();
    let mut shown = BTreeSet::new();
    for example in examples() {
        let Some(&name) = real.get(&comparable(example)) else {
            let is_alike = |finding: &&Finding| example.contains(&format!("[{}]", finding.name()));
            let alike: Vec<_> = fired.iter().filter(is_alike).map(with_help).collect();
            panic!("no test gives\n\n{example}\n\nbut they give\n\n{}", alike.join("\n\n"));
        };
        shown.insert(name);
    }
    let without_example: Vec<_> = documented().difference(&shown).copied().collect();
    assert!(without_example.is_empty(), "findings.txt has no message for {without_example:?}");
}
