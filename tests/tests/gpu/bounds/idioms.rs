//! The correct kernels of `kernels/idioms.cu` give the same results in both kinds of launch.

use device_repr_tests::fixtures::{IDIOMS, IDIOMS_DEBUG};
use device_repr_tests::gpu::{Gpu, shape};
use device_repr_tests::on_both_drivers;

use super::children::check_all;
use super::hazards::launch;
use super::launch::{Form, Launch, Outcome};

on_both_drivers! {
    a_correct_kernel_gives_what_its_unsafe_launch_gives,
}

fn a_correct_kernel_gives_what_its_unsafe_launch_gives(gpu: &Gpu) {
    let kernels = IDIOMS.split(".entry ").skip(1).map(|rest| rest.split_once('(').unwrap().0);
    let cases = Vec::from_iter(kernels.flat_map(|kernel| [0, 1, 5].map(|i| (kernel, i))));
    assert!(cases.len() > 50);
    for (ptx, build) in [(IDIOMS, "optimised"), (IDIOMS_DEBUG, "with -G")] {
        check_all(&cases, |&(kernel, i)| {
            let config = shape((1, 1, 1), (64, 1, 1));
            let launch = Launch { ptx, config, ..launch(kernel, i, 4096) };
            match [Form::Unchecked, Form::Safe].map(|form| launch.run(gpu, form)) {
                [Outcome::Finished(expected), Outcome::Finished(found)] if expected == found => {
                    Ok(())
                }
                both => Err(format!("`{kernel}` with {i}, {build}: {both:?}")),
            }
        });
    }
}
