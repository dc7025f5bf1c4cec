//! Modules, and the kernels and variables in them.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Arc;

use cudarc::driver::sys::CUresult::*;
use device_repr_ptx::{Space, module as ptx};

use super::{Out, answer, exports};
use crate::Result;
use crate::entry::Entry;
use crate::image::Image;
use crate::machine::Machine;
use crate::table::Handle;

pub struct Module {
    pub context: Handle,
    /// The address of each variable.
    pub variables: Arc<BTreeMap<String, u64>>,
    pub const_bytes: usize,
}

impl Machine {
    pub(super) fn load(&mut self, image: Image) -> Result<Handle> {
        let (context, image) = (self.current_context()?, Arc::new(image));
        let ptx = ptx::Module::parse(image.ptx())
            .map_err(|error| self.refuse(CUDA_ERROR_INVALID_PTX, error.to_string()))?;
        let variables = Arc::new(self.create_variables(&ptx, context)?);
        let kernels = ptx.functions.iter().filter(|function| function.is_kernel);
        let entries: Vec<_> =
            kernels.map(|kernel| Entry::new(&ptx, kernel, &image, &variables)).collect();
        let constants = ptx.variables.values().filter(|declared| declared.space == Space::Const);
        let const_bytes = constants.map(|declared| declared.size).sum();
        let module = self.modules.insert(Module { context, variables, const_bytes });
        for entry in entries {
            self.create_function(module, entry);
        }
        Ok(module)
    }

    /// Waits for the module's context first, as the driver does.
    pub fn unload(&mut self, module: Handle) -> Result {
        self.wait_for_context(self.modules.get(module)?.context)?;
        self.functions.retain(|function| function.module != module);
        let variables = self.modules.remove(module)?.variables;
        variables.values().try_for_each(|&address| self.free_now(address))
    }

    fn functions_of(&self, module: Handle) -> Result<Vec<Handle>> {
        self.modules.get(module)?;
        Ok(self.functions.select(|function| function.module == module))
    }
}

exports!(
    fn cuModuleUnload(&mut self, module: Handle) -> Result {
        self.forbid_beside_capture()?;
        self.unload(module)
    }

    fn cuModuleGetFunctionCount(&mut self, count: Out<u32>, module: Handle) -> Result {
        answer(count, self.functions_of(module)?.len() as u32)
    }

    unsafe fn cuModuleGetFunction(
        &mut self,
        function: Out<Handle>,
        module: Handle,
        name: *const c_char,
    ) -> Result {
        // SAFETY: the caller passes a C string.
        let name = unsafe { CStr::from_ptr(name) };
        self.modules.get(module)?;
        let found = self.functions.select(|found| found.module == module && *found.name == *name);
        let found = *found.first().ok_or(CUDA_ERROR_NOT_FOUND)?;
        if let Err(error) = self.functions.get(found)?.entry.code() {
            return Err(self.refuse(CUDA_ERROR_INVALID_PTX, error.to_string()));
        }
        answer(function, found)
    }

    unsafe fn cuModuleGetGlobal_v2(
        &mut self,
        address: Option<Out<u64>>,
        size: Option<Out<usize>>,
        module: Handle,
        name: *const c_char,
    ) -> Result {
        // SAFETY: the caller passes a C string.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let variables = &self.modules.get(module)?.variables;
        let found = *variables.get(&*name).ok_or(CUDA_ERROR_NOT_FOUND)?;
        let len = self.memory.find(found).ok_or(CUDA_ERROR_NOT_FOUND)?.len;
        address.map_or(Ok(()), |address| answer(address, found))?;
        size.map_or(Ok(()), |size| answer(size, len))
    }

    unsafe fn cuModuleEnumerateFunctions(
        &mut self,
        functions: *mut Handle,
        room: u32,
        module: Handle,
    ) -> Result {
        let found = self.functions_of(module)?;
        // SAFETY: the caller gives room for `room` handles.
        unsafe { functions.copy_from(found.as_ptr(), found.len().min(room as usize)) };
        Ok(())
    }
);
