//! The derive macros of [`device-repr`](https://docs.rs/device-repr), which re-exports and
//! documents them.
//!
//! The macros check attributes only. They leave the fields' types to rustc, so that an alias or a
//! type parameter is taken or refused as the type that it stands for.

mod argument;
mod ast;
mod attr;
mod bounds;
mod errors;
mod expand;
mod fields;
mod repr;
mod valid;

use proc_macro::TokenStream;
use syn::{DeriveInput, Path, parse_macro_input, parse_quote};

#[proc_macro_derive(DeviceRepr, attributes(device_repr))]
pub fn derive_device_repr(input: TokenStream) -> TokenStream {
    device_repr(&parse_macro_input!(input as DeriveInput), parse_quote!(::device_repr))
}

/// The same derive, which `device-repr-core` re-exports as its `DeviceRepr`.
#[proc_macro_derive(CoreDeviceRepr, attributes(device_repr))]
pub fn derive_core_device_repr(input: TokenStream) -> TokenStream {
    device_repr(&parse_macro_input!(input as DeriveInput), parse_quote!(::device_repr_core))
}

#[proc_macro_derive(KernelArgument, attributes(device_repr))]
pub fn derive_kernel_argument(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let mut errors = errors::Errors::default();
    let item = ast::Item::parse(&input, parse_quote!(::device_repr), &mut errors);
    argument::check(&item, &mut errors);
    errors.expand(&item, argument::derive, argument::stub).into()
}

/// `krate` is the crate that the output names, unless an attribute gives another.
fn device_repr(input: &DeriveInput, krate: Path) -> TokenStream {
    let mut errors = errors::Errors::default();
    let item = ast::Item::parse(input, krate, &mut errors);
    valid::check(&item, &mut errors);
    errors.expand(&item, expand::derive, expand::stub).into()
}
