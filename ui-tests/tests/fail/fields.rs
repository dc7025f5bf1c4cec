use device_repr::DeviceRepr;

struct NotDerived(u32);

#[derive(DeviceRepr)]
#[repr(C)]
struct Fields<'a> {
    flag: bool,
    letter: char,
    borrowed: &'a [f32],
    name: String,
    list: Vec<f32>,
    boxed: Box<f32>,
    maybe: Option<f32>,
    pair: (f32, u8),
    callback: fn(f32) -> f32,
    other: NotDerived,
    pointer: *const NotDerived,
    fine: f32,
}

fn main() {}
