//! Who gets a name that several want.
//!
//! Nobody does. If one of them did, a program that was written for another would still compile after
//! the first was added, and would mean something else.

use std::collections::{HashMap, HashSet};

use super::names::{Case, hash};

/// The names that one item could have.
#[derive(Clone, Default)]
pub(super) struct Wish {
    /// Best first.
    pub names: Vec<String>,
    /// Whether the first is its whole C++ name.
    pub is_exact: bool,
    /// Names that it would have had before something was added. They go to no other item.
    pub past: Vec<String>,
    /// That of a kernel. Code for one kernel cannot compile with another whose count differs.
    pub parameter_count: Option<usize>,
}

/// The names that are in use in one of Rust's scopes.
#[derive(Default)]
pub(super) struct Scope(HashSet<String>);

impl Scope {
    pub fn reserving(names: &[&str]) -> Self {
        Self(names.iter().map(|&name| name.to_owned()).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// `wanted`, or a name like it that hides none of these. It is not taken.
    pub fn unused(&self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.has(&name) {
            name.push('_');
        }
        name
    }

    /// Takes `wanted`, with `detail` after it if it is in use. It is for names of our own making,
    /// where rustc refuses one item in another's place.
    pub fn take_field(&mut self, wanted: &str, detail: &str) -> String {
        let name = if self.has(wanted) { &format!("{wanted}_{detail}") } else { wanted };
        self.take_unused(name)
    }

    /// The same for a type or a trait, with a hash of `origin` as the detail.
    pub fn take_type(&mut self, wanted: &str, origin: &str) -> String {
        let detail = Case::Camel.spell(&hash(origin));
        let name = if self.has(wanted) { &format!("{wanted}{detail}") } else { wanted };
        self.take_unused(name)
    }

    fn take_unused(&mut self, wanted: &str) -> String {
        let name = self.unused(wanted);
        self.0.insert(name.clone());
        name
    }

    /// Names the fields of a struct, or the parameters of a kernel.
    pub fn name_members(&mut self, names: &[impl AsRef<str>]) -> Vec<String> {
        self.grant(names.iter().map(|name| Case::Snake.wish(name.as_ref())))
    }

    /// Gives each item the first of its names that no other has wanted. An item keeps its own C++ name
    /// if code for it cannot compile with any rival.
    pub fn grant(&mut self, wishes: impl IntoIterator<Item = Wish>) -> Vec<String> {
        let wishes = Vec::from_iter(wishes);
        let wanted_by = |count: &dyn Fn(usize) -> usize| {
            let mut wanted_by: HashMap<&str, Vec<usize>> = HashMap::new();
            for (item, wish) in wishes.iter().enumerate() {
                for name in wish.past.iter().chain(&wish.names[..count(item)]) {
                    wanted_by.entry(name).or_default().push(item);
                }
            }
            wanted_by
        };
        let ever_wanted_by = wanted_by(&|item| wishes[item].names.len());
        let mut kept = Vec::new();
        for (item, Wish { names, is_exact, parameter_count, .. }) in wishes.iter().enumerate() {
            let is_mistakable = |other: &Wish| {
                (other.is_exact && other.names[0] == names[0])
                    || parameter_count.zip(other.parameter_count).is_none_or(|(a, b)| a == b)
            };
            let mut rivals =
                ever_wanted_by[names[0].as_str()].iter().filter(|&&other| other != item);
            let keeps = *is_exact
                && !self.has(&names[0])
                && !rivals.any(|&other| is_mistakable(&wishes[other]));
            kept.push(keeps.then(|| self.take_unused(&names[0])));
        }

        // An item still wants the names that it has had to pass over.
        let mut ranks = vec![0; wishes.len()];
        loop {
            let wanted_by = wanted_by(&|item| ranks[item] + 1);
            let must_yield = |&item: &usize| {
                let name = wishes[item].names[ranks[item]].as_str();
                let is_contested = self.has(name) || wanted_by[name].iter().any(|&by| by != item);
                is_contested && kept[item].is_none() && ranks[item] + 1 < wishes[item].names.len()
            };
            let yielding: Vec<_> = (0..wishes.len()).filter(must_yield).collect();
            if yielding.is_empty() {
                break;
            }
            for item in yielding {
                ranks[item] += 1;
            }
        }
        let name = |(item, kept): (usize, Option<String>)| {
            kept.unwrap_or_else(|| self.take_unused(&wishes[item].names[ranks[item]]))
        };
        kept.into_iter().enumerate().map(name).collect()
    }
}
