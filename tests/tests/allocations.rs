//! After the first launch of an argument list, a launch allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use cudarc::driver::LaunchConfig;
use device_repr::{Module, Policy};
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::Gpu;
use device_repr_tests::on_both_drivers;

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: it only counts, and leaves the rest to `System`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// The simulator is a library of its own, so what it allocates is not counted.
on_both_drivers!(only_the_first_launch_allocates);

fn only_the_first_launch_allocates(gpu: &Gpu) {
    let (stream, config) = (gpu.new_stream(), LaunchConfig::for_num_elems(1));
    let module = Module::load(&gpu.context, DEVICE).unwrap().with_policy(Policy::lenient());
    let (mut y, x) = (stream.alloc_zeros::<f32>(1).unwrap(), stream.alloc_zeros::<f32>(1).unwrap());
    let counts = [(); 3].map(|()| {
        let before = ALLOCATIONS.get();
        let (add, long) = (module.kernel("add").unwrap(), module.kernel("takes_32").unwrap());
        // SAFETY: each kernel touches one element.
        unsafe {
            add.launch(&stream, config, (&mut y, &x, 1.0_f32, 1_u32)).unwrap();
            add.launch(&stream, config, (&mut y, 0_u64, 1.0_f32, 1_usize)).unwrap();
            let mut builder = long.builder(&stream);
            (0..8).for_each(|_| _ = builder.arg(&y).arg(&x).arg(&1.0_f32).arg(&1_u32));
            builder.launch(config).unwrap();
        }
        ALLOCATIONS.get() - before
    });
    assert!(matches!(counts, [(1..), 0, 0]), "{counts:?}");
}
