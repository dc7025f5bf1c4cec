//! Writes the descriptor of each field.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Type;
use syn::spanned::Spanned;

use crate::ast::{Body, Field, Item};
use crate::attr::Foreign;
use crate::bounds::{is_generic, needs_proof};
use crate::repr::INTEGERS;

/// A const item for each field that may have an error, since rustc merges the errors within one body.
pub fn consts(item: &Item) -> TokenStream {
    let mut consts = TokenStream::new();
    for field in item.fields().into_iter().filter(|field| !is_numeric(item, field)) {
        let (ident, value) = (const_name(field), descriptor(item, field));
        // Of a generic field the descriptor needs only `Described`. That it has a `DeviceLayout`
        // too is a bound of that trait's impl, or else one of the proofs below.
        let has_parameters = |ty| is_generic(item, ty) || needs_proof(item, ty);
        let fallback = if field.described_type().is_some_and(has_parameters) {
            quote!(GenericFallback)
        } else {
            quote!(Fallback)
        };
        consts.extend(quote! {
            const #ident: __device_repr::Field = { use __device_repr::#fallback as _; #value };
        });
    }
    consts
}

/// Const items that compile only if the generic fields have layouts, for those fields of which the
/// `where` clause does not say so.
pub fn proofs(item: &Item) -> TokenStream {
    let mut proofs = TokenStream::new();
    for field in item.fields() {
        if field.foreign.is_none() && needs_proof(item, field.ty) {
            let ident = format_ident!("__DEVICE_REPR_PROOF_{}", field.number);
            let layout = layout_or_hint(field.ty, field.allow_bool);
            proofs.extend(quote! {
                const #ident: &'static __device_repr::Layout =
                    { use __device_repr::Fallback as _; #layout };
            });
        }
    }
    proofs
}

/// An array of the descriptors of `fields`.
pub fn list<'a>(item: &Item, fields: impl IntoIterator<Item = &'a Field<'a>>) -> TokenStream {
    let values = fields.into_iter().map(|field| {
        let (ty, name, offset) = (field.ty, field.name(), offset(item, field));
        if is_numeric(item, field) {
            return quote!(__device_repr::number::<#ty>(#name, #offset));
        }
        let ident = const_name(field);
        quote!(Self::#ident)
    });
    quote!([#(#values),*])
}

pub fn const_name(field: &Field) -> Ident {
    format_ident!("__DEVICE_REPR_{}", field.number)
}

/// The layout of a field that is like another type, from the layouts of both.
pub fn like(field: &Field, real: TokenStream, declared: TokenStream) -> TokenStream {
    let name = field.name();
    quote_spanned!(at_type(field)=> __device_repr::like(#name, #real, #declared))
}

fn descriptor(item: &Item, field: &Field) -> TokenStream {
    let Field { ty, allow_bool, .. } = field;
    // That a generic field is `Pod` is a bound of the `DeviceLayout` impl.
    let mut layout = if field.foreign.is_none() {
        layout_or_hint(ty, *allow_bool)
    } else if field.foreign == Some(Foreign::Pod) && !is_generic(item, ty) {
        quote!(__device_repr::pod::<#ty>())
    } else {
        quote!(__device_repr::opaque_layout::<#ty>())
    };
    if let Some(declared) = &field.like {
        layout = like(field, layout, layout_or_hint(declared, *allow_bool));
    }
    let (name, offset) = (field.name(), offset(item, field));
    quote_spanned!(at_type(field)=> __device_repr::field(#name, #offset, #layout, #allow_bool))
}

/// The layout of `ty`, or an error with help that fits it.
fn layout_or_hint(ty: &Type, allow_bool: bool) -> TokenStream {
    quote!(__device_repr::Probe::<#ty, #allow_bool>::HINT.layout::<#ty>())
}

fn offset(item: &Item, field: &Field) -> TokenStream {
    let member = &field.member;
    match item.body {
        // `offset_of!` cannot see into a variant, so `place` works these out.
        Body::Enum(_) => quote!(0),
        _ => quote!(__device_repr::offset_of!(Self, #member)),
    }
}

/// The span that sends the errors of const evaluation to the field's type.
fn at_type(field: &Field) -> Span {
    Span::call_site().located_at(field.ty.span())
}

/// Whether the field is spelled as a number or an array of them. Such a field all but never has an
/// error to show, so it skips the hints, which take most of the time to compile. rustc still checks it.
fn is_numeric(item: &Item, field: &Field) -> bool {
    let mut element = field.ty;
    while let Type::Array(array) = element {
        element = &array.elem;
    }
    let Type::Path(path) = element else { return false };
    field.foreign.is_none()
        && !is_generic(item, element)
        && INTEGERS.iter().chain(&["f32", "f64"]).any(|name| path.path.is_ident(name))
}
