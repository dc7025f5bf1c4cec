//! What the simulator finds in faulty kernels, and that it finds nothing in their mended twins.

mod allowed;
mod compiled;
mod random_races;
mod twins;

use crate::case::{Case, Outcome};

/// Low, so that an endless kernel soon ends.
const STEP_LIMIT: u64 = 500_000;

/// Says what is wrong, unless `case` ends with the finding `expected`, or has none.
fn check(case: &Case, expected: Option<&str>) -> Result<(), String> {
    let simulator = device_repr_simulator::start().unwrap();
    simulator.set_step_limit(STEP_LIMIT);
    let Outcome { output, faults } = case.simulate_on(simulator);
    let name = &case.name;
    match (expected, &faults[..], output) {
        (None, [], Ok(_)) => Ok(()),
        // What a wide load reads past the end is out of bounds first.
        (Some(expected), [fault] | [_, fault], output) if fault.name() == expected => {
            output.err().map(drop).ok_or(format!("{name}: no call fails"))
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
