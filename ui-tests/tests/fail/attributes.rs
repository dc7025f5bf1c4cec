use device_repr::DeviceRepr;

#[derive(DeviceRepr)]
#[device_repr(max_aling = 64)]
#[device_repr(max_align = 48)]
#[device_repr(opaque)]
#[device_repr(allow_bool = false)]
#[repr(C)]
struct Options {
    #[device_repr(max_align = 64)]
    misplaced: u32,
    #[device_repr(opaque, opaque)]
    repeated: u32,
    #[device_repr(unsafe(anything))]
    promised: u32,
    #[device_repr(like)]
    like_nothing: u32,
    #[device_repr(opaque, like = f32)]
    both: u32,
}

#[derive(DeviceRepr)]
#[repr(u8)]
enum OnVariant {
    #[device_repr(allow_bool)]
    One,
}

#[derive(DeviceRepr)]
#[device_repr(max_align = 16, max_align = 64)]
#[repr(C)]
struct TwoCaps(u8);

fn main() {}
