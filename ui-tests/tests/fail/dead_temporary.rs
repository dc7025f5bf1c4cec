use device_repr::Kernel;

fn outlive(kernel: &Kernel, stream: &device_repr::cudarc::driver::CudaStream) {
    let mut builder = kernel.builder(stream);
    builder.arg(&String::new().len());
    let _ = builder.check();
}

fn main() {}
