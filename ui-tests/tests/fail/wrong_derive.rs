use device_repr::cudarc::driver::CudaSlice;
use device_repr::{DeviceRepr, KernelArgument, Module};

#[derive(DeviceRepr)]
#[repr(C)]
struct Stored<'a> {
    x: &'a CudaSlice<f32>,
    mask: Option<&'a CudaSlice<u8>>,
}

#[derive(Clone, KernelArgument)]
struct Scene<'a> {
    x: &'a CudaSlice<f32>,
}

fn forge(module: &Module) {
    let _ = module.symbol::<Scene>("scene");
}

fn upload(copier: &device_repr::Copier, scene: Scene<'static>, mut target: CudaSlice<Scene<'static>>) {
    let _ = copier.upload_into(&[scene], &mut target);
}

fn download(copier: &device_repr::Copier, source: CudaSlice<Scene<'static>>) {
    let _ = copier.download::<Scene, _>(&source);
}

fn main() {}
