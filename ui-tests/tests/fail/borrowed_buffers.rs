use device_repr::cudarc::driver::{CudaSlice, CudaStream, LaunchConfig};
use device_repr::{Kernel, KernelArgument, Span, SpanMut};

#[derive(KernelArgument)]
struct Scene<'a> {
    x: &'a CudaSlice<f32>,
    y: &'a mut CudaSlice<f32>,
}

fn dangling(kernel: &Kernel, stream: &CudaStream, config: LaunchConfig, x: CudaSlice<f32>, mut y: CudaSlice<f32>) {
    let mut builder = kernel.builder(stream);
    builder.arg(Scene { x: &x, y: &mut y });
    drop(x);
    let _ = unsafe { builder.launch(config) };
}

fn dangling_span(kernel: &Kernel, stream: &CudaStream, config: LaunchConfig, x: CudaSlice<f32>) {
    let span = Span::new(&x);
    drop(x);
    let _ = unsafe { kernel.launch(stream, config, (span,)) };
}

fn mutable_twice(kernel: &Kernel, stream: &CudaStream, config: LaunchConfig, x: CudaSlice<f32>, mut y: CudaSlice<f32>) {
    let scene = Scene { x: &x, y: &mut y };
    let _ = unsafe { kernel.launch(stream, config, (scene, SpanMut::new(&mut y))) };
}

fn changed_while_a_builder_holds_it(kernel: &Kernel, stream: &CudaStream, config: LaunchConfig, mut scene: Scene) {
    let mut builder = kernel.builder(stream);
    builder.arg(&mut scene);
    *scene.y = scene.x.clone();
    let _ = unsafe { builder.launch(config) };
}

fn main() {}
