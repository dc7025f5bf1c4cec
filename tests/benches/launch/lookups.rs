//! Finding again what has been seen before.

use std::hint::black_box;

use device_repr::ModuleOptions;
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::ONE;
use device_repr_tests::timing::interleaved;

use crate::{ROUNDS, SetUp};

/// A launch should cost the same however many lists of argument types its kernel has seen.
pub fn argument_lists(set_up: &SetUp) {
    const ARGUMENTS: usize = 12;
    const LISTS: usize = 1 << ARGUMENTS;
    let kernel = set_up.module.kernel("takes_12_ints").unwrap();
    let launch = |list: usize| {
        let mut builder = kernel.builder(&set_up.stream);
        for bit in 0..ARGUMENTS {
            if list >> bit & 1 == 1 {
                builder.arg(&1_i32);
            } else {
                builder.arg(&1_u32);
            }
        }
        unsafe { builder.launch(ONE) }.unwrap();
    };
    (0..LISTS).for_each(launch);

    let lists = [0, LISTS - 1];
    let [first, last] = interleaved(ROUNDS, |at| set_up.batch(|| launch(black_box(lists[at]))));
    println!(
        "the last of {LISTS} argument lists: {last:.1} ns, {:.3} of the first's {first:.1} ns",
        last / first
    );
}

/// A launch like the last one reuses that one's dry run.
pub fn dry_run(set_up: &SetUp) {
    let stream = &set_up.stream;
    let kernels = [false, true].map(|is_on| {
        let module = ModuleOptions::new().dry_run(is_on).load(stream.context(), DEVICE);
        module.unwrap().kernel("add").unwrap()
    });
    let (mut y, x) = (stream.alloc_zeros::<f32>(1).unwrap(), stream.alloc_zeros::<f32>(1).unwrap());
    let [off, on] = interleaved(ROUNDS, |at| {
        set_up.batch(|| {
            unsafe { kernels[at].launch(stream, ONE, (&mut y, &x, 1.0_f32, 1_u32)) }.unwrap()
        })
    });
    println!(
        "a launch like the last, with the dry run: {on:.1} ns, {:.3} of {off:.1} ns without",
        on / off
    );
}

pub fn kernel_by_name(set_up: &SetUp) {
    let module = &set_up.module;
    let [ours, theirs] = interleaved(ROUNDS, |contender| match contender {
        0 => set_up.batch(|| drop(black_box(module.kernel(black_box("accumulate"))))),
        _ => set_up.batch(|| {
            drop(black_box(module.cuda_module().load_function(black_box("accumulate"))));
        }),
    });
    println!(
        "looking a kernel up again: {ours:.1} ns, {:.2} of cudarc's {theirs:.1} ns",
        ours / theirs
    );
}
