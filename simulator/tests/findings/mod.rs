//! What the simulator finds in faulty kernels, and that it finds nothing in their mended twins.

mod compiled;
mod random_races;
mod twins;

use crate::case::{Case, Outcome};

/// Says what is wrong, unless `case` has just the finding `expected`, or none.
fn check(case: &Case, expected: Option<&str>) -> Result<(), String> {
    let Outcome { output, faults } = case.simulate();
    let name = &case.name;
    match (expected, &faults[..], output) {
        (None, [], Ok(_)) => Ok(()),
        (Some(expected), [fault], Err(_)) if fault.name() == expected => Ok(()),
        (Some(expected), [fault], Ok(_)) if fault.name() == expected => {
            Err(format!("{name}: no call fails"))
        }
        (Some(expected), [], Ok(_)) => Err(format!("{name}: `{expected}` is missed")),
        (_, [], Err(error)) => Err(format!("{name}: {:?}, with no report", error.0)),
        _ => Err(format!("{name}: expected {expected:?}, and found {faults:?}")),
    }
}

/// Checks each case, and lists all that fail.
fn check_all<'a>(cases: impl IntoIterator<Item = (Case, Option<&'a str>)>) {
    let results = cases.into_iter().map(|(case, expected)| check(&case, expected));
    let results: Vec<_> = results.collect();
    assert!(!results.is_empty());
    let failures: Vec<String> = results.into_iter().filter_map(Result::err).collect();
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n"));
}
