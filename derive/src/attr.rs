//! `#[device_repr(...)]`.

use proc_macro2::TokenTree;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::visit::Visit;
use syn::{Attribute, DeriveInput, LitInt, LitStr, Meta, Path, Token, Type};

use crate::errors::Errors;

/// Where an attribute stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Type,
    Variant,
    Field,
}

/// Why a field's type needs no layout of its own: it is `Pod`, or the user has written `unsafe`.
#[derive(Clone, Copy, PartialEq)]
pub enum Foreign {
    Pod,
    Promised,
}

#[derive(Default)]
pub struct Attrs {
    pub krate: Option<Path>,
    pub max_align: Option<usize>,
    pub allow_bool: bool,
    pub foreign: Option<Foreign>,
    pub like: Option<Type>,
}

impl Attrs {
    pub fn parse(attrs: &[Attribute], place: Place, errors: &mut Errors) -> Self {
        let mut parsed = Self::default();
        for attr in attrs.iter().filter(|a| is_called(a.path(), "device_repr")) {
            errors.absorb(attr.parse_nested_meta(|meta| parsed.option(&meta, place)));
        }
        parsed
    }

    fn option(&mut self, meta: &ParseNestedMeta, place: Place) -> syn::Result<()> {
        let name = meta.path.require_ident()?.unraw().to_string();
        let (is_in_place, right_place) = match name.as_str() {
            "crate" | "max_align" => (place == Place::Type, "the type"),
            "like" | "opaque" | "unsafe" => (place == Place::Field, "a field"),
            "allow_bool" => (place != Place::Variant, "the type or a field"),
            _ => {
                return Err(meta.error(format!(
                    "unknown option `{name}`; a type takes `max_align = N`, `allow_bool` and \
                     `crate = \"...\"`, and a field `allow_bool`, `like = Type`, `opaque`, \
                     `unsafe(like = Type)` and `unsafe(opaque)`"
                )));
            }
        };
        if !is_in_place {
            return Err(
                meta.error(format!("`{name}` does not apply here; move it to {right_place}"))
            );
        }
        let was_foreign = self.foreign.is_some();
        let is_repeated = match name.as_str() {
            "crate" => {
                let path = meta.value()?.parse::<LitStr>()?.parse()?;
                self.krate.replace(path).is_some()
            }
            "max_align" => self.max_align.replace(max_align(meta)?).is_some(),
            "allow_bool" => std::mem::replace(&mut self.allow_bool, true),
            "opaque" => {
                self.foreign = Some(Foreign::Pod);
                was_foreign
            }
            "like" => {
                self.like = Some(like(meta)?);
                self.foreign = Some(Foreign::Pod);
                was_foreign
            }
            _ => {
                meta.parse_nested_meta(|inner| {
                    if is_called(&inner.path, "like") {
                        self.like = Some(like(&inner)?);
                    } else if !is_called(&inner.path, "opaque") {
                        return Err(inner.error(
                            "unknown promise; write `unsafe(like = Type)` or `unsafe(opaque)`",
                        ));
                    }
                    Ok(())
                })?;
                self.foreign = Some(Foreign::Promised);
                was_foreign
            }
        };
        if is_repeated {
            let message = if matches!(name.as_str(), "like" | "opaque" | "unsafe") {
                "a field takes only one of `like`, `opaque` and `unsafe(...)`; remove the others"
                    .to_owned()
            } else {
                format!("`{name}` is given twice; remove one")
            };
            return Err(meta.error(message));
        }
        if !meta.input.is_empty() && !meta.input.peek(Token![,]) {
            return Err(meta.error(format!("unexpected tokens after `{name}`; remove them")));
        }
        Ok(())
    }
}

/// Whether `path` is the one word `name`. To rustc, `r#name` is the same word.
pub fn is_called(path: &Path, name: &str) -> bool {
    path.get_ident().is_some_and(|ident| ident.unraw() == name)
}

/// Whether `#[deprecated]`, or an attribute that quiets its lint, stands anywhere in `input`.
pub fn mentions_deprecation(input: &DeriveInput) -> bool {
    struct Search {
        found: bool,
    }
    impl Visit<'_> for Search {
        fn visit_attribute(&mut self, attr: &Attribute) {
            self.found |= is_called(attr.path(), "deprecated");
            if let Meta::List(list) = &attr.meta
                && ["allow", "expect", "warn"].iter().any(|level| is_called(&list.path, level))
            {
                self.found |= list.tokens.clone().into_iter().any(|token| {
                    matches!(token, TokenTree::Ident(lint) if lint == "deprecated" || lint == "warnings")
                });
            }
        }
    }
    let mut search = Search { found: false };
    search.visit_derive_input(input);
    search.found
}

/// The type after `like =`, which may be in quotes as the path after `crate =` is.
fn like(meta: &ParseNestedMeta) -> syn::Result<Type> {
    let parse = || {
        let value = meta.value()?;
        if value.peek(LitStr) { value.parse::<LitStr>()?.parse() } else { value.parse() }
    };
    parse().map_err(|_| meta.error("`like` takes a type; write `like = [f32; 3]`, for example"))
}

fn max_align(meta: &ParseNestedMeta) -> syn::Result<usize> {
    let message = "`max_align` takes a power of two; write `max_align = 64`, for example";
    let literal = meta.value().and_then(|value| value.parse::<LitInt>());
    match literal.and_then(|literal| literal.base10_parse::<usize>()) {
        Ok(cap) if cap.is_power_of_two() => Ok(cap),
        _ => Err(meta.error(message)),
    }
}
