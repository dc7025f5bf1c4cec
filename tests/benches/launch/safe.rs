//! A safe launch against an `unsafe` one with the same arguments.

use cudarc::driver::CudaSlice;
use device_repr::Module;
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::ONE;
use device_repr_tests::timing::{interleaved, median, seconds};

use crate::{ROUNDS, SetUp};

const COLUMNS: [&str; 4] = ["unsafe", "safe tuple", "safe builder", "safe, other stream"];

/// `set_up` is new. Once a module has given out a function, its safe launches ask for two attributes,
/// which the last row shows.
pub fn table(title: &str, set_up: &SetUp) {
    let stream = &*set_up.stream;
    let buffers = || std::array::from_fn(|_| set_up.stream.alloc_zeros(1).unwrap());
    let [mut y0, mut y1, mut y2, mut y3]: [CudaSlice<f32>; 4] = buffers();
    let [x0, x1, x2, x3] = &buffers();
    let (a, n) = (&1.0_f32, &1_u32);
    // A second stream would turn tracking on, so without it that column repeats the tuple's.
    let context = stream.context();
    let other = if context.is_in_multi_stream_mode() {
        context.new_stream().unwrap()
    } else {
        context.default_stream()
    };

    let headings: String = COLUMNS[1..].iter().map(|column| format!(" {column:>19}")).collect();
    println!("\n{title}\n{:>14} {:>7}{headings}", "arguments", COLUMNS[0]);
    macro_rules! row {
        ($label:literal, $name:literal: $($argument:expr),*) => {
            let kernel = set_up.module.kernel($name).unwrap();
            let safe = set_up.module.safe_kernel($name).unwrap();
            let times: [f64; COLUMNS.len()] = interleaved(ROUNDS, |column| match column {
                0 => set_up.batch(|| unsafe { kernel.launch(stream, ONE, ($($argument,)*)) }.unwrap()),
                1 => set_up.batch(|| safe.launch(stream, ONE, ($($argument,)*)).unwrap()),
                2 => set_up.batch(|| _ = safe.builder(stream)$(.arg($argument))*.launch(ONE).unwrap()),
                _ => set_up.batch(|| safe.launch(&other, ONE, ($($argument,)*)).unwrap()),
            });
            let cell = |time: &f64| format!(" {time:11.1} {:7.3}", time / times[0]);
            println!("{:>14} {:7.1}{}", $label, times[0], String::from_iter(times[1..].iter().map(cell)));
        };
    }
    row!("1", "takes_1": &mut y0);
    row!("4", "takes_4": &mut y0, x0, a, n);
    row!("16", "takes_16": &mut y0, x0, a, n, &mut y1, x1, a, n, &mut y2, x2, a, n, &mut y3, x3, a, n);
    set_up.module.cuda_module();
    row!("4, attributes", "takes_4": &mut y0, x0, a, n);
}

/// From the lookup in a new module to the end of the call. The driver keeps what it has compiled, also
/// on disk unless `CUDA_CACHE_DISABLE` is 1, so only the earliest can include its compiler.
pub fn first_launch(set_up: &SetUp) {
    let stream = &set_up.stream;
    let [mut y, x] = [(); 2].map(|()| stream.alloc_zeros::<f32>(1).unwrap());
    println!("\nµs for the first launch of `add`");
    for is_safe in [false, true] {
        let once = |_| {
            let module = Module::load(stream.context(), DEVICE).unwrap();
            let arguments = (&mut y, &x, 1.0_f32, 1_u32);
            1e6 * seconds(|| {
                if is_safe {
                    module.safe_kernel("add").unwrap().launch(stream, ONE, arguments).unwrap();
                } else {
                    unsafe { module.kernel("add").unwrap().launch(stream, ONE, arguments) }
                        .unwrap();
                }
            })
        };
        let times = Vec::from_iter((0..10).map(once));
        let name = if is_safe { "safe" } else { "unsafe" };
        println!(
            "{name:>9}: {:9.0} the earliest, {:9.0} the median",
            times[0],
            median(times.clone())
        );
    }
}
