use device_repr::Checker;
use device_repr::cudarc::driver::CudaSlice;

fn launch(checker: &Checker, x: &CudaSlice<f32>) {
    let _ = checker.with_parameters((x,), |_| ());
}

fn main() {
    std::hint::black_box(launch as fn(_, _));
}
