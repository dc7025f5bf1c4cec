#![deny(warnings)]
#![allow(dead_code)]

use std::ffi::c_void;
use std::marker::PhantomData;

use device_repr::{DeviceLayout, DeviceOption, DevicePointer, DeviceRepr};

struct Metres;

trait Backend {
    type Real;
}

impl Backend for Metres {
    type Real = f32;
}

#[derive(DeviceRepr)]
#[repr(transparent)]
struct Tagged<Unit: ?Sized>(f32, PhantomData<Unit>);

#[derive(DeviceRepr)]
#[repr(C)]
struct Uses<'a, B: Backend, const N: usize = 2>
where
    B: 'a,
{
    tagged: Tagged<B>,
    reals: [B::Real; N],
    more: DevicePointer<<B as Backend>::Real>,
    borrow: PhantomData<&'a B>,
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Slice<T>(*const T, usize);

#[derive(DeviceRepr)]
#[repr(C)]
struct Tree<T> {
    value: T,
    parent: DeviceOption<DevicePointer<Self>>,
    children: Slice<Tree<T>>,
    forest: *mut Forest<T>,
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Forest<T>(Tree<T>);

#[derive(DeviceRepr)]
#[repr(C)]
struct Borrowed<'a>(PhantomData<&'a str>, #[device_repr(allow_bool)] bool);

fn main() {
    assert_eq!(Uses::<Metres>::LAYOUT.size(), 24);
    assert_eq!(Forest::<u8>::LAYOUT.size(), 48);
    assert_eq!(Slice::<c_void>::LAYOUT.size(), 16);
}
