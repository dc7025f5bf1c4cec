//! The time of a full dry run, and of reading a kernel for the first. It needs no GPU.
//!
//!     cargo bench --bench dry_run [--profile dev]

use device_repr::DryRun;
use device_repr_tests::fixtures::DRY_RUN;
use device_repr_tests::timing::{interleaved, seconds};

/// A launch of a kernel that takes two buffers, and then the 32-bit `values`.
fn launch(kernel: &str, grid: [u32; 3], block: [u32; 3], values: &[u32]) -> DryRun {
    let mut launch = DryRun::new(DRY_RUN, kernel).unwrap();
    let (out, input) = (launch.buffer_mut::<u32>(1 << 32), launch.buffer::<u32>(1 << 32));
    launch.grid(grid).block(block).arg(&out).arg(&input);
    for value in values {
        launch.arg(value);
    }
    launch
}

fn main() {
    let launches = [
        ("scale", [3907, 1, 1], [256, 1, 1], [0, 1_000_003]),
        ("transpose", [63, 47, 1], [16, 16, 1], [1000, 750]),
        ("row_sums", [4, 1, 1], [256, 1, 1], [1000, 1_000_003]),
    ];
    println!("kernel,read_file_and_body_us,run_us");
    for (kernel, grid, block, values) in launches {
        let ready = launch(kernel, grid, block, &values);
        let [read] = interleaved(21, |_| seconds(|| launch(kernel, grid, block, &values)));
        let [run] = interleaved(501, |_| seconds(|| ready.run().unwrap()));
        println!("{kernel},{:.0},{:.1}", read * 1e6, run * 1e6);
    }
}
