//! `#[repr(...)]`, as far as it decides whether C++ can mirror a type.

use proc_macro2::TokenTree;
use syn::ext::IdentExt;
use syn::{Attribute, Ident, LitInt, parenthesized, token};

use crate::attr::is_called;

pub const INTEGERS: [&str; 12] =
    ["u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize"];

#[derive(Default)]
pub struct Repr {
    pub c: bool,
    pub transparent: bool,
    pub integer: Option<Ident>,
    pub packed: Option<Ident>,
    pub align: Vec<LitInt>,
}

impl Repr {
    pub fn parse(attrs: &[Attribute]) -> Self {
        let mut repr = Self::default();
        for attr in attrs.iter().filter(|attr| is_called(attr.path(), "repr")) {
            // rustc reports a malformed `repr` itself.
            let _ = attr.parse_nested_meta(|meta| {
                let name = meta.path.require_ident()?.unraw();
                repr.c |= name == "C";
                repr.transparent |= name == "transparent";
                if name == "packed" {
                    repr.packed = Some(name.clone());
                }
                if INTEGERS.iter().any(|integer| name == integer) {
                    repr.integer = Some(name);
                } else if name == "align" {
                    let content;
                    parenthesized!(content in meta.input);
                    repr.align.push(content.parse()?);
                } else if meta.input.peek(token::Paren) {
                    meta.input.parse::<TokenTree>()?;
                }
                Ok(())
            });
        }
        repr
    }
}
