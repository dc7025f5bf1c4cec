//! The `where` clause of a generic type's impls.
//!
//! A field is bounded as a whole, which asks nothing of a parameter that is only a marker. That
//! sends rustc in circles if the field leads back to the type, so a field that might do so has its
//! parameters bounded instead.

use proc_macro2::TokenStream;
use quote::quote;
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

/// Whether `ty` depends on one of the item's type parameters.
pub fn is_generic<'a>(ty: &'a Type, item: &'a Item<'a>) -> bool {
    Usage::of(ty, item).generic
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
