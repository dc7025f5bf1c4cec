//! Seeded random kernels whose indices come from data, and an oracle that says which have to stop.
//!
//! `SEEDS=0..100000` chooses the seeds. A failure names a file with its kernel.

mod case;
mod loops;
mod oracle;
mod pointers;
mod regions;
mod statements;
mod writer;

use std::ops::Range;

use case::Case;
use device_repr_tests::gpu::Gpu;
use device_repr_tests::on_both_drivers;

use super::children::{Verdict, check_all, check_apart};
use super::launch::{Form, Outcome};

on_both_drivers! {
    a_random_kernel_within_its_bounds_gives_the_unchecked_results,
    a_random_kernel_that_leaves_its_bounds_is_stopped,
}

fn seeds(gpu: &Gpu, on_a_gpu: u64) -> Range<u64> {
    let Ok(range) = std::env::var("SEEDS") else {
        return 0..if gpu.is_simulated() { 1000 } else { on_a_gpu };
    };
    let (start, end) = range.split_once("..").expect("SEEDS is a range, such as 0..1000");
    start.parse().unwrap()..end.parse().unwrap()
}

/// The seeds whose verdict is `must_stop`. Neither verdict is rare.
fn with_verdict(seeds: Range<u64>, must_stop: bool) -> Vec<u64> {
    let has_verdict = |&seed: &u64| Case::new(seed, true).must_stop == must_stop;
    let chosen = Vec::from_iter(seeds.clone().filter(has_verdict));
    assert!(
        chosen.len() >= seeds.count() / 40 * 10,
        "only {} seeds have this verdict",
        chosen.len()
    );
    chosen
}

fn a_random_kernel_within_its_bounds_gives_the_unchecked_results(gpu: &Gpu) {
    check_all(&with_verdict(seeds(gpu, 200), false), |&seed| {
        let case = prepare(gpu, seed);
        match [Form::Unchecked, Form::Safe].map(|form| case.launch().run(gpu, form)) {
            [Outcome::Finished(expected), Outcome::Finished(found)] => {
                match expected.iter().zip(&found).find(|(expected, found)| expected != found) {
                    Some((expected, found)) => {
                        fail(&case, &format!("{found:?} is not {expected:?}"))
                    }
                    None => Ok(()),
                }
            }
            [Outcome::Finished(_), safe] => fail(&case, &format!("the safe launch: {safe:?}")),
            [unchecked, _] => fail(&case, &format!("the unchecked launch: {unchecked:?}")),
        }
    });
}

fn a_random_kernel_that_leaves_its_bounds_is_stopped(gpu: &Gpu) {
    let seeds = with_verdict(seeds(gpu, 48), true);
    check_apart(gpu, "a_random_kernel_that_leaves_its_bounds_is_stopped", &seeds, |&seed| {
        let case = prepare(gpu, seed);
        match case.launch().run(gpu, Form::Safe) {
            Outcome::Stopped(_) => Ok(()),
            Outcome::Finished(_) => fail(&case, "it has not stopped"),
            Outcome::Failed(problem) => fail(&case, &problem),
        }
    });
}

fn prepare(gpu: &Gpu, seed: u64) -> Case {
    if gpu.is_simulated() {
        // Threads store the same bytes in pieces of different sizes.
        gpu.simulator().allow("global-race").unwrap();
    }
    Case::new(seed, !gpu.is_simulated())
}

fn fail(case: &Case, problem: &str) -> Verdict {
    let path = std::env::temp_dir().join(format!("device-repr-bounds-{}.ptx", case.seed));
    std::fs::write(&path, &case.ptx).unwrap();
    Err(format!("seed {}, in {}, with {:?}: {problem}", case.seed, path.display(), case.extents))
}
