use device_repr::cudarc::driver::CudaSlice;
use device_repr::{DeviceRepr, Evidence, Signatures};

#[derive(DeviceRepr)]
#[repr(C)]
struct Extent {
    width: i32,
    height: i32,
}

fn main() -> device_repr::Result<()> {
    let signatures = Signatures::from_ptx(include_str!(concat!(env!("OUT_DIR"), "/blur.ptx")))?;
    let blur = signatures.kernel("blur")?;
    let report = blur.check::<(&mut CudaSlice<f32>, &CudaSlice<f32>, Extent)>();
    println!("{blur}\n\n{report}");
    assert!(report.evidence() == Evidence::Typed && report.findings().is_empty());
    Ok(())
}
