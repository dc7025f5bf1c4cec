#[derive(device_repr::DeviceRepr)]
#[repr(C)]
struct ByValue(u64);

impl device_repr::BuilderArgument for ByValue {}

fn main() {}
