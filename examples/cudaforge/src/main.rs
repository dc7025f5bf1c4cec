use device_repr::{DevicePointer, DeviceRepr, Evidence, Signatures};

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/scale.ptx"));

#[derive(DeviceRepr)]
#[repr(C)]
struct Scaling {
    gain: f32,
    n: u32,
}

fn main() -> device_repr::Result<()> {
    let report =
        Signatures::from_ptx(PTX)?.kernel("scale")?.check::<(DevicePointer<f32>, Scaling)>();
    println!("{report}");
    assert!(report.evidence() == Evidence::Typed && report.findings().is_empty());
    Ok(())
}
