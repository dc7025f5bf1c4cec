// Generated bindings call `zeroed`, which is safe and which any code can name.

use device_repr::DeviceRepr;
use device_repr::bindings::{Unaligned, zeroed};

#[derive(Clone, Copy, DeviceRepr)]
#[repr(u8)]
enum NoZero {
    One = 1,
}

fn main() {
    let _: Unaligned<NoZero> = zeroed();
}
