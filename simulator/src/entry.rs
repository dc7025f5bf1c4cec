//! What a driver keeps of each of a module's kernels.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use device_repr_ptx::module::{Bounds, Function, Module};
use device_repr_ptx::{Error, Target};

use crate::Launch;
use crate::code::{Code, Linkage, parameter_ranges};
use crate::image::Image;

pub struct Entry {
    pub name: String,
    pub parameters: Vec<Range<usize>>,
    pub bounds: Bounds,
    /// The number in the file's `.target`.
    pub sm: u32,
    pub image: Arc<Image>,
    /// The address of each of the module's variables.
    pub variables: Arc<BTreeMap<String, u64>>,
    /// A module can have hundreds of kernels, of which a test runs a few.
    code: OnceLock<Result<Code, Error>>,
}

impl Entry {
    pub fn new(
        module: &Module,
        kernel: &Function,
        image: &Arc<Image>,
        variables: &Arc<BTreeMap<String, u64>>,
    ) -> Self {
        let target = module.target.and_then(|name| name.parse::<Target>().ok());
        Self {
            name: kernel.name.to_owned(),
            parameters: parameter_ranges(kernel),
            bounds: kernel.bounds,
            sm: target.map_or(0, |target| target.sm),
            image: image.clone(),
            variables: variables.clone(),
            code: OnceLock::new(),
        }
    }

    pub fn code(&self) -> Result<&Code, &Error> {
        let lower = || {
            let module = Module::parse(self.image.ptx())?;
            Code::new(&Linkage { module: &module, variables: &self.variables }, &self.name)
        };
        self.code.get_or_init(lower).as_ref()
    }

    /// The cluster that a launch asks for, or else the one that the kernel requires.
    pub fn cluster_of(&self, launch: &Launch) -> Option<[u32; 3]> {
        launch.cluster.filter(|&asked| asked != [0; 3]).or(self.bounds.required_cluster)
    }

    pub fn static_shared(&self) -> u32 {
        self.code().map_or(0, |code| code.shared.static_bytes().try_into().unwrap_or(u32::MAX))
    }
}
