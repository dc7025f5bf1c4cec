//! Random programs on the simulator, once through cudarc and once through us. Whatever succeeds
//! there succeeds here, and whatever cudarc orders, we order. A struct of buffers does
//! exactly what the same buffers do when they are passed loose. `safe.rs` holds safe launches to more,
//! and `graphs` holds a graph to its steps made one by one.
//!
//! `SEEDS=0..50000` chooses the programs, and `SEEDS=17..18` repeats one.
//!
//! Each seed makes one program, which mixes these:
//!
//! - one or two `CudaContext` values, with event tracking on, off, or switched midway, even between
//!   a builder's `arg` and its `launch`;
//! - default, per-thread and new streams, new threads, and captures in each mode;
//! - device and unified buffers, views, the halves of `split_at_mut`, and drops;
//! - every form of launch, builders that are made early and launched repeatedly, a `Copier`'s
//!   copies, and cudarc's own launches and copies in between;
//! - failing driver calls, and errors left in a context, after which the step is tried again.
//!
//! Steps at which cudarc itself fails are taken out first. Of the rest, every step has to succeed
//! on us, and no two steps may race unless they do on cudarc. If none does, the host has to see the
//! same values.
//!
//! A failure prints its seed, and the program without the steps that do not matter, in this form:
//!
//! ```text
//! seed 26: step 15 fails: the CUDA driver failed: DriverError(…)
//!      c0 = context, tracking true
//!      s0 = New stream of c0
//!      s1 = New stream of c0
//!      b1 = buffer of s0, zeroed false
//!   5: capture s0 in CU_STREAM_CAPTURE_MODE_THREAD_LOCAL:
//!  15:     download b1 on s1 (Staged)
//! ```

mod buffers;
mod copies;
mod errors;
mod generate;
mod graphs;
mod launches;
mod program;
mod run;
mod safe;

use std::collections::BTreeSet;
use std::ops::Range;

use device_repr_simulator::Fault;

use program::{Action, Program};
use run::{Failure, Library, Outcome, run};

const SEEDS: Range<u64> = 0..2000;

/// A program that cudarc runs without an error, and what came of that.
struct Reference {
    program: Program,
    outcome: Outcome,
}

impl Reference {
    /// Takes out of `program` each step at which cudarc fails or frees memory that is in use.
    /// Races stay, since the rest of a program that has one is still worth comparing.
    fn new(mut program: Program) -> Self {
        loop {
            // The second try that a sabotaged step gets could hide an error of the step's own.
            let undisturbed = run(&program, Library::CudarcUndisturbed);
            let wrong_step = match undisturbed.and_then(|_| run(&program, Library::Cudarc)) {
                Err(failure) => failure.number,
                Ok(outcome) => match outcome.faults.iter().find_map(early_free) {
                    Some(number) => number,
                    None => return Self { program, outcome },
                },
            };
            program = program.without(wrong_step);
        }
    }

    /// How we do worse than cudarc, if we do.
    fn difference(&self) -> Option<String> {
        let ours = match run(&self.program, Library::Ours) {
            Ok(outcome) => outcome,
            Err(Failure { number, error }) => return Some(format!("step {number} fails: {error}")),
        };
        let their_races = races(&self.outcome);
        let is_new = |fault: &&Fault| racing_steps(fault).is_none_or(|r| !their_races.contains(&r));
        if let Some(fault) = ours.faults.iter().find(is_new) {
            return Some(fault.to_string());
        }
        if their_races.is_empty() && ours.seen != self.outcome.seen {
            return Some(format!("the host sees {:?}, and not {:?}", ours.seen, self.outcome.seen));
        }
        let Ok(loose) = run(&self.program, Library::OursLoose) else {
            return Some("it fails only with the buffers of its structs passed loose".to_owned());
        };
        if (races(&loose), &loose.seen) != (races(&ours), &ours.seen) {
            return Some("structs differ from the same buffers passed loose".to_owned());
        }
        None
    }

    /// The same, without each step that there is still a difference without.
    fn shrink(mut self) -> Self {
        let numbers: Vec<_> = self.program.all_steps().iter().map(|step| step.number).collect();
        for number in numbers.into_iter().rev() {
            let smaller = Self::new(self.program.without(number));
            if smaller.difference().is_some() {
                self = smaller;
            }
        }
        self
    }
}

fn early_free(fault: &Fault) -> Option<usize> {
    fault.operations().last().filter(|_| fault.name() == "use-after-free")?.label
}

/// The numbers of two steps that race.
type Race = BTreeSet<Option<usize>>;

fn races(outcome: &Outcome) -> BTreeSet<Race> {
    outcome.faults.iter().filter_map(racing_steps).collect()
}

fn racing_steps(fault: &Fault) -> Option<Race> {
    let steps = fault.operations().iter().map(|operation| operation.label);
    (fault.name() == "stream-race").then(|| steps.collect())
}

fn seeds() -> Range<u64> {
    seeds_or(SEEDS)
}

fn seeds_or(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return usual };
    let (start, end) = text.split_once("..").expect("SEEDS is a range, such as 0..100");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn we_do_no_worse_than_cudarc() {
    const SHOWN: usize = 3;
    let mut failed = Vec::new();
    for seed in seeds() {
        let reference = Reference::new(generate::program(seed));
        if reference.difference().is_none() {
            continue;
        }
        if failed.len() < SHOWN {
            let smallest = reference.shrink();
            let difference = smallest.difference().expect("the simulator is deterministic");
            println!("seed {seed}: {difference}\n{}", smallest.program);
        }
        failed.push(seed);
    }
    assert!(failed.is_empty(), "{} of {} seeds fail: {failed:?}", failed.len(), seeds().count());
}

/// The comparison would prove little if cudarc took hardly any step, or raced in every program.
#[test]
fn the_programs_are_worth_comparing() {
    const PROGRAMS: usize = 100;
    let (mut steps, mut racy, mut captured) = (0, 0, 0);
    for seed in 0..PROGRAMS as u64 {
        let Reference { program, outcome } = Reference::new(generate::program(seed));
        racy += usize::from(!outcome.faults.is_empty());
        for step in program.all_steps() {
            steps += 1;
            if let Action::Capture { steps: inside, .. } = &step.action {
                captured += inside.len();
            }
        }
    }
    println!("{steps} steps, {captured} of them in a capture; {racy} programs race on cudarc");
    assert!(steps > 5 * PROGRAMS && captured > PROGRAMS / 5);
    assert!((PROGRAMS / 10..PROGRAMS * 2 / 3).contains(&racy));
}
