//! The input, reduced to what the later phases need.

use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Expr, Generics, Ident, Member, Path, Type};

use crate::attr::{Attrs, Foreign, Place, mentions_deprecation};
use crate::errors::Errors;
use crate::repr::Repr;

pub struct Item<'a> {
    pub ident: &'a Ident,
    pub generics: &'a Generics,
    /// The crate whose `__private` module the output calls.
    pub krate: Path,
    pub attrs: Attrs,
    pub repr: Repr,
    pub body: Body<'a>,
    /// Whether the item is deprecated in any part, or allows the use of what is.
    pub allows_deprecated: bool,
}

pub enum Body<'a> {
    Struct(Vec<Field<'a>>),
    Union(Vec<Field<'a>>),
    Enum(Vec<Variant<'a>>),
}

pub struct Variant<'a> {
    pub ident: &'a Ident,
    /// The last explicit discriminant, and how many variants have come since.
    pub discriminant: (Option<&'a Expr>, usize),
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    /// Counts through the whole item, across variants.
    pub number: usize,
    pub member: Member,
    pub ty: &'a Type,
    pub allow_bool: bool,
    /// Set by `opaque` and by `like`, with which `ty` needs no layout of its own.
    pub foreign: Option<Foreign>,
    /// The type after `like =`, which then describes the field.
    pub like: Option<Type>,
}

impl Field<'_> {
    /// The type whose descriptor the field gets, unless its contents go undescribed.
    pub fn described_type(&self) -> Option<&Type> {
        if self.foreign.is_some() { self.like.as_ref() } else { Some(self.ty) }
    }

    /// The name, or the position in a tuple struct.
    pub fn name(&self) -> String {
        match &self.member {
            Member::Named(ident) => ident.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        }
    }
}

impl<'a> Item<'a> {
    pub fn parse(input: &'a DeriveInput, default_crate: Path, errors: &mut Errors) -> Self {
        let attrs = Attrs::parse(&input.attrs, Place::Type, errors);
        let mut parser = Parser { errors, allow_bool: attrs.allow_bool, count: 0 };
        let body = match &input.data {
            Data::Struct(data) => Body::Struct(parser.fields(&data.fields)),
            Data::Union(data) => Body::Union(parser.fields(&data.fields.named)),
            Data::Enum(data) => Body::Enum(parser.variants(&data.variants)),
        };
        Self {
            ident: &input.ident,
            generics: &input.generics,
            krate: attrs.krate.clone().unwrap_or(default_crate),
            attrs,
            repr: Repr::parse(&input.attrs),
            body,
            allows_deprecated: mentions_deprecation(input),
        }
    }

    pub fn fields(&self) -> Vec<&Field<'a>> {
        match &self.body {
            Body::Struct(fields) | Body::Union(fields) => fields.iter().collect(),
            Body::Enum(variants) => variants.iter().flat_map(|v| &v.fields).collect(),
        }
    }

    /// The cap on alignment. The core crate's `MAX_ALIGN` has the default and its reason.
    pub fn max_align(&self) -> usize {
        self.attrs.max_align.unwrap_or(32)
    }
}

struct Parser<'e> {
    errors: &'e mut Errors,
    allow_bool: bool,
    count: usize,
}

impl Parser<'_> {
    fn fields<'a>(&mut self, fields: impl IntoIterator<Item = &'a syn::Field>) -> Vec<Field<'a>> {
        let parse = |(index, field): (usize, &'a syn::Field)| {
            let attrs = Attrs::parse(&field.attrs, Place::Field, self.errors);
            self.count += 1;
            Field {
                number: self.count,
                member: field.ident.clone().map_or(index.into(), Member::Named),
                ty: &field.ty,
                allow_bool: self.allow_bool || attrs.allow_bool,
                foreign: attrs.foreign,
                like: attrs.like,
            }
        };
        fields.into_iter().enumerate().map(parse).collect()
    }

    fn variants<'a>(
        &mut self,
        variants: impl IntoIterator<Item = &'a syn::Variant>,
    ) -> Vec<Variant<'a>> {
        let mut next = (None, 0);
        let parse = |variant: &'a syn::Variant| {
            Attrs::parse(&variant.attrs, Place::Variant, self.errors);
            let explicit = variant.discriminant.as_ref();
            let discriminant = explicit.map_or(next, |(_, value)| (Some(value), 0));
            next = (discriminant.0, discriminant.1 + 1);
            Variant { ident: &variant.ident, discriminant, fields: self.fields(&variant.fields) }
        };
        variants.into_iter().map(parse).collect()
    }
}
