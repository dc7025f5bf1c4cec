//! What can be refused without knowing any type.

use crate::ast::{Body, Item};
use crate::errors::Errors;

pub fn check(item: &Item, errors: &mut Errors) {
    check_repr(item, errors);
    check_literal_alignment(item, errors);
}

/// Without a `repr`, rustc may reorder fields and choose any width for a tag.
fn check_repr(item: &Item, errors: &mut Errors) {
    let (name, repr) = (item.ident, &item.repr);
    if matches!(&item.body, Body::Enum(variants) if variants.is_empty()) {
        errors.report(name, "an enum without variants has no value to pass; add a variant");
        return;
    }
    let has_defined_layout = match item.body {
        Body::Struct(_) => repr.c || repr.transparent,
        Body::Union(_) => repr.c,
        Body::Enum(_) => repr.c || repr.integer.is_some(),
    };
    if has_defined_layout {
        return;
    }
    let remedy = if !matches!(item.body, Body::Enum(_)) {
        "`#[repr(C)]`"
    } else if item.fields().is_empty() {
        "`#[repr(C)]`, or an integer such as `#[repr(u8)]`"
    } else {
        "`#[repr(C, u8)]`"
    };
    errors.report(name, format!("`{name}` has no layout that a kernel can rely on; add {remedy}"));
}

/// The descriptor checks the real alignment, but that of a generic type only once it is used.
pub fn check_literal_alignment(item: &Item, errors: &mut Errors) {
    let (name, cap) = (item.ident, item.max_align());
    for literal in &item.repr.align {
        if let Ok(align) = literal.base10_parse::<usize>()
            && align > cap
        {
            errors.report(
                literal,
                format!(
                    "`{name}` is aligned to {align}, above its cap of {cap}; some CUDA versions \
                     corrupt the argument after one aligned above 32, so lower the alignment or \
                     add `#[device_repr(max_align = {align})]`"
                ),
            );
        }
    }
}
