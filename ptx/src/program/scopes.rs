//! What the names in a body stand for. An inner `{ }` may declare any of them again.

use std::collections::{HashMap, HashSet};

use super::{Owner, Program, Register, Symbol, Variable};
use crate::module::{Declaration, Module};
use crate::{Space, index_type};

index_type! {
    pub(super) struct Scope;
}

/// Every scope so far. A closed one is kept, since a branch in it may come before its label.
pub(super) struct Scopes<'m, 'a> {
    module: &'m Module<'a>,
    all: Vec<Names<'a>>,
    /// The scopes that are open, outermost first.
    open: Vec<Scope>,
    /// The labels that branches name.
    named: HashSet<&'a str>,
}

#[derive(Default)]
struct Names<'a> {
    outer: Option<Scope>,
    symbols: HashMap<&'a str, Symbol<'a>>,
    /// The declarations such as `%r<9>`. A member joins `symbols` when it is first used.
    families: HashMap<&'a str, Declaration<'a>>,
    /// The members so far. `%r1` and `%r01` are one.
    members: HashMap<(&'a str, u32), Symbol<'a>>,
    /// The position of the instruction after each.
    labels: HashMap<&'a str, usize>,
}

/// The scope of the function's parameters, and of the module's variables that it mentions.
const OUTERMOST: Scope = Scope::new(0);

impl<'m, 'a> Scopes<'m, 'a> {
    pub fn new(module: &'m Module<'a>) -> Self {
        Self { module, all: vec![Names::default()], open: Vec::new(), named: HashSet::new() }
    }

    /// How many braces are open.
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn current(&self) -> Scope {
        self.open.last().copied().unwrap_or(OUTERMOST)
    }

    pub fn open(&mut self) {
        let names = Names { outer: Some(self.current()), ..Names::default() };
        self.open.push(Scope::push(&mut self.all, names));
    }

    pub fn close(&mut self) {
        self.open.pop();
    }

    pub fn define(&mut self, name: &'a str, symbol: Symbol<'a>) {
        let scope = self.current();
        self.all[scope].symbols.insert(name, symbol);
    }

    /// Returns whether the label is new.
    pub fn define_label(&mut self, name: &'a str, at: usize) -> bool {
        let scope = self.current();
        self.all[scope].labels.insert(name, at).is_none()
    }

    pub fn declare(&mut self, declared: Declaration<'a>, program: &mut Program<'a>) -> Symbol<'a> {
        let symbol = add(Owner::Function, declared, program);
        self.define(declared.name, symbol);
        symbol
    }

    pub fn declare_family(&mut self, family: Declaration<'a>) {
        let scope = self.current();
        self.all[scope].families.insert(family.name, family);
    }

    pub fn resolve(&mut self, name: &'a str, program: &mut Program<'a>) -> Symbol<'a> {
        for &scope in self.open.iter().rev().chain([&OUTERMOST]) {
            let names = &mut self.all[scope];
            if let Some(&symbol) = names.symbols.get(name) {
                return symbol;
            }
            if let Some(member) = names.member(name, program) {
                return *names.symbols.entry(name).or_insert(member);
            }
        }
        match self.module.variables.get(name) {
            Some(&variable) => {
                let symbol = add(Owner::Module, variable, program);
                *self.all[OUTERMOST].symbols.entry(name).or_insert(symbol)
            }
            None if name.starts_with('%') => Symbol::Special(name),
            None => Symbol::Other(name),
        }
    }

    /// What a branch's label stands for until the whole body has been read.
    pub fn name_label(&mut self, name: &'a str) -> Symbol<'a> {
        self.named.insert(name);
        Symbol::Other(name)
    }

    pub fn named_labels(&self) -> impl Iterator<Item = usize> {
        let all = self.all.iter().flat_map(|names| &names.labels);
        all.filter(|(name, _)| self.named.contains(*name)).map(|(_, &at)| at)
    }

    /// The label called `name`, as `scope` sees it once the whole body has been read.
    pub fn label(&self, scope: Scope, name: &str) -> Option<usize> {
        let mut outwards = std::iter::successors(Some(scope), |&scope| self.all[scope].outer);
        outwards.find_map(|scope| self.all[scope].labels.get(name).copied())
    }
}

impl<'a> Names<'a> {
    /// What `name` stands for, if one of the families has it.
    fn member(&mut self, name: &'a str, program: &mut Program<'a>) -> Option<Symbol<'a>> {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let (family, number) = (*self.families.get(prefix)?, name[prefix.len()..].parse().ok()?);
        let new = || add(Owner::Function, Declaration { name, family: None, ..family }, program);
        (Some(number) < family.family)
            .then(|| *self.members.entry((prefix, number)).or_insert_with(new))
    }
}

fn add<'a>(owner: Owner, declared: Declaration<'a>, program: &mut Program<'a>) -> Symbol<'a> {
    if declared.space == Space::Register {
        Symbol::Register(Register::push(&mut program.registers, declared))
    } else {
        Symbol::Variable(Variable::push(&mut program.variables, (owner, declared)))
    }
}
