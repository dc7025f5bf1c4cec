//! Our own launches in a graph, and how an update finds them again.

use std::collections::{BTreeMap, HashMap};

use cudarc::driver::CudaFunction;

use super::loans::Access;
use super::refusing::Refusing;
use crate::argument::prepared::Extent;
use crate::cuda::driver::node::Node;
use crate::error::Result;

/// All that an update may not change in a launch.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity {
    pub function: usize,
    pub is_safe: bool,
    pub buffers: Vec<Argument>,
    pub cluster: Option<[u32; 3]>,
    pub priority: Option<i32>,
    pub is_cooperative: bool,
    pub is_dependent: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Argument {
    pub extent: Extent,
    pub is_mutable: bool,
    /// `None` for a temporary or an empty buffer, which any other of its size can stand for.
    pub address: Option<u64>,
}

pub(super) struct Launch {
    pub node: Node,
    pub kernel: String,
    /// One for each buffer.
    pub accesses: Vec<Access>,
}

/// Those of one identity are in the order in which they were made.
#[derive(Default)]
pub(super) struct Launches(BTreeMap<Identity, Vec<Launch>>);

impl Launches {
    pub fn add(&mut self, identity: Identity, launch: Launch) {
        self.0.entry(identity).or_default().push(launch);
    }

    pub fn like(&self, identity: &Identity) -> &[Launch] {
        self.0.get(identity).map_or(&[], Vec::as_slice)
    }

    pub fn by_node(&self) -> HashMap<Node, &Launch> {
        self.0.values().flatten().map(|launch| (launch.node, launch)).collect()
    }

    pub fn include(&self, function: &CudaFunction) -> bool {
        self.0.keys().any(|identity| identity.function == function.cu_function().addr())
    }

    pub fn have_priorities(&self) -> bool {
        self.0.keys().any(|identity| identity.priority.is_some())
    }

    /// Each of our nodes that `update` replaces, with the node that replaces it.
    pub fn pair_with(&self, update: &Self) -> Result<Vec<(Node, Node)>> {
        let mut pairs = Vec::new();
        for (identity, new) in &update.0 {
            let old = self.like(identity);
            // Two threads of the update may have taken the same launch's temporaries.
            let paired = old.iter().zip(new).filter(|(old, new)| old.accesses == new.accesses);
            let before = pairs.len();
            pairs.extend(paired.map(|(old, new)| (old.node, new.node)));
            if pairs.len() - before < old.len().max(new.len()) {
                let (name, old, new) = (&new[0].kernel, old.len(), new.len());
                return Err(Refusing::UPDATE.error(
                    format!(
                        "`{name}` was recorded {old} times with these buffers, and the update has \
                         {new} of those launches"
                    ),
                    "make them all, one after another, in their recorded order",
                ));
            }
        }
        Ok(pairs)
    }
}
