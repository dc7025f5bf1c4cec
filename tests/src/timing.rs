//! Medians of interleaved runs, so that drift touches every contender alike.

use std::time::Instant;

/// The seconds that `work` takes.
pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let result = std::hint::black_box(work());
    let elapsed = start.elapsed().as_secs_f64();
    drop(result);
    elapsed
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The median of `sample(contender)` for each of `N` contenders, which take turns in a shuffled
/// order. The first round is a warm-up.
pub fn interleaved<const N: usize>(
    rounds: usize,
    mut sample: impl FnMut(usize) -> f64,
) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    let (mut order, mut random) =
        (std::array::from_fn::<_, N, _>(|at| at), fastrand::Rng::with_seed(1));
    for _ in 0..=rounds {
        random.shuffle(&mut order);
        order.iter().for_each(|&contender| samples[contender].push(sample(contender)));
    }
    samples.map(|mut samples| median(samples.split_off(1)))
}
