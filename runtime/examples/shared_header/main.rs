//! Types that are written once, in Rust. `area.cu` includes `shapes.h`, which is generated from them.

use device_repr::cudarc::driver::{CudaSlice, LaunchConfig};
use device_repr::{Copier, DeviceOption, DeviceRepr, Float2, Module};

#[derive(Clone, Copy, DeviceRepr)]
#[repr(C, u8)]
enum Shape {
    Point,
    Circle { radius: f32 },
    Rect { size: Float2 },
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Batch {
    len: u32,
    limit: DeviceOption<f32>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _simulator = device_repr_simulator::start_if_no_gpu()?;
    let context = device_repr::context(0)?;
    let stream = context.default_stream();
    let area = Module::load(&context, include_str!("area.ptx"))?.safe_kernel("area")?;

    let rect = |x, y| Shape::Rect { size: Float2::new(x, y) };
    let shapes = [Shape::Point, Shape::Circle { radius: 1.0 }, rect(2.0, 3.0), rect(9.0, 9.0)];
    let shapes: CudaSlice<Shape> = Copier::new(&stream).upload(&shapes)?;
    let mut areas = stream.alloc_zeros::<f32>(shapes.len())?;
    let batch = Batch { len: 4, limit: Some(50.0).into() };
    area.launch(&stream, LaunchConfig::for_num_elems(4), (&mut areas, &shapes, batch))?;

    let areas = stream.clone_dtoh(&areas)?;
    assert_eq!(areas, [0.0, std::f32::consts::PI, 6.0, 50.0]);
    println!("areas: {areas:?}");
    Ok(())
}

#[test]
fn the_header_is_current() {
    let header = device_repr::Header::definitions().with::<Shape>().with::<Batch>();
    header.assert_current(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/shared_header/shapes.h"));
}
