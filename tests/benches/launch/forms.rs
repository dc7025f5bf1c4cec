//! One launch in each form. Of every four arguments, one is a `&mut` buffer and one a `&` buffer.

use std::ffi::c_void;

use cudarc::driver::{CudaSlice, PushKernelArg, result};
use device_repr::{DevicePointer, Kernel, KernelArgument};
use device_repr_tests::gpu::ONE;
use device_repr_tests::timing::interleaved;

use crate::{ROUNDS, SetUp};

const COLUMNS: [&str; 5] = ["raw", "raw again", "cudarc", "tuple", "builder"];

#[derive(KernelArgument)]
struct FourBuffers<'a> {
    y0: &'a mut CudaSlice<f32>,
    x0: &'a CudaSlice<f32>,
    y1: &'a mut CudaSlice<f32>,
    x1: &'a CudaSlice<f32>,
}

pub fn table(title: &str, set_up: &SetUp) {
    let stream = &*set_up.stream;
    let buffers = || std::array::from_fn(|_| set_up.stream.alloc_zeros(1).unwrap());
    let [mut y0, mut y1, mut y2, mut y3]: [CudaSlice<f32>; 4] = buffers();
    let [x0, x1, x2, x3] = &buffers();
    let (a, n) = (&1.0_f32, &1_u32);
    // The kernels are empty, so the same eight bytes will do for every parameter of a raw launch.
    let address = DevicePointer::new(x0);
    let mut raw = [(&raw const address).cast_mut().cast::<c_void>(); 16];

    let headings: String = COLUMNS[1..].iter().map(|column| format!(" {column:>15}")).collect();
    println!("\n{title}\n{:>9} {:>7}{headings} {:>15}", "arguments", COLUMNS[0], "both, of cudarc");
    macro_rules! row {
        ($count:literal: $($argument:expr),*) => {
            let kernel = set_up.module.kernel(concat!("takes_", $count)).unwrap();
            let times = interleaved(ROUNDS, |column| unsafe {
                match COLUMNS[column] {
                    "cudarc" => set_up.batch(|| {
                        stream.launch_builder(kernel.function())$(.arg($argument))*.launch(ONE).unwrap();
                    }),
                    "tuple" => set_up.batch(|| kernel.launch(stream, ONE, ($($argument,)*)).unwrap()),
                    "builder" => set_up.batch(|| {
                        kernel.builder(stream)$(.arg($argument))*.launch(ONE).unwrap();
                    }),
                    _ => raw_batch(set_up, &kernel, &mut raw),
                }
            });
            print_row(stringify!($count), times);
        };
    }
    row!(1: &mut y0);
    row!(4: &mut y0, x0, a, n);
    row!(8: &mut y0, x0, a, n, &mut y1, x1, a, n);
    row!(16: &mut y0, x0, a, n, &mut y1, x1, a, n, &mut y2, x2, a, n, &mut y3, x3, a, n);
    struct_row(set_up, FourBuffers { y0: &mut y0, x0, y1: &mut y1, x1 }, &mut raw);
}

/// Four buffers, which we pass as one struct, and cudarc and the raw call pass loose.
fn struct_row(set_up: &SetUp, mut buffers: FourBuffers, raw: &mut [*mut c_void]) {
    let stream = &*set_up.stream;
    let [loose, whole] =
        ["takes_4_buffers", "takes_struct"].map(|name| set_up.module.kernel(name).unwrap());
    let times = interleaved(ROUNDS, |column| unsafe {
        match COLUMNS[column] {
            "cudarc" => set_up.batch(|| {
                let FourBuffers { y0, x0, y1, x1 } = &mut buffers;
                let mut builder = stream.launch_builder(loose.function());
                builder.arg(&mut **y0).arg(*x0).arg(&mut **y1).arg(*x1).launch(ONE).unwrap();
            }),
            "tuple" => set_up.batch(|| whole.launch(stream, ONE, (&mut buffers,)).unwrap()),
            "builder" => set_up.batch(|| {
                whole.builder(stream).arg(&mut buffers).launch(ONE).unwrap();
            }),
            _ => raw_batch(set_up, &loose, raw),
        }
    });
    print_row("struct", times);
}

fn raw_batch(set_up: &SetUp, kernel: &Kernel, parameters: &mut [*mut c_void]) -> f64 {
    let (function, stream) = (kernel.function().cu_function(), set_up.stream.cu_stream());
    let one = (1, 1, 1);
    set_up.batch(|| {
        unsafe { result::launch_kernel(function, one, one, 0, stream, parameters) }.unwrap();
    })
}

fn print_row(name: &str, times: [f64; COLUMNS.len()]) {
    let cell = |time: &f64| format!(" {time:7.1} {:7.3}", time / times[0]);
    let cells: String = times[1..].iter().map(cell).collect();
    let [raw, _, cudarc, tuple, builder] = times;
    println!("{name:>9} {raw:7.1}{cells} {:7.3} {:7.3}", tuple / cudarc, builder / cudarc);
}
