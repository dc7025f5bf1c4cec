//! A launch through generated bindings, beside the tuple's launch of the same function.

use cudarc::driver::CudaSlice;
use device_repr::Span;
use device_repr_tests::gpu::ONE;
use device_repr_tests::shapes::{Kernels, MixArgs, MixBorrowed, SaxpyArgs};
use device_repr_tests::timing::interleaved;

use crate::{ROUNDS, SetUp};

const COLUMNS: [&str; 3] = ["tuple", "tuple again", "bindings"];

pub fn table(title: &str, set_up: &SetUp) {
    let stream = &set_up.stream;
    let kernels = Kernels::load(stream.context()).unwrap();
    let [mut y, x]: [CudaSlice<f32>; 2] = [0, 1].map(|_| stream.alloc_zeros(1).unwrap());
    println!(
        "\n{title}\n{:>9} {:>7} {:>15} {:>15}",
        "arguments", COLUMNS[0], COLUMNS[1], COLUMNS[2]
    );

    let (saxpy, a, n) = (kernels.kernel_of(Kernels::SAXPY).unwrap(), 1.0_f32, 1_u32);
    let times = interleaved(ROUNDS, |column| unsafe {
        if COLUMNS[column] == "bindings" {
            set_up
                .batch(|| kernels.saxpy(stream, ONE, SaxpyArgs { y: &mut y, x: &x, a, n }).unwrap())
        } else {
            set_up.batch(|| saxpy.launch(stream, ONE, (&mut y, &x, a, n)).unwrap())
        }
    });
    print_row("4", times);

    let kernel = kernels.kernel_of(Kernels::MIX).unwrap();
    let mut mix = MixBorrowed { inputs: [Span::new(&x), Span::new(&x)], out: &mut y, gain: 1.0 };
    let times = interleaved(ROUNDS, |column| unsafe {
        if COLUMNS[column] == "bindings" {
            set_up.batch(|| kernels.mix(stream, ONE, MixArgs { mix: &mut mix }).unwrap())
        } else {
            set_up.batch(|| kernel.launch(stream, ONE, (&mut mix,)).unwrap())
        }
    });
    print_row("struct", times);
}

fn print_row(name: &str, times: [f64; COLUMNS.len()]) {
    let [tuple, again, bindings] = times;
    let ratios = [again / tuple, bindings / tuple];
    println!(
        "{name:>9} {tuple:7.1} {again:7.1} {:7.3} {bindings:7.1} {:7.3}",
        ratios[0], ratios[1]
    );
}
