//! What the checks add to decoding with a language model, whose length grows at every step.
//!
//!     cargo bench --bench decode                 # on a GPU
//!     cargo bench --bench decode -- --stub       # against a driver that does nothing: our own work
//!     cargo bench --bench decode -- --steps 50   # fewer than all 1,024, as for a profiler

mod launcher;
mod model;
#[path = "../stub/mod.rs"]
mod stub;

use std::collections::HashSet;
use std::env;

use device_repr_tests::timing::{interleaved, median, seconds};

use crate::launcher::{Contender, LaunchTime};
use crate::model::{Decoder, MAX_LENGTH, Weights};

/// How often each single launch is timed. The least counts, which leaves out noise from the OS.
const PASSES: usize = 5;

fn main() {
    if stub::is_asked_for() {
        return stub::rerun();
    }
    let steps = match env::args().skip_while(|argument| argument != "--steps").nth(1) {
        Some(steps) => steps.parse().expect("`--steps` takes a number"),
        None => MAX_LENGTH as usize,
    };
    assert!((2..=MAX_LENGTH as usize).contains(&steps), "`--steps` takes 2 to {MAX_LENGTH}");
    let weights = Weights::random(&device_repr::context(0).unwrap().default_stream());
    whole_steps(&weights, steps);
    single_launches(&weights, steps);
}

/// The contenders take turns, and each decodes one sequence, so none sees a length twice.
fn whole_steps(weights: &Weights, steps: usize) {
    let names = ["cudarc", "dry run off", "default"];
    let mut decoders = [Contender::Cudarc, Contender::WithoutDryRun, Contender::Default]
        .map(|contender| Decoder::new(contender, weights));
    let (mut queueing, mut all) = ([const { Vec::new() }; 3], [const { Vec::new() }; 3]);
    let whole: [f64; 3] = interleaved(steps - 1, |at| {
        let queued = seconds(|| decoders[at].queue_step());
        let waited = seconds(|| decoders[at].finish_step());
        queueing[at].push(queued);
        all[at].push(queued + waited);
        queued + waited
    });
    let tokens = &decoders[0].tokens;
    assert!(decoders.iter().all(|decoder| decoder.tokens == *tokens), "the tokens differ");

    let distinct = tokens.iter().collect::<HashSet<_>>().len();
    println!("{steps} steps, which gave every contender the same tokens, {distinct} distinct ones");
    // The mean also shows what only some steps pay. It leaves out the first, which reads the kernels.
    let mean = all.map(|times| times[1..].iter().sum::<f64>() / (times.len() - 1) as f64);
    for (title, kind, times) in [
        ("a whole step", "median µs", whole),
        ("a whole step", "mean µs", mean),
        ("queueing it", "median µs", queueing.map(median)),
    ] {
        println!("\n{title:<12} {kind:>9} {:>10} {:>15}", "of cudarc", "of dry run off");
        for (name, time) in names.iter().zip(times) {
            let (of_cudarc, of_off) = (time / times[0], time / times[1]);
            println!("{name:<12} {:9.1} {of_cudarc:10.3} {of_off:15.3}", time * 1e6);
        }
    }
}

/// The most that the dry run adds to one launch of each kernel.
fn single_launches(weights: &Weights, steps: usize) {
    let [off, on] = least_times(weights, steps);
    let launches_in_step = on.len() / steps;
    let mut kernels: Vec<_> = on[..launches_in_step].iter().map(|launch| launch.kernel).collect();
    kernels.sort_unstable();
    kernels.dedup();

    println!("\nµs that the dry run adds to one of a step's {launches_in_step} launches");
    println!("{:<16} {:>8} {:>12} {:>10}", "kernel", "first", "worst later", "at length");
    let mut worst_of_all = 0.0_f64;
    for kernel in kernels {
        let mut added = (0..on.len())
            .filter(|&at| on[at].kernel == kernel)
            .map(|at| ((on[at].seconds - off[at].seconds) * 1e6, at / launches_in_step + 1));
        let (first, _) = added.next().unwrap();
        let (worst, length) = added.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        println!("{kernel:<16} {first:8.1} {worst:12.1} {length:10}");
        worst_of_all = worst_of_all.max(worst);
    }
    println!("at worst, after a kernel's first launch: {worst_of_all:.1} µs");
}

/// The least time of each launch of a sequence, without the dry run and with it. Each pass loads
/// its modules anew, so it remembers no length from the last.
fn least_times(weights: &Weights, steps: usize) -> [Vec<LaunchTime>; 2] {
    let pass = |contender| {
        let mut decoder = Decoder::new(contender, weights);
        let mut times = Vec::new();
        decoder.launcher.times = Some(Vec::new());
        for _ in 0..steps {
            decoder.queue_step();
            decoder.finish_step();
            times.append(decoder.launcher.times.as_mut().unwrap());
        }
        times
    };
    let contenders = [Contender::WithoutDryRun, Contender::Default];
    let mut least = contenders.map(pass);
    for _ in 1..PASSES {
        for (least, contender) in least.iter_mut().zip(contenders) {
            for (least, again) in least.iter_mut().zip(pass(contender)) {
                least.seconds = least.seconds.min(again.seconds);
            }
        }
    }
    least
}
