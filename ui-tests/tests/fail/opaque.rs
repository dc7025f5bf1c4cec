use device_repr::DeviceRepr;

#[derive(DeviceRepr)]
#[repr(C)]
struct NotPod {
    #[device_repr(opaque)]
    count: std::num::NonZeroU32,
}

fn main() {}
