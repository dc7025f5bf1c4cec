//! Modules, from PTX or from a fatbin that holds uncompressed PTX.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};

use cudarc::driver::sys::CUresult::{self, *};
use device_repr_ptx::{Space, module as ptx};

use super::{Out, answer, call, exports};
use crate::Result;
use crate::machine::Machine;
use crate::memory::Kind;
use crate::ptx::Entry;
use crate::table::Handle;

const FATBIN: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const CUBIN_ENTRY: u16 = 2;

pub struct Module {
    pub context: Handle,
    /// The address of each variable.
    pub variables: BTreeMap<String, u64>,
}

/// The PTX in an image. A fatbin has a header of 16 bytes, and then entries with headers of their
/// own. Its first PTX stands in for the cubins before it, which cannot be simulated.
///
/// # Safety
///
/// `image` is a C string, or a whole fatbin with one as its first entry that is not a cubin.
unsafe fn text_of<'a>(image: *const c_char) -> &'a CStr {
    // SAFETY: a fatbin has a NUL within its header, so either kind of image begins with a C string.
    let start = unsafe { CStr::from_ptr(image) };
    if !start.to_bytes().starts_with(&FATBIN) {
        return start;
    }
    // SAFETY: the fatbin is whole, and its PTX ends the walk. An entry gives its kind at byte 0, the
    // size of its header at byte 4, and that of its payload at byte 8.
    unsafe {
        let mut entry = image.add(16);
        loop {
            let payload = entry.add(entry.add(4).cast::<u32>().read_unaligned() as usize);
            if entry.cast::<u16>().read_unaligned() != CUBIN_ENTRY {
                return CStr::from_ptr(payload);
            }
            entry = payload.add(entry.add(8).cast::<usize>().read_unaligned());
        }
    }
}

impl Machine {
    fn load(&mut self, text: &CStr) -> Result<Handle> {
        let context = self.current_context()?;
        let text = text.to_str().map_err(|_| CUDA_ERROR_INVALID_PTX)?;
        let ptx = ptx::Module::parse(text).map_err(|_| CUDA_ERROR_INVALID_PTX)?;
        let kernels = ptx.functions.iter().filter(|function| function.is_kernel);
        let entries: Option<Vec<_>> = kernels.map(|kernel| Entry::new(&ptx, kernel)).collect();
        let entries = entries.ok_or(CUDA_ERROR_INVALID_PTX)?;
        let mut variables = BTreeMap::new();
        for ptx::Declaration { name, size, space, is_extern, .. } in ptx.variables.into_values() {
            if is_extern || !matches!(space, Space::Global | Space::Const) {
                continue;
            }
            let address = self.allocate(Kind::Plain, size, context)?;
            let actor = self.host_actor("load");
            let zeroed = self.memory.write(&actor, address, &vec![0; size]);
            zeroed.map_err(|_| CUDA_ERROR_INVALID_PTX)?;
            variables.insert(name.to_owned(), address);
        }
        let module = self.modules.insert(Module { context, variables });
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
        variables.into_values().try_for_each(|address| self.free_now(address))
    }

    fn functions_of(&self, module: Handle) -> Result<Vec<Handle>> {
        self.modules.get(module)?;
        Ok(self.functions.select(|function| function.module == module))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(module: Out<Handle>, image: *const c_char) -> CUresult {
    // SAFETY: the driver's API demands PTX that ends in a NUL, or a whole binary. Our tests' fatbins
    // each have uncompressed PTX.
    let text = unsafe { text_of(image) };
    call("cuModuleLoadData", |machine| answer(module, machine.load(text)?))
}

/// The options that follow the image are ignored, so the log of errors stays empty.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadDataEx(module: Out<Handle>, image: *const c_char) -> CUresult {
    // SAFETY: the driver's API demands PTX that ends in a NUL, or a whole binary. Our tests' fatbins
    // each have uncompressed PTX.
    unsafe { cuModuleLoadData(module, image) }
}

exports!(
    fn cuModuleUnload(&mut self, module: Handle) -> Result {
        self.forbid_beside_capture()?;
        self.unload(module)
    }

    fn cuModuleGetFunctionCount(&mut self, count: Out<u32>, module: Handle) -> Result {
        answer(count, self.functions_of(module)?.len() as u32)
    }
);

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(
    function: Out<Handle>,
    module: Handle,
    name: *const c_char,
) -> CUresult {
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) };
    call("cuModuleGetFunction", |machine| {
        machine.modules.get(module)?;
        let found =
            machine.functions.select(|found| found.module == module && *found.name == *name);
        answer(function, *found.first().ok_or(CUDA_ERROR_NOT_FOUND)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetGlobal_v2(
    address: Out<u64>,
    size: Out<usize>,
    module: Handle,
    name: *const c_char,
) -> CUresult {
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    call("cuModuleGetGlobal", |machine| {
        let variables = &machine.modules.get(module)?.variables;
        let found = *address.write(*variables.get(&*name).ok_or(CUDA_ERROR_NOT_FOUND)?);
        size.write(machine.memory.find(found).ok_or(CUDA_ERROR_NOT_FOUND)?.len);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleEnumerateFunctions(
    functions: *mut Handle,
    room: u32,
    module: Handle,
) -> CUresult {
    call("cuModuleEnumerateFunctions", |machine| {
        let found = machine.functions_of(module)?;
        // SAFETY: the caller gives room for `room` handles.
        unsafe { functions.copy_from(found.as_ptr(), found.len().min(room as usize)) };
        Ok(())
    })
}
