//! The `where` clauses of a generic type's impls.
//!
//! A field is bounded as a whole, which asks nothing of a parameter that is only a marker. But rustc
//! refuses a bound whose proof leads back to itself, as that of a pointer to the type would. Two
//! rules prevent that:
//!
//! - A field in which such a pointer is written out has its parameters bounded instead.
//! - An alias or a wrapper can hide the pointer. So a pointer asks only that its pointee be
//!   `Described`, and that impl has no bound on a field whose parameters the type holds anyway.

use std::collections::BTreeMap;

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::visit::{self, Visit};
use syn::{GenericArgument, Generics, Ident, PathArguments, TraitBound, Type, TypePath};

use crate::ast::{Field, Item};
use crate::attr::Foreign;

/// The `where` clause of `DeviceLayout`, and of the impls that go with it.
pub fn layout_predicates(item: &Item) -> Vec<TokenStream> {
    let mut predicates = Vec::new();
    for field in item.fields() {
        predicates.extend(pod_predicate(item, field));
        if let Some(ty) = field.described_type() {
            let bounded = Usage::of(ty, item).bounded(ty);
            predicates.extend(bounded.iter().map(|ty| quote!(#ty: __device_repr::DeviceLayout)));
        }
    }
    if item.generics.type_params().next().is_some() {
        predicates.push(quote!(Self: __device_repr::Described));
    }
    predicates
}

/// The `where` clause of `Described`.
pub fn described_predicates(item: &Item) -> Vec<TokenStream> {
    let types: Vec<_> = item.fields().into_iter().filter_map(Field::described_type).collect();
    let held: Vec<_> = types.iter().filter_map(|ty| held_parameter(item, ty)).collect();
    let is_held = |path: &&TypePath| path.path.get_ident().is_some_and(|name| held.contains(&name));
    // Through a trait, a field may need more of a parameter than its layout, such as `T::Lanes`.
    let layouts_suffice = !may_have_associated_types(item.generics);

    let mut bounded = Vec::new();
    for ty in types {
        let usage = Usage::of(ty, item);
        if layouts_suffice && usage.parameters.iter().all(is_held) {
            bounded.extend(usage.parameters.iter().map(ToTokens::to_token_stream));
        } else {
            bounded.extend(usage.bounded(ty));
        }
    }
    bounded.iter().map(|ty| quote!(#ty: __device_repr::Described)).collect()
}

/// Whether `ty` depends on a type parameter of the item.
pub fn is_generic(item: &Item, ty: &Type) -> bool {
    Usage::of(ty, item).is_generic()
}

/// Whether `ty` may depend on a type parameter, and [`layout_predicates`] does not bound it as a whole.
pub fn needs_proof(item: &Item, ty: &Type) -> bool {
    let usage = Usage::of(ty, item);
    if usage.is_generic() {
        return usage.may_recur;
    }
    usage.may_hide_parameters && item.generics.type_params().next().is_some()
}

fn pod_predicate(item: &Item, field: &Field) -> Option<TokenStream> {
    let ty = field.ty;
    if field.foreign != Some(Foreign::Pod) || !is_generic(item, ty) {
        return None;
    }
    Some(quote!(#ty: __device_repr::Pod))
}

/// The type parameter that `ty` is, or is an array of.
fn held_parameter<'a>(item: &Item, ty: &'a Type) -> Option<&'a Ident> {
    match ty {
        Type::Array(array) => held_parameter(item, &array.elem),
        Type::Group(group) => held_parameter(item, &group.elem),
        Type::Path(path) => {
            let name = path.path.get_ident()?;
            item.generics.type_params().find(|parameter| parameter.ident == *name)?;
            Some(name)
        }
        _ => None,
    }
}

/// Whether `generics` names a trait that is not known to be without associated types.
fn may_have_associated_types(generics: &Generics) -> bool {
    const WITHOUT: &str = "Clone Copy Debug Default DeviceLayout DeviceRepr Eq Hash Ord PartialEq \
                           PartialOrd Pod Send Sized Sync Unpin ValidAsZeroBits Zeroable";
    struct Search {
        found: bool,
    }
    impl Visit<'_> for Search {
        fn visit_trait_bound(&mut self, bound: &TraitBound) {
            if let Some(last) = bound.path.segments.last() {
                self.found |= !WITHOUT.split(' ').any(|name| last.ident == name);
            }
        }
    }
    let mut search = Search { found: false };
    search.visit_generics(generics);
    search.found
}

/// The `where` clause of a `KernelArgument`: each field that depends on a parameter is an argument.
///
/// rustc cannot choose between two bounds that differ only in lifetimes, as those of `&'a CudaSlice<T>`
/// and `&'b CudaSlice<T>` would. Such fields share one bound that holds for every lifetime.
pub fn argument_predicates(item: &Item) -> Vec<TokenStream> {
    let mut groups: BTreeMap<String, Vec<TokenStream>> = BTreeMap::new();
    let mut predicates = Vec::new();
    for field in item.fields() {
        if let Some(like) = &field.like {
            predicates.extend(pod_predicate(item, field));
            if is_generic(item, like) {
                predicates.push(quote!(#like: __device_repr::DeviceLayout));
            }
        } else if is_generic(item, field.ty) {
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
    predicates.extend(groups.into_values().map(bound));
    predicates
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
    /// Whether the type names the item, or points to what may hold the item.
    may_recur: bool,
    /// Whether it names the item or calls a macro, where parameters go unseen.
    may_hide_parameters: bool,
    /// Parameters, and projections from them, whose layout is needed.
    parameters: Vec<&'a TypePath>,
}

impl<'a> Usage<'a> {
    fn of(ty: &'a Type, item: &'a Item<'a>) -> Self {
        let mut usage =
            Self { item, may_recur: false, may_hide_parameters: false, parameters: Vec::new() };
        usage.visit_type(ty);
        usage
    }

    fn is_generic(&self) -> bool {
        !self.parameters.is_empty()
    }

    /// What to bound for `ty`, whose usage this is.
    fn bounded(&self, ty: &Type) -> Vec<TokenStream> {
        if self.is_generic() && !self.may_recur {
            return vec![ty.to_token_stream()];
        }
        self.parameters.iter().map(ToTokens::to_token_stream).collect()
    }

    fn is_parameter(&self, ty: &'a TypePath) -> bool {
        let root = ty.path.segments.first().map(|segment| &segment.ident);
        match &ty.qself {
            Some(qself) => Self::of(&qself.ty, self.item).is_generic(),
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
    fn visit_type_macro(&mut self, _: &'a syn::TypeMacro) {
        self.may_hide_parameters = true;
    }

    fn visit_type_ptr(&mut self, ty: &'a syn::TypePtr) {
        self.note_pointee(&ty.elem);
        visit::visit_type_ptr(self, ty);
    }

    fn visit_type_path(&mut self, ty: &'a TypePath) {
        let Some(last) = ty.path.segments.last() else {
            return;
        };
        if self.is_parameter(ty) {
            return self.parameters.push(ty);
        }
        let is_item = ty.path.segments.len() == 1 && last.ident == *self.item.ident;
        if is_item || last.ident == "Self" {
            self.may_recur = true;
            self.may_hide_parameters = true;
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
