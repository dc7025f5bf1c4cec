use device_repr::DeviceRepr;

#[derive(DeviceRepr)]
#[repr(C)]
struct Handle(u64);

impl Drop for Handle {
    fn drop(&mut self) {}
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Generic<T>(T);

impl<T> Drop for Generic<T> {
    fn drop(&mut self) {}
}

fn main() {}
