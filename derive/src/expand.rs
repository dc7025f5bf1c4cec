//! Writes the impls. What they call lives in `device_repr::__private`.

use std::collections::HashSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Type;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use crate::ast::{Body, Field, Item, Variant};
use crate::attr::Opaque;
use crate::bounds;
use crate::repr::INTEGERS;

pub fn derive(item: &Item) -> TokenStream {
    let header = Header::new(item, bounds::predicates(item));
    let Header { parameters, ty, predicates } = &header;
    let fields =
        item.fields().into_iter().filter(|f| !is_numeric(f.ty)).map(|f| field_const(item, f));
    let (name, cap, kind) = (item.ident.unraw().to_string(), item.max_align(), kind(item));
    // The span sends the errors of const evaluation to the type's name.
    let derived = Ident::new("derived", item.ident.span());
    let layout = quote_spanned!(item.ident.span()=> #derived::<Self>(#name, #cap, #kind));
    let impls =
        header.impls(quote!({ use __device_repr::#derived; &#layout }), &zero_predicates(item));
    let (reader, evaluation) = (reader(item), evaluation(item));
    scoped(
        item,
        quote! {
            use __device_repr::Fallback as _;
            impl #parameters #ty where #(#predicates,)* { #(#fields)* #reader }
            #impls
            #evaluation
        },
    )
}

/// Stands in for the real impls after an error, so that no use of the type adds another.
pub fn stub(item: &Item) -> TokenStream {
    let layout = quote!(__device_repr::promised::<Self>());
    scoped(item, Header::new(item, Vec::new()).impls(layout, &[]))
}

pub fn scoped(item: &Item, items: TokenStream) -> TokenStream {
    let krate = &item.krate;
    quote! {
        #[doc(hidden)]
        #[allow(deprecated)]
        const _: () = {
            use #krate::__private as __device_repr;
            #items
        };
    }
}

/// What all of a type's impls begin with.
pub struct Header {
    pub parameters: TokenStream,
    pub ty: TokenStream,
    pub predicates: Vec<TokenStream>,
}

impl Header {
    pub fn new(item: &Item, mut predicates: Vec<TokenStream>) -> Self {
        let (parameters, arguments, clause) = item.generics.split_for_impl();
        let declared = clause.iter().flat_map(|clause| &clause.predicates);
        predicates.extend(declared.map(|predicate| quote!(#predicate)));
        let ident = item.ident;
        Self { parameters: quote!(#parameters), ty: quote!(#ident #arguments), predicates }
    }

    fn impls(&self, layout: TokenStream, zero: &[TokenStream]) -> TokenStream {
        let Self { parameters, ty, predicates } = self;
        quote! {
            __device_repr::implement! {
                [#parameters] #ty, [#(#predicates,)*], zero [#(#zero,)*], #layout
            }
        }
    }
}

/// Whether `ty` is spelled as a number or an array of them. Such a field all but never has an error
/// to show, so it skips the hints, which take most of the time to compile. rustc still judges it.
fn is_numeric(ty: &Type) -> bool {
    match ty {
        Type::Array(array) => is_numeric(&array.elem),
        Type::Path(path) => {
            INTEGERS.iter().chain(&["f32", "f64"]).any(|name| path.path.is_ident(name))
        }
        _ => false,
    }
}

/// A const item for one field, since rustc merges the errors within one body.
fn field_const(item: &Item, field: &Field) -> TokenStream {
    let (ident, value) = (const_name(field), field_value(item, field));
    quote!(const #ident: __device_repr::Field = #value;)
}

fn field_value(item: &Item, field: &Field) -> TokenStream {
    let Field { member, ty, allow_bool, .. } = field;
    let offset = match item.body {
        // `offset_of!` cannot see into a variant, so `place` works these out.
        Body::Enum(_) => quote!(0),
        _ => quote!(__device_repr::offset_of!(Self, #member)),
    };
    let name = field.name();
    let layout = match field.opaque {
        None if is_numeric(ty) => return quote!(__device_repr::number::<#ty>(#name, #offset)),

        None => quote!(__device_repr::Probe::<#ty, #allow_bool>::JUDGE.layout::<#ty>()),
        Some(Opaque::Pod) => quote!(__device_repr::pod::<#ty>()),
        Some(Opaque::Promised) => quote!(__device_repr::promised::<#ty>()),
    };
    let located = Span::call_site().located_at(ty.span());
    quote_spanned!(located=> __device_repr::field(#name, #offset, #layout, #allow_bool))
}

pub fn const_name(field: &Field) -> Ident {
    format_ident!("__DEVICE_REPR_{}", field.number)
}

fn field_list<'a>(item: &Item, fields: impl IntoIterator<Item = &'a Field<'a>>) -> TokenStream {
    let values = fields.into_iter().map(|field| match (is_numeric(field.ty), const_name(field)) {
        (true, _) => field_value(item, field),
        (false, name) => quote!(Self::#name),
    });
    quote!([#(#values),*])
}

fn kind(item: &Item) -> TokenStream {
    let fields = field_list(item, item.fields());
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
        let fields = field_list(item, &variant.fields);
        match variant.fields.is_empty() {
            true => quote!(__device_repr::variant(#name, #value, &[])),
            false => quote!(__device_repr::variant(#name, #value, &__device_repr::place(#start, #fields))),
        }
    });
    quote!(__device_repr::Kind::Enum { tag: #tag, variants: &[#(#variants),*] })
}

/// A variant's value as an `i128`. A cast would not do for variants with fields.
fn discriminant(item: &Item, variant: &Variant) -> TokenStream {
    let (explicit, since) = variant.discriminant;
    let since = since as i128;
    let Some(explicit) = explicit else {
        return quote!(#since);
    };
    let integer = item.repr.integer.clone();
    let integer = integer.unwrap_or_else(|| format_ident!("isize"));
    quote! {
        (::core::convert::identity::<::core::primitive::#integer>(#explicit) as ::core::primitive::i128)
            .wrapping_add(#since)
    }
}

/// What must hold for zero bytes to be a valid value. `for<'_>` keeps a false one from being an error.
fn zero_predicates(item: &Item) -> Vec<TokenStream> {
    let ty = |field: &Field| match (field.opaque, field.ty) {
        (None, ty) => quote!(#ty),
        (Some(_), ty) => quote!(__device_repr::Foreign<#ty>),
    };
    let valid = |ty: TokenStream| quote!(for<'__zero> #ty: __device_repr::ZeroValid);
    let when = |selected: &TokenStream, ty: TokenStream| {
        valid(quote!(__device_repr::When<{ #selected }, #ty>))
    };
    match &item.body {
        Body::Struct(fields) => {
            let mut seen = HashSet::new();
            fields.iter().map(ty).filter(|ty| seen.insert(ty.to_string())).map(valid).collect()
        }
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

/// Tells the dead-code lint that a variant's fields are read, as they are by a kernel. For other
/// types `offset_of!` does that.
fn reader(item: &Item) -> Option<TokenStream> {
    let Body::Enum(variants) = &item.body else { return None };
    let reads = variants.iter().flat_map(|Variant { ident, fields, .. }| {
        fields.iter().map(move |Field { member, .. }| quote!(Self::#ident { #member: __field, .. }))
    });
    (!item.fields().is_empty()).then(|| {
        quote! {
            #[allow(dead_code, irrefutable_let_patterns)]
            fn __device_repr_read(&self) { #(if let #reads = self {})* }
        }
    })
}

/// Makes `cargo check` evaluate the descriptor, and with it the cap and the rule on drop glue, where
/// one type is meant. A generic type's may never be evaluated, so there `Drop` is made to conflict.
fn evaluation(item: &Item) -> TokenStream {
    match only_instance(item) {
        Some(ty) => {
            quote!(const _: &__device_repr::Layout = <#ty as __device_repr::DeviceLayout>::LAYOUT;)
        }
        None => forbid_drop(item, &format_ident!("DeviceTypesMustNotImplementDrop")),
    }
}

/// The type, if it has no parameters other than lifetimes.
pub fn only_instance(item: &Item) -> Option<TokenStream> {
    let (ident, generics) = (item.ident, item.generics);
    let lifetimes: Vec<_> = generics.lifetimes().map(|_| quote!('static)).collect();
    (lifetimes.len() == generics.params.len()).then(|| quote!(#ident<#(#lifetimes),*>))
}

/// Makes an `impl Drop` for the type conflict with an impl of a trait called `message`.
pub fn forbid_drop(item: &Item, message: &Ident) -> TokenStream {
    let (ident, (parameters, arguments, clause)) = (item.ident, item.generics.split_for_impl());
    quote! {
        #[allow(dead_code)]
        trait #message {}
        #[allow(drop_bounds)]
        impl<T: ::core::ops::Drop> #message for T {}
        impl #parameters #message for #ident #arguments #clause {}
    }
}
