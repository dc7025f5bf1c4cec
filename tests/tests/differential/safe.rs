//! The same programs with safe launches. Those may be refused, but what is let through orders all that
//! cudarc does, and no program frees a buffer under one, not even a program in which cudarc would.

use device_repr::Error;
use device_repr_simulator::Fault;

use crate::program::{Action, Form, Program};
use crate::run::{Failure, Library, Outcome, run};
use crate::{Reference, generate, races, seeds};

/// A quarter of the programs, since each run loads its checked copies anew.
fn some_seeds() -> impl Iterator<Item = u64> {
    seeds().step_by(4)
}

/// `program` without the steps that fail with safe launches, and what came of that.
fn without_failures(mut program: Program) -> (Program, Outcome) {
    loop {
        match run(&program, Library::Safe) {
            Ok(outcome) => return (program, outcome),
            Err(failure) => program = program.without(failure.number),
        }
    }
}

/// The labels of the launches in `program` that are safe ones.
fn safe_launches(program: &Program) -> Vec<usize> {
    let mut labels = Vec::new();
    for step in program.all_steps() {
        match &step.action {
            Action::Launch { form, .. } if *form != Form::Cudarc => labels.push(step.number),
            Action::Halves { halves, order, .. } => {
                let turns =
                    (0..order.len()).filter(|&turn| halves[order[turn]].form != Form::Cudarc);
                labels.extend(turns.map(|turn| step.number + turn));
            }
            _ => {}
        }
    }
    labels
}

#[test]
fn no_buffer_is_freed_under_a_safe_launch() {
    let (mut launches, mut faulty_on_cudarc) = (0, 0);
    for seed in some_seeds() {
        let (program, outcome) = without_failures(generate::program(seed));
        let safe = safe_launches(&program);
        let is_of_safe_launch = |fault: &&Fault| {
            let mut labels = fault.operations().iter().filter(|it| it.is_kernel).map(|it| it.label);
            fault.name() != "stream-race"
                && labels.any(|it| it.is_some_and(|it| safe.contains(&it)))
        };
        if let Some(fault) = outcome.faults.iter().find(is_of_safe_launch) {
            panic!("seed {seed}: {fault}\n{program}");
        }
        launches += safe.len();
        let theirs = run(&program, Library::Cudarc).map_or(Vec::new(), |outcome| outcome.faults);
        faulty_on_cudarc += usize::from(theirs.iter().any(|fault| is_of_safe_launch(&fault)));
    }
    println!("{launches} safe launches; cudarc's have a fault in {faulty_on_cudarc} programs");
    assert!(some_seeds().count() < 100 || faulty_on_cudarc > 0);
}

#[test]
fn a_safe_launch_is_refused_by_name_or_does_no_worse_than_cudarc() {
    for seed in some_seeds() {
        let mut reference = Reference::new(generate::program(seed));
        let ours = loop {
            let Failure { number, error } = match run(&reference.program, Library::Safe) {
                Ok(outcome) => break outcome,
                Err(failure) => failure,
            };
            let is_named = matches!(&error, Error::Refused(report) if report.findings().iter().all(
                |finding| matches!(finding.name(), "safe-capture" | "per-thread-stream")
            ));
            assert!(is_named, "seed {seed}: step {number} fails: {error}\n{}", reference.program);
            reference = Reference::new(reference.program.without(number));
        };
        let (Reference { program, outcome: theirs }, our_races) = (&reference, races(&ours));
        let is_no_worse = our_races.is_subset(&races(theirs))
            && ours.faults.iter().all(|fault| fault.name() == "stream-race")
            && (!theirs.faults.is_empty() || ours.seen == theirs.seen);
        assert!(is_no_worse, "seed {seed}: {:?}\n{program}", ours.faults);
    }
}
