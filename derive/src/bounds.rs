//! The `where` clause of a generic type's impls.
//!
//! A field is bounded as a whole, which asks nothing of a parameter that is only a marker. That
//! sends rustc in circles if the field leads back to the type, so a field that might do so has its
//! parameters bounded instead.

use std::collections::BTreeMap;

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::visit::{self, Visit};
use syn::{GenericArgument, PathArguments, Type, TypePath};

use crate::ast::Item;
use crate::attr::Opaque;

pub fn predicates(item: &Item) -> Vec<TokenStream> {
    let mut predicates = Vec::new();
    for field in item.fields() {
        let (ty, usage) = (field.ty, Usage::of(field.ty, item));
        match field.opaque {
            _ if !usage.generic => {}
            Some(Opaque::Promised) => {}
            Some(Opaque::Pod) => predicates.push(quote!(#ty: __device_repr::Pod)),
            None if usage.may_recur => {
                let bound = |ty| quote!(#ty: __device_repr::DeviceLayout);
                predicates.extend(usage.parameters.iter().map(bound));
            }
            None => predicates.push(quote!(#ty: __device_repr::DeviceLayout)),
        }
    }
    predicates
}

/// The `where` clause of a `KernelArgument`: each field that depends on a parameter is an argument.
///
/// rustc cannot choose between two bounds that differ only in lifetimes, as those of `&'a CudaSlice<T>`
/// and `&'b CudaSlice<T>` would. Such fields share one bound that holds for every lifetime.
pub fn argument_predicates(item: &Item) -> Vec<TokenStream> {
    let mut groups: BTreeMap<String, Vec<TokenStream>> = BTreeMap::new();
    for field in item.fields() {
        if Usage::of(field.ty, item).generic {
            let ty = field.ty.to_token_stream();
            groups.entry(with_any_lifetime(ty.clone()).to_string()).or_default().push(ty);
        }
    }
    let bound = |group: Vec<TokenStream>| {
        let first = &group[0];
        if group.iter().all(|ty| ty.to_string() == first.to_string()) {
            return quote!(#first: __device_repr::Argument);
        }
        let ty = with_any_lifetime(first.clone());
        quote!(for<'__any> #ty: __device_repr::Argument)
    };
    groups.into_values().map(bound).collect()
}

/// `tokens` with every lifetime replaced by `'__any`.
fn with_any_lifetime(tokens: TokenStream) -> TokenStream {
    let mut follows_apostrophe = false;
    let replace = |token: TokenTree| {
        let is_apostrophe = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        if std::mem::replace(&mut follows_apostrophe, is_apostrophe) {
            return format_ident!("__any").into();
        }
        match token {
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), with_any_lifetime(group.stream())).into()
            }
            other => other,
        }
    };
    tokens.into_iter().map(replace).collect()
}

/// How a field's type uses the item's type parameters.
struct Usage<'a> {
    item: &'a Item<'a>,
    generic: bool,
    may_recur: bool,
    /// Parameters, and projections from them, whose layout is needed.
    parameters: Vec<&'a TypePath>,
}

impl<'a> Usage<'a> {
    fn of(ty: &'a Type, item: &'a Item<'a>) -> Self {
        let mut usage = Self { item, generic: false, may_recur: false, parameters: Vec::new() };
        usage.visit_type(ty);
        usage
    }

    fn is_parameter(&self, ty: &'a TypePath) -> bool {
        let root = ty.path.segments.first().map(|segment| &segment.ident);
        match &ty.qself {
            Some(qself) => Self::of(&qself.ty, self.item).generic,
            None => (self.item.generics.type_params()).any(|param| Some(&param.ident) == root),
        }
    }

    /// Only a pointee that is some other generic type can hold the item in turn.
    fn note_pointee(&mut self, pointee: &'a Type) {
        let bare = matches!(pointee, Type::Path(path) if self.is_parameter(path));
        self.may_recur |= !bare;
    }
}

impl<'a> Visit<'a> for Usage<'a> {
    fn visit_type_ptr(&mut self, ty: &'a syn::TypePtr) {
        self.note_pointee(&ty.elem);
        visit::visit_type_ptr(self, ty);
    }

    fn visit_type_path(&mut self, ty: &'a TypePath) {
        let Some(last) = ty.path.segments.last() else {
            return;
        };
        if self.is_parameter(ty) {
            self.generic = true;
            return self.parameters.push(ty);
        }
        let is_item = ty.path.segments.len() == 1 && last.ident == *self.item.ident;
        if is_item || last.ident == "Self" {
            self.may_recur = true;
            return;
        }
        if last.ident == "DevicePointer"
            && let PathArguments::AngleBracketed(arguments) = &last.arguments
            && let Some(GenericArgument::Type(pointee)) = arguments.args.first()
        {
            self.note_pointee(pointee);
        }
        if last.ident != "PhantomData" {
            visit::visit_type_path(self, ty);
        }
    }
}
