use device_repr::DeviceRepr;

type Flag = bool;
type Names = [String; 2];

#[derive(DeviceRepr)]
#[repr(C)]
struct Hidden(Flag, [[bool; 2]; 2], Names, [char; 4], Flag);

#[derive(DeviceRepr)]
#[repr(C, u8)]
enum Generic<T> {
    List(Vec<T>),
    Maybe { value: Option<T> },
}

fn main() {}
