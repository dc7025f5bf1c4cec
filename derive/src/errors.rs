//! Gathers errors, so that one build shows them all.

use std::fmt::Display;

use proc_macro2::TokenStream;
use quote::ToTokens;

use crate::ast::Item;

type Expander = fn(&Item) -> TokenStream;

#[derive(Default)]
pub struct Errors(Vec<syn::Error>);

impl Errors {
    pub fn report(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.0.push(syn::Error::new_spanned(tokens, message));
    }

    pub fn absorb(&mut self, result: syn::Result<()>) {
        self.0.extend(result.err());
    }

    /// What `derive` writes if there is no error, or else the errors and what `stub` writes.
    pub fn expand(self, item: &Item, derive: Expander, stub: Expander) -> TokenStream {
        if self.0.is_empty() {
            return derive(item);
        }
        self.0.iter().map(syn::Error::to_compile_error).chain([stub(item)]).collect()
    }
}
