//! After the first launch of an argument list, a launch allocates nothing. A module keeps no more
//! than it needs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use cudarc::driver::{CudaSlice, LaunchConfig};
use device_repr::{
    InPlace, KernelArgument, LaunchOptions, Module, ModuleOptions, Null, Policy, Span, SpanMut,
};
use device_repr_simulator::Simulator;
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::{Gpu, ONE, queue};
use device_repr_tests::on_both_drivers;

struct Counting;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    /// The bytes that this thread has allocated, less those that it has freed.
    static BYTES: Cell<isize> = const { Cell::new(0) };
}

fn count(allocations: usize, bytes: isize) {
    if !Simulator::is_in_call() {
        ALLOCATIONS.set(ALLOCATIONS.get() + allocations);
        BYTES.set(BYTES.get() + bytes);
    }
}

// SAFETY: it only counts, and leaves the rest to `System`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size().cast_signed());
        // SAFETY: the caller promises a layout whose size is not 0.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, -layout.size().cast_signed());
        // SAFETY: the caller passes a pointer from `alloc` above, and so from `System`, with its layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

on_both_drivers! {
    only_the_first_launch_allocates,
    structs_and_spans_allocate_no_more,
    options_and_raw_launches_allocate_no_more,
    safe_launches_allocate_no_more,
    a_module_keeps_its_ptx_once_and_reads_it_only_on_demand,
}

#[track_caller]
fn assert_only_the_first_call_allocates(mut launches: impl FnMut()) {
    let counts = [(); 3].map(|()| {
        let before = ALLOCATIONS.get();
        launches();
        ALLOCATIONS.get() - before
    });
    assert!(matches!(counts, [(1..), 0, 0]), "{counts:?}");
}

fn only_the_first_launch_allocates(gpu: &Gpu) {
    let (stream, config) = (gpu.new_stream(), LaunchConfig::for_num_elems(1));
    let module = Module::load(&gpu.context, DEVICE).unwrap().with_policy(Policy::lenient());
    let (mut y, x) = (stream.alloc_zeros::<f32>(1).unwrap(), stream.alloc_zeros::<f32>(1).unwrap());
    assert_only_the_first_call_allocates(|| {
        let (add, long) = (module.kernel("add").unwrap(), module.kernel("takes_32").unwrap());
        // SAFETY: each kernel touches one element.
        unsafe {
            add.launch(&stream, config, (&mut y, &x, 1.0_f32, 1_u32)).unwrap();
            add.launch(&stream, config, (&mut y, 0_u64, 1.0_f32, 1_usize)).unwrap();
            let mut builder = long.builder(&stream);
            (0..8).for_each(|_| _ = builder.arg(&y).arg(&x).arg(&1.0_f32).arg(&1_u32));
            builder.launch(config).unwrap();
        }
    });
}

fn structs_and_spans_allocate_no_more(gpu: &Gpu) {
    #[derive(KernelArgument)]
    struct Shift<'a> {
        y: &'a mut CudaSlice<f32>,
        x: &'a CudaSlice<f32>,
        a: f32,
        n: u32,
    }

    let (stream, shift, repeat) =
        (gpu.new_stream(), gpu.kernel("shift_struct"), gpu.kernel("repeat"));
    let (mut y, x) = (stream.alloc_zeros::<f32>(1).unwrap(), stream.alloc_zeros::<f32>(1).unwrap());
    // SAFETY: each kernel touches one element.
    assert_only_the_first_call_allocates(|| unsafe {
        let mut arguments = Shift { y: &mut y, x: &x, a: 1.0, n: 1 };
        shift.launch(&stream, ONE, (&mut arguments,)).unwrap();
        shift.builder(&stream).arg(&mut arguments).launch(ONE).unwrap();
        shift.launch(&stream, ONE, (arguments,)).unwrap();
        let spans = (SpanMut::new(&mut y), Span::new(&x).narrow::<u32>().unwrap());
        repeat.launch(&stream, ONE, spans).unwrap();
    });
}

fn options_and_raw_launches_allocate_no_more(gpu: &Gpu) {
    let (stream, narrow) = (gpu.new_stream(), gpu.kernel("narrow"));
    let mut out = stream.alloc_zeros::<i32>(1).unwrap();
    let options = LaunchOptions::new().cluster((1, 1, 1)).priority(-1).cooperative();
    // SAFETY: the kernel touches one element.
    assert_only_the_first_call_allocates(|| unsafe {
        narrow.launch_with(&stream, ONE, options, (&mut out, 1)).unwrap();
        narrow.launch_raw(&stream, ONE, (&mut out, 2), queue).unwrap().unwrap();
    });
}

fn safe_launches_allocate_no_more(gpu: &Gpu) {
    let (own, other) = (gpu.new_stream(), gpu.new_stream());
    let [mut y, x] = [(); 2].map(|()| own.alloc_zeros::<f32>(1).unwrap());
    assert_only_the_first_call_allocates(|| {
        let [add, long] = ["add", "takes_32"].map(|name| gpu.module.safe_kernel(name).unwrap());
        add.launch(&own, ONE, (&mut y, &x, 1.0_f32, 1_u32)).unwrap();
        add.launch(&other, ONE, (&mut y, Null, 1.0_f32, 1_u32)).unwrap();
        let both = InPlace::new(&mut y);
        let mut builder = long.builder(&own);
        (0..8).for_each(|_| _ = builder.arg(&both).arg(&x).arg(&1.0_f32).arg(&1_u32));
        builder.launch(ONE).unwrap();
    });
}

fn a_module_keeps_its_ptx_once_and_reads_it_only_on_demand(gpu: &Gpu) {
    let body = "mov.u32 %r, 1;\n".repeat(10_000);
    let header = ".version 8.0\n.target sm_90\n.address_size 64\n";
    let ptx = format!("{header}.visible .entry long() {{\n.reg .u32 %r;\n{body}ret;\n}}\n");
    let kept = [false, true].map(|is_on| {
        let before = BYTES.get();
        let module = ModuleOptions::new().dry_run(is_on).load(&gpu.context, &ptx).unwrap();
        // SAFETY: the kernel touches no memory.
        unsafe { module.kernel("long").unwrap().launch(&gpu.stream, ONE, ()) }.unwrap();
        (BYTES.get() - before).cast_unsigned()
    });
    let once = ptx.len()..ptx.len() + ptx.len() / 5;
    assert!(kept.iter().all(|bytes| once.contains(bytes)), "{kept:?} bytes are kept");
}
