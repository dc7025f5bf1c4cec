#![no_implicit_prelude]
#![forbid(unsafe_code)]
#![deny(warnings, missing_docs)]
#![allow(dead_code, non_camel_case_types, non_upper_case_globals)]
//! No prelude, a renamed crate, raw identifiers, and names that shadow what the derive uses.

extern crate device_repr as renamed;

mod core {}
struct Layout;
struct Field;
struct Probe;
struct Option;
struct i128;
struct usize;
struct bool;
fn derived() {}

#[derive(renamed::DeviceRepr)]
#[device_repr(crate = "renamed")]
#[repr(C)]
struct r#struct<r#type> {
    r#fn: r#type,
    größe: [u8; if true { 2 } else { 3 }],
}

#[derive(renamed::DeviceRepr)]
#[device_repr(crate = "renamed")]
#[repr(u8)]
enum r#enum {
    r#match(r#struct<f32>) = 1 + 1,
    LAYOUT,
}

macro_rules! define {
    ($name:ident, $ty:ty) => {
        #[derive(renamed::DeviceRepr)]
        #[device_repr(crate = "renamed")]
        #[repr(transparent)]
        struct $name($ty);
    };
}

define!(FromMacro, r#enum);

fn main() {
    ::std::assert_eq!(<r#struct<u8> as renamed::DeviceLayout>::LAYOUT.name(), "struct<u8>");
}
