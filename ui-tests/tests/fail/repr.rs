use device_repr::DeviceRepr;

#[derive(DeviceRepr)]
struct Reordered(u8, u32);

#[derive(DeviceRepr)]
#[repr(packed)]
struct OnlyPacked(u8, u32);

#[derive(DeviceRepr)]
union Overlaid {
    bits: u32,
}

#[derive(DeviceRepr)]
enum Plain {
    One,
}

#[derive(DeviceRepr)]
enum WithData {
    One(u32),
}

#[derive(DeviceRepr)]
enum Never {}

// No further error follows from those above.
#[derive(DeviceRepr)]
#[repr(C)]
struct User(Reordered, Plain);

fn main() {}
