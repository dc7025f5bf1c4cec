use device_repr::cudarc::driver::CudaSlice;
use device_repr::{AssumeConst, DryRun};

fn describe(launch: &mut DryRun, x: &CudaSlice<f32>) {
    launch.args((AssumeConst(x),));
}

fn main() {
    std::hint::black_box(describe as fn(_, _));
}
