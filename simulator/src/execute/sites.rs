//! Numbers each step once for each chain of calls that reaches it. So one word in a record is enough to
//! say where the kernel's own code was when a function made an access.

use std::collections::HashMap;

use crate::code::Code;
use crate::code::step::{Callee, Step};
use crate::race::Site;

pub const KERNEL: Callee = Callee::new(0);

pub struct Sites {
    /// By their first sites.
    chains: Vec<Chain>,
    first_by_call: HashMap<(Option<Site>, Callee), Site>,
    count: u32,
}

struct Chain {
    first: Site,
    function: Callee,
    call: Option<Site>,
}

impl Sites {
    pub fn new(code: &Code) -> Self {
        let mut sites = Self { chains: Vec::new(), first_by_call: HashMap::new(), count: 0 };
        sites.first(code, KERNEL, None);
        sites
    }

    /// The site of the first step of `function`, where it is called from `call`.
    pub fn first(&mut self, code: &Code, function: Callee, call: Option<Site>) -> Site {
        // Recursion can make any number of chains. Past so many, a function's callers are forgotten.
        let has_room = self.count < Site::COUNT / 2 && self.chains.len() < 1 << 20;
        let key = (call.filter(|_| has_room), function);
        *self.first_by_call.entry(key).or_insert_with(|| {
            let first = Site(self.count);
            self.count += code.functions[function].steps.len() as u32;
            self.chains.push(Chain { first, function, call: key.0 });
            first
        })
    }

    /// The step at `site`, and then the calls that led there.
    pub fn outwards<'c>(
        &self,
        code: &'c Code,
        site: Site,
    ) -> impl Iterator<Item = (Callee, &'c Step)> {
        let chain =
            |site: Site| &self.chains[self.chains.partition_point(|it| it.first <= site) - 1];
        std::iter::successors(Some(site), move |&site| chain(site).call).map(move |site| {
            let Chain { first, function, .. } = *chain(site);
            (function, &code.functions[function].steps[(site.0 - first.0) as usize])
        })
    }
}
