//! glam's and nalgebra's types as opaque fields, through their `bytemuck` features.

use device_repr::{DeviceLayout, DeviceRepr};

#[derive(Clone, Copy, DeviceRepr)]
#[repr(C)]
struct Camera {
    #[device_repr(opaque)]
    view: glam::Mat4,
    #[device_repr(opaque)]
    eye: nalgebra::Vector3<f32>,
    exposure: f32,
}

fn main() {
    println!("{}", Camera::LAYOUT);
}

#[test]
fn opaque_fields_keep_their_size_alignment_and_zero() {
    fn zeroable<T: device_repr::cudarc::driver::ValidAsZeroBits>() {}
    zeroable::<Camera>();
    let fields = Camera::LAYOUT.fields().iter();
    let fields: Vec<_> =
        fields.map(|f| (f.offset(), f.layout().size(), f.layout().align())).collect();
    assert_eq!(fields, [(0, 64, align_of::<glam::Mat4>()), (64, 12, 4), (76, 4, 4)]);
}
