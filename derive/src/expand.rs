//! Writes the impls. What they call lives in `device_repr::__private`.

use std::collections::HashSet;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;

use crate::ast::{Body, Field, Item, Variant};
use crate::{bounds, fields};

pub fn derive(item: &Item) -> TokenStream {
    let head = ImplHead::new(item, bounds::layout_predicates(item));
    let described = ImplHead::new(item, bounds::described_predicates(item));
    let fields = described.inherent(fields::consts(item));
    let proofs = head.inherent(fields::proofs(item));
    let (name, cap, kind) = (item.ident.unraw().to_string(), item.max_align(), kind(item));
    // The span sends the errors of const evaluation to the type's name.
    let derived = Ident::new("derived", item.ident.span());
    let layout = quote_spanned!(item.ident.span()=> #derived::<Self>(#name, #cap, #kind));
    let reader = reader(item);
    let layout = quote!({ use __device_repr::#derived; #reader &#layout });
    let impls = head.impls(&described, layout, &zero_predicates(item), &any_bytes(item));
    let evaluation = evaluation(item);
    scoped(item, quote!(#fields #proofs #impls #evaluation))
}

/// Stands in for the real impls after an error, so that no use of the type adds another.
pub fn stub(item: &Item) -> TokenStream {
    let head = ImplHead::new(item, Vec::new());
    let layout = quote!(__device_repr::opaque_layout::<Self>());
    scoped(item, head.impls(&head, layout, &[], &quote!([])))
}

pub fn scoped(item: &Item, items: TokenStream) -> TokenStream {
    let krate = &item.krate;
    // An `allow` is an error under a `forbid`, so the output has none that it can do without.
    let allow = if item.allows_deprecated { quote!(#[allow(deprecated)]) } else { quote!() };
    quote! {
        #[doc(hidden)]
        #allow
        const _: () = {
            use #krate::__private as __device_repr;
            #items
        };
    }
}

/// What all of a type's impls begin with.
pub struct ImplHead {
    pub parameters: TokenStream,
    pub ty: TokenStream,
    pub predicates: Vec<TokenStream>,
}

impl ImplHead {
    pub fn new(item: &Item, mut predicates: Vec<TokenStream>) -> Self {
        let (parameters, arguments, clause) = item.generics.split_for_impl();
        let declared = clause.iter().flat_map(|clause| &clause.predicates);
        predicates.extend(declared.map(|predicate| quote!(#predicate)));
        let ident = item.ident;
        Self { parameters: quote!(#parameters), ty: quote!(#ident #arguments), predicates }
    }

    /// An inherent impl of `items`, if there are any.
    pub fn inherent(&self, items: TokenStream) -> TokenStream {
        let Self { parameters, ty, predicates } = self;
        if items.is_empty() {
            return items;
        }
        quote!(impl #parameters #ty where #(#predicates,)* { #items })
    }

    fn impls(
        &self,
        described: &Self,
        layout: TokenStream,
        zero: &[TokenStream],
        any: &TokenStream,
    ) -> TokenStream {
        let Self { parameters, ty, predicates } = self;
        let described = &described.predicates;
        quote! {
            __device_repr::implement! {
                [#parameters] #ty, [#(#predicates,)*], described [#(#described,)*],
                zero [#(#zero,)*], any #any, #layout
            }
        }
    }
}

fn kind(item: &Item) -> TokenStream {
    let fields = fields::list(item, item.fields());
    let variants = match &item.body {
        Body::Struct(_) => return quote!(__device_repr::Kind::Struct(&#fields)),
        Body::Union(_) => return quote!(__device_repr::Kind::Union(&#fields)),
        Body::Enum(variants) => variants,
    };
    let values: Vec<_> = variants.iter().map(|v| discriminant(item, v)).collect();
    let tag = match &item.repr.integer {
        Some(integer) => quote!(__device_repr::layout_of::<::core::primitive::#integer>()),
        None => quote!(__device_repr::c_tag(&[#(#values),*])),
    };
    // Under `repr(C)` all variants start after the tag together, as a union's members. Under an
    // integer alone, each is a struct that begins with the tag.
    let shared = if item.repr.c { fields } else { quote!([]) };
    let start = quote!(__device_repr::payload_start(#tag, &#shared));
    let variants = variants.iter().zip(&values).map(|(variant, value)| {
        let name = variant.ident.unraw().to_string();
        let fields = fields::list(item, &variant.fields);
        if variant.fields.is_empty() {
            return quote!(__device_repr::variant(#name, #value, &[]));
        }
        quote!(__device_repr::variant(#name, #value, &__device_repr::place(#start, #fields)))
    });
    quote!(__device_repr::Kind::Enum { tag: #tag, variants: &[#(#variants),*] })
}

/// A variant's value as an `i128`. A cast would not do for variants with fields.
fn discriminant(item: &Item, variant: &Variant) -> TokenStream {
    let (explicit, variants_since) = variant.discriminant;
    let variants_since = variants_since as i128;
    let Some(explicit) = explicit else {
        return quote!(#variants_since);
    };
    let integer = item.repr.integer.clone();
    let integer = integer.unwrap_or_else(|| format_ident!("isize"));
    quote! {
        (::core::convert::identity::<::core::primitive::#integer>(#explicit) as ::core::primitive::i128)
            .wrapping_add(#variants_since)
    }
}

/// What must hold for zero bytes to be a valid value. `for<'_>` keeps a false one from being an error.
fn zero_predicates(item: &Item) -> Vec<TokenStream> {
    let ty = |field: &Field| {
        let own = field.ty;
        match field.described_type() {
            Some(described) => quote!(#described),
            None => quote!(__device_repr::OpaqueField<#own>),
        }
    };
    let valid = |ty: TokenStream| quote!(for<'__zero> #ty: __device_repr::ZeroValid);
    let when = |selected: &TokenStream, ty: TokenStream| {
        valid(quote!(__device_repr::When<{ #selected }, #ty>))
    };
    match &item.body {
        Body::Struct(fields) => distinct(fields.iter().map(ty)).map(valid).collect(),
        Body::Union(_) => Vec::new(),
        Body::Enum(variants) => {
            let values: Vec<_> = variants.iter().map(|v| discriminant(item, v)).collect();
            let lacks_zero = quote!(__device_repr::lacks_zero(&[#(#values),*]));
            let mut predicates = vec![when(&lacks_zero, quote!(__device_repr::NoVariant))];
            for (variant, value) in variants.iter().zip(&values) {
                let selected = quote!(#value == 0);
                predicates.extend(variant.fields.iter().map(|field| when(&selected, ty(field))));
            }
            predicates
        }
    }
}

/// What must hold for any bytes to be a valid value, in brackets, or else `never`.
fn any_bytes(item: &Item) -> TokenStream {
    match &item.body {
        Body::Struct(fields) => {
            let described = fields.iter().filter_map(Field::described_type);
            let types = distinct(described.map(|ty| quote!(#ty)));
            quote!([#(for<'__any> #types: __device_repr::AnyBytes,)*])
        }
        Body::Union(_) => quote!([]),
        Body::Enum(_) => quote!(never),
    }
}

/// Each of `types` once. One spelling is one type, except that the `$crate`s of two crates' macros
/// look alike.
fn distinct(types: impl Iterator<Item = TokenStream>) -> impl Iterator<Item = TokenStream> {
    let mut seen = HashSet::new();
    types.filter(move |ty| {
        let text = ty.to_string();
        text.contains("$crate") || seen.insert(text)
    })
}

/// Tells the dead-code lint that a variant's fields are read, as they are by a kernel. For other
/// types `offset_of!` does that.
fn reader(item: &Item) -> Option<TokenStream> {
    let Body::Enum(variants) = &item.body else { return None };
    if item.fields().is_empty() {
        return None;
    }
    let reads = variants.iter().flat_map(|Variant { ident, fields, .. }| {
        fields.iter().map(move |Field { member, .. }| quote!(Self::#ident { #member: __field, .. }))
    });
    Some(quote!(let _ = |__value: &Self| { #(if let #reads = __value {})* };))
}

/// Makes `cargo check` evaluate the descriptor, which checks the cap on alignment and refuses `Drop`.
/// A generic type's descriptor may never be evaluated, so there an `impl Drop` is made to conflict.
fn evaluation(item: &Item) -> TokenStream {
    match only_instance(item) {
        Some(ty) => {
            quote!(const _: &__device_repr::Layout = <#ty as __device_repr::Described>::__LAYOUT;)
        }
        None => forbid_drop(item, &format_ident!("DeviceTypesMustNotImplementDrop")),
    }
}

/// The type, if it has no parameters other than lifetimes.
pub fn only_instance(item: &Item) -> Option<TokenStream> {
    let (ident, generics) = (item.ident, item.generics);
    let lifetimes: Vec<_> = generics.lifetimes().map(|_| quote!('static)).collect();
    if lifetimes.len() < generics.params.len() {
        return None;
    }
    Some(quote!(#ident<#(#lifetimes),*>))
}

/// Makes an `impl Drop` for the type conflict with an impl of a trait called `message`.
pub fn forbid_drop(item: &Item, message: &Ident) -> TokenStream {
    let (ident, (parameters, arguments, clause)) = (item.ident, item.generics.split_for_impl());
    quote! {
        trait #message {}
        impl<T: ::core::ops::Drop> #message for T {}
        impl #parameters #message for #ident #arguments #clause {}
    }
}
