//! A module's `__device__` and `__constant__` variables.

use std::collections::BTreeMap;

use cudarc::driver::sys::CUresult::CUDA_ERROR_INVALID_PTX;
use device_repr_ptx::Space;
use device_repr_ptx::module::Module;
use device_repr_ptx::module::data::initial_bytes;

use crate::Result;
use crate::code::Linkage;
use crate::machine::Machine;
use crate::memory::Kind;
use crate::memory::contents::Contents;
use crate::table::Handle;

impl Machine {
    /// Allocates and initialises them, and returns the address of each.
    pub fn create_variables(
        &mut self,
        module: &Module,
        context: Handle,
    ) -> Result<BTreeMap<String, u64>> {
        let own = module.variables.values();
        let own: Vec<_> = own
            .filter(|it| !it.is_extern && matches!(it.space, Space::Global | Space::Const))
            .collect();
        let mut variables = BTreeMap::new();
        for declared in &own {
            // An array without a size is as long as its initialiser.
            let listed =
                || initial_bytes(declared, &mut |_| Some(0)).map_or(0, |bytes| bytes.len());
            let size = if declared.size == 0 { listed().max(1) } else { declared.size };
            variables.insert(declared.name.to_owned(), self.allocate(Kind::Plain, size, context)?);
        }
        // One may hold the address of another.
        let linkage = Linkage { module, variables: &variables };
        for declared in own {
            // A function that is only declared has no address, and a call of that is a fault.
            let bytes = initial_bytes(declared, &mut |name| linkage.address_of(name).or(Some(0)))
                .map_err(|error| self.refuse(CUDA_ERROR_INVALID_PTX, error.to_string()))?;
            let allocation =
                self.memory.find(variables[declared.name]).ok_or(CUDA_ERROR_INVALID_PTX)?;
            let contents = allocation.contents.insert(Contents::zeroed(allocation.len));
            contents.write(0, &bytes[..bytes.len().min(allocation.len)]);
        }
        Ok(variables)
    }
}
