//! A wave on a chain of springs: a struct of spans, two streams, a graph and a cluster
//! launch. A GPU needs compute capability 9.0 or more for it. Without one, it runs on the simulator.

#![forbid(unsafe_code)]

/// What `device-repr bindings springs.ptx` prints.
mod springs;

use device_repr::cudarc::driver::LaunchConfig;
use device_repr::{Graph, LaunchOptions, Span, SpanMut};
use springs::{ChainBorrowed, DriftArgs, EnergyArgs, KickArgs, SafeKernels};

const MASSES: usize = 4000;
const DT: f32 = 0.1;
const STEPS_PER_GRAPH: usize = 10;
const REPLAYS: usize = 20;

const BLOCK: u32 = 256;
const BLOCKS_PER_CLUSTER: u32 = 4;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _simulator = device_repr_simulator::start_if_no_gpu()?;
    let context = device_repr::context(0)?;
    let (stepping, measuring) = (context.new_stream()?, context.new_stream()?);
    let kernels = SafeKernels::load(&context)?;

    let start: Vec<f32> = (0..MASSES).map(|i| (i as f32 / 5.0).sin()).collect();
    let masses: Vec<f32> = (0..MASSES).map(|i| 1.0 + (i % 3) as f32).collect();
    let (mut position, mass) = (stepping.clone_htod(&start)?, stepping.clone_htod(&masses)?);
    let mut velocity = stepping.alloc_zeros::<f32>(MASSES)?;

    let clusters = (MASSES as u32).div_ceil(BLOCK * BLOCKS_PER_CLUSTER);
    let config = LaunchConfig {
        grid_dim: (clusters * BLOCKS_PER_CLUSTER, 1, 1),
        block_dim: (BLOCK, 1, 1),
        shared_mem_bytes: 0,
    };
    let buffers = (&mut position, &mut velocity, &mass);
    let mut graph =
        Graph::record(&stepping, buffers, |stream, (mut position, mut velocity, mass)| {
            let mut chain = ChainBorrowed {
                position: SpanMut::new(&mut position),
                velocity: SpanMut::new(&mut velocity),
                mass: Span::new(&mass),
                dt: DT,
            };
            (0..STEPS_PER_GRAPH).try_for_each(|_| {
                kernels.kick(stream, config, KickArgs { chain: &mut chain })?;
                kernels.drift(stream, config, DriftArgs { chain: &mut chain })
            })
        })?;
    for _ in 0..REPLAYS {
        graph.launch(&stepping, (&mut position, &mut velocity, &mass))?;
    }

    // This stream waits for the replays, as it would for launches.
    let mut sums = measuring.alloc_zeros::<f32>(clusters as usize)?;
    let options = LaunchOptions::new().cluster((BLOCKS_PER_CLUSTER, 1, 1));
    let arguments = EnergyArgs {
        sums: SpanMut::new(&mut sums),
        velocity: Span::new(&velocity),
        mass: Span::new(&mass),
    };
    kernels.with_options(options).energy(&measuring, config, arguments)?;

    let steps = STEPS_PER_GRAPH * REPLAYS;
    let (expected_position, expected_energy) = on_the_cpu(start, &masses, steps);
    let found_energy: f32 = measuring.clone_dtoh(&sums)?.iter().sum();
    let found_position = measuring.clone_dtoh(&position)?;
    let differences = found_position.iter().zip(&expected_position).map(|(a, b)| (a - b).abs());
    let worst = differences.fold(0.0, f32::max);
    println!("After {steps} steps, the positions agree with the CPU's to {worst:e}.");
    println!("The kinetic energy is {found_energy}, and the CPU's {expected_energy}.");
    assert!(worst < 1e-4 && (found_energy / expected_energy - 1.0).abs() < 1e-4);
    Ok(())
}

/// The positions and the kinetic energy after `steps` steps.
fn on_the_cpu(mut position: Vec<f32>, mass: &[f32], steps: usize) -> (Vec<f32>, f32) {
    let mut velocity = vec![0.0; MASSES];
    for _ in 0..steps {
        for i in 1..MASSES - 1 {
            let force = position[i - 1] - 2.0 * position[i] + position[i + 1];
            velocity[i] += DT * force / mass[i];
        }
        for (position, velocity) in position.iter_mut().zip(&velocity) {
            *position += DT * velocity;
        }
    }
    (position, velocity.iter().zip(mass).map(|(v, m)| m * v * v / 2.0).sum())
}

#[test]
fn spans_match_the_kernels() -> device_repr::Result<()> {
    type Chain<'a> = ChainBorrowed<SpanMut<'a, f32>, SpanMut<'a, f32>, Span<'a, f32>>;
    for report in [
        SafeKernels::KICK.signature()?.check::<(Chain,)>(),
        SafeKernels::DRIFT.signature()?.check::<(Chain,)>(),
        SafeKernels::ENERGY.signature()?.check::<(SpanMut<f32>, Span<f32>, Span<f32>)>(),
    ] {
        assert!(report.findings().is_empty(), "{report}");
        assert_eq!(report.evidence(), device_repr::Evidence::Typed);
    }
    Ok(())
}
