//! `#[derive(KernelArgument)]`: a struct whose fields are whatever a launch takes.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;

use crate::ast::{Body, Field, Item};
use crate::attr::Foreign;
use crate::errors::Errors;
use crate::expand::{ImplHead, forbid_drop, only_instance, scoped};
use crate::fields::{const_name, like};
use crate::{bounds, valid};

pub fn check(item: &Item, errors: &mut Errors) {
    let name = item.ident;
    if !matches!(item.body, Body::Struct(_)) {
        let message =
            "`KernelArgument` is for structs; use `#[derive(DeviceRepr)]` for an enum or a union";
        errors.report(name, message);
    }
    if let Some(packed) = &item.repr.packed {
        errors.report(
            packed,
            "`KernelArgument` cannot pack a struct's fields; remove `packed`, or derive \
             `DeviceRepr` and hold `DevicePointer`s in place of the buffers",
        );
    }
    if item.attrs.allow_bool || item.fields().iter().any(|field| field.allow_bool) {
        let message = "a `KernelArgument` takes `bool` as it is, since it never comes back from \
                       the device; remove `allow_bool`";
        errors.report(name, message);
    }
    for field in item.fields() {
        if field.foreign.is_some() && field.like.is_none() {
            let message = "`opaque` is for `#[derive(DeviceRepr)]`; put the field in a type that \
                           has that derive, or make it an `Opaque<'a, T>`";
            errors.report(field.ty, message);
        } else if field.foreign == Some(Foreign::Promised) {
            let message = "`unsafe(like)` is for `#[derive(DeviceRepr)]`; put the field in a type \
                           that has that derive";
            errors.report(field.ty, message);
        }
    }
    valid::check_literal_alignment(item, errors);
}

pub fn derive(item: &Item) -> TokenStream {
    let fields = item.fields();
    let head = ImplHead::new(item, bounds::argument_predicates(item));

    let members = head.inherent(fields.iter().map(|field| member_const(field)).collect());
    let unplaced =
        fields.iter().map(|field| const_name(field)).map(|ident| quote!(Self::#ident.field));
    let writes = fields.iter().enumerate().map(|(index, field)| {
        let (member, ident) = (&field.member, const_name(field));
        let value = if field.like.is_some() {
            quote!(__device_repr::PodBytes(self.#member))
        } else {
            quote!(self.#member)
        };
        quote!((Self::#ident.write)(&mut #value, __launch, __position + __fields[#index].offset());)
    });
    let (name, cap) = (item.ident.unraw().to_string(), item.max_align());
    let align = item.repr.align.iter().filter_map(|literal| literal.base10_parse::<usize>().ok());
    let align = align.max().unwrap_or(1);
    // The span sends the errors of const evaluation to the type's name.
    let struct_layout = Ident::new("struct_layout", item.ident.span());
    let placed = quote!(&__device_repr::place(0, [#(#unplaced),*]));
    let layout =
        quote_spanned!(item.ident.span()=> #struct_layout::<Self>(#name, #cap, #align, #placed));
    let body = quote! {
        let __fields = <Self as __device_repr::Pass<__device_repr::AsBorrows>>::SPEC.fields();
        // SAFETY: the caller keeps the struct's buffers borrowed for as long as the launch is used,
        // and those are the fields' buffers.
        unsafe { #(#writes)* }
    };
    let impls = impls(&head, &quote!({ use __device_repr::#struct_layout; &#layout }), &body);
    // A builder takes the buffers out of a struct that is passed by value, which is then dropped.
    let no_drop =
        forbid_drop(item, &Ident::new("KernelArgumentsMustNotImplementDrop", Span::call_site()));
    // Makes `cargo check` evaluate the descriptor, and with it the cap.
    let evaluation = only_instance(item)
        .map(|ty| quote!(const _: &__device_repr::Spec = <#ty as __device_repr::Argument>::SPEC;));
    scoped(item, quote!(#members #impls #no_drop #evaluation))
}

/// A const item that holds a field's descriptor and the function that writes it.
fn member_const(field: &Field) -> TokenStream {
    let (ident, name, ty) = (const_name(field), field.name(), field.ty);
    let Some(declared) = &field.like else {
        return quote!(const #ident: __device_repr::Member<#ty> = __device_repr::member::<#ty>(#name););
    };
    let real = quote!(__device_repr::pod::<#ty>());
    let layout = like(field, real, quote!(__device_repr::layout_of::<#declared>()));
    quote! {
        const #ident: __device_repr::Member<__device_repr::PodBytes<#ty>> = __device_repr::Member {
            field: __device_repr::unplaced(#name, #layout),
            ..__device_repr::member(#name)
        };
    }
}

/// Stands in for the real impls after an error, so that no use of the type adds another.
pub fn stub(item: &Item) -> TokenStream {
    let layout = quote!(__device_repr::opaque_layout::<()>());
    scoped(item, impls(&ImplHead::new(item, Vec::new()), &layout, &TokenStream::new()))
}

fn impls(head: &ImplHead, layout: &TokenStream, write: &TokenStream) -> TokenStream {
    let ImplHead { parameters, ty, predicates } = head;
    quote! {
        #[automatically_derived]
        impl #parameters __device_repr::Passed for #ty where #(#predicates,)* {
            type __As = __device_repr::AsBorrows;
        }

        #[automatically_derived]
        impl #parameters __device_repr::Composite for #ty where #(#predicates,)* {}

        // SAFETY: each field is written at the offset that the descriptor gives it.
        #[automatically_derived]
        unsafe impl #parameters __device_repr::Pass<__device_repr::AsBorrows> for #ty
        where #(#predicates,)*
        {
            const SPEC: &'static __device_repr::Spec = &__device_repr::Spec::new(#layout);

            #[inline]
            unsafe fn write(
                &mut self,
                __launch: &mut __device_repr::Prepared,
                __position: ::core::primitive::usize,
            ) {
                #write
            }
        }
    }
}
