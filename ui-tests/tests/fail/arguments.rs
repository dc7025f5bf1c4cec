use device_repr::Kernel;

struct NotDerived(u32);

fn launch(kernel: &Kernel, stream: &device_repr::cudarc::driver::CudaStream) {
    let _ = kernel.signature().check::<(Vec<f32>,)>();
    let _ = kernel.signature().check::<f32>();
    kernel.builder(stream).arg(1.0_f32);
    kernel.builder(stream).arg(&NotDerived(1));
}

/// It would look like a write, and be ordered as a read.
fn mutable_reference_to_a_shared_one(kernel: &Kernel) {
    let _ = kernel.signature().check::<(&mut &device_repr::cudarc::driver::CudaSlice<f32>,)>();
}

fn main() {}
