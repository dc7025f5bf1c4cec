//! Random programs with graphs, against the same programs with the recorded steps made one by one.
//!
//! Each program runs once with `Graph`, and once with the recorded steps made on the stream of each
//! replay. There, a safe launch that does nothing takes each lent buffer before and after the
//! steps, since that is how a replay is ordered.
//!
//! - A recording has safe, `unsafe`, raw and cudarc's launches, copies, conversions and fills, on
//!   parts of its views and temporaries. Its forks are joined, left or dropped early, and it may
//!   draw in an existing stream.
//! - Around the replays are updates, other graphs, and the launches and copies of the other
//!   programs. Buffers, graphs and streams are dropped right after a replay. Tracking begins and
//!   ends with the streams, or is turned off.
//!
//! Every step has to succeed, except that a graph may refuse once a buffer of its own has been
//! replaced. If neither run has a fault, the host has to see the same values. The test also fails
//! if any kind of step in `kinds.rs` is rare.
//!
//! Whether a fault of the run with graphs is excused depends on the steps that it lies between:
//!
//! - Between steps of one graph, whose accesses the graph knows, it never is.
//! - Between steps of one graph, of which one is cudarc's launch or a raw one, it is if cudarc has
//!   it too, on the same forks and with the same tracking.
//! - Between a replay and other work, it is if it is a race, and the run one by one has it too.
//! - Between steps outside any graph, it is if the run one by one has it too.

mod body;
mod generate;
mod held;
mod kinds;
mod program;
mod run;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use device_repr_simulator::Fault;

use self::program::GraphProgram;
use self::run::{Mode, Notes, run};
use crate::run::{Failure, Outcome};
use crate::seeds_or;

/// Fewer than the other tests have, since a run loads checked copies and conversions anew.
const SEEDS: Range<u64> = 0..500;

/// A run with graphs that has done no worse than the steps made one by one.
struct Agreement {
    notes: Notes,
    /// Without a fault on either side, so the host has seen the same values.
    is_exact: bool,
}

fn compare(program: &GraphProgram) -> Result<Agreement, String> {
    let attempt = |program: &GraphProgram, mode| {
        run(program, mode)
            .map_err(|Failure { number, error }| format!("step {number} fails ({mode:?}): {error}"))
    };
    let (ours, notes) = attempt(program, Mode::Graphs)?;
    let program = &notes.refused.iter().fold(program.clone(), |it, &number| it.without(number));
    let (theirs, _) = attempt(program, Mode::OneByOne)?;
    for fault in &ours.faults {
        let is_excused = match excuse(program, fault) {
            Some(Mode::OneByOne) => has(&theirs, fault),
            Some(mode) => has(&attempt(program, mode)?.0, fault),
            None => false,
        };
        if !is_excused {
            return Err(fault.to_string());
        }
    }
    let is_exact = ours.faults.is_empty() && theirs.faults.is_empty();
    if is_exact && ours.seen != theirs.seen {
        return Err(format!("the host sees {:?}, and not {:?}", ours.seen, theirs.seen));
    }
    Ok(Agreement { notes, is_exact })
}

fn labels(fault: &Fault) -> BTreeSet<Option<usize>> {
    fault.operations().iter().map(|operation| operation.label).collect()
}

fn has(outcome: &Outcome, fault: &Fault) -> bool {
    outcome
        .faults
        .iter()
        .any(|other| other.name() == fault.name() && labels(other) == labels(fault))
}

/// The run that excuses `fault` by having it too, if any can.
fn excuse(program: &GraphProgram, fault: &Fault) -> Option<Mode> {
    let labels = labels(fault);
    let recorded: Vec<_> = program.recorded().filter(|it| labels.contains(&Some(it.1))).collect();
    let Some(&(graph, ..)) = recorded.first() else { return Some(Mode::OneByOne) };
    let in_graph = recorded.iter().filter(|it| it.0 == graph).count();
    // The last drops of a recording have the label of its graph.
    if in_graph + usize::from(labels.contains(&Some(graph))) < labels.len() {
        return (fault.name() == "stream-race").then_some(Mode::OneByOne);
    }
    recorded.iter().any(|it| it.2.is_opaque()).then_some(Mode::Forked)
}

/// `program`, without each step that it still fails without.
fn shrink(mut program: GraphProgram, mut difference: String) -> (GraphProgram, String) {
    let outer = program.steps.iter().map(|step| step.0);
    let numbers: Vec<_> = program.recorded().map(|it| it.1).chain(outer).collect();
    for number in numbers.into_iter().rev() {
        let smaller = program.without(number);
        if let Err(remaining) = compare(&smaller) {
            (program, difference) = (smaller, remaining);
        }
    }
    (program, difference)
}

#[test]
fn a_graph_does_what_its_steps_do_one_by_one() {
    const SHOWN: usize = 3;
    let (mut failed, mut exact, mut reached) = (Vec::new(), 0, BTreeMap::<_, usize>::new());
    for seed in seeds_or(SEEDS) {
        let program = generate::program(seed);
        match compare(&program) {
            Ok(Agreement { is_exact: false, .. }) => {}
            Ok(Agreement { notes, .. }) => {
                exact += 1;
                for kind in kinds::reached(&program, &notes) {
                    *reached.entry(kind).or_default() += 1;
                }
            }
            Err(difference) => {
                if failed.len() < SHOWN {
                    let (smallest, difference) = shrink(program, difference);
                    println!("seed {seed}: {difference}\n{smallest}");
                }
                failed.push(seed);
            }
        }
    }
    let count = seeds_or(SEEDS).count();
    assert!(failed.is_empty(), "{} of {count} seeds fail: {failed:?}", failed.len());

    // The comparison would prove little if most programs had an excuse, or if some step never came up.
    println!("{exact} of {count} programs have no fault at all, and of those have {reached:#?}");
    if count >= SEEDS.count() {
        assert!(exact > count * 3 / 4);
        for kind in kinds::KINDS {
            assert!(reached.get(kind).is_some_and(|&it| it > count / 50), "few have: {kind}");
        }
    }
}
