//! A module's kernels, and their attributes.

use std::ffi::{CString, c_char};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfunction_attribute::{self, *};
use cudarc::driver::sys::CUresult::*;

use super::{Out, answer, exports};
use crate::Result;
use crate::entry::Entry;
use crate::machine::Machine;
use crate::table::Handle;

// Values of `CUfunction_attribute` that cudarc has only from CUDA 11.8 on.
const NEEDS_CLUSTER: u32 = 10;
const CLUSTER_WIDTH: u32 = 11;
const CLUSTER_DEPTH: u32 = 13;
const ALLOWS_LARGE_CLUSTERS: u32 = 14;
const CLUSTER_SCHEDULING: u32 = 15;

pub struct Function {
    pub module: Handle,
    pub name: CString,
    pub entry: Entry,
    /// Only ptxas knows how many a thread takes, so these are few enough for the largest block.
    registers: u32,
    pub max_threads: u32,
    /// The most shared memory that a block may have, static and dynamic together.
    max_shared: u32,
    pub allows_large_clusters: bool,
    /// The share of the cache that is asked for as shared memory. It changes no result.
    carveout: u32,
}

impl Function {
    pub fn max_dynamic_shared(&self) -> u32 {
        self.max_shared.saturating_sub(self.entry.static_shared())
    }

    /// The registers that a warp takes. A thread's are allocated in eights.
    pub fn registers_per_warp(&self) -> u32 {
        self.registers.next_multiple_of(8) * 32
    }

    /// The bytes of the kernel's own local variables. ptxas would add what it spills and what it calls.
    fn local_bytes(&self) -> usize {
        let kernel = self.entry.code().ok().and_then(|code| code.functions.first());
        kernel.map_or(0, |kernel| kernel.frame_bytes.saturating_sub(kernel.addressable_from))
    }
}

impl Machine {
    pub fn create_function(&mut self, module: Handle, entry: Entry) {
        let shared = self.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
        let mut function = Function {
            module,
            name: CString::new(entry.name.clone()).expect("the name comes from a C string"),
            registers: self.hooks.registers.get(&entry.name).copied().unwrap_or(16),
            max_threads: self.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            max_shared: shared,
            allows_large_clusters: false,
            carveout: u32::MAX,
            entry,
        };
        // Registers go to warps four at a time.
        let registers = self.attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
        let warps = registers / function.registers_per_warp() / 4 * 4;
        let bound =
            function.entry.bounds.max_block.map_or(u32::MAX, |block| block.iter().product());
        function.max_threads = function.max_threads.min(warps * 32).min(bound);
        self.functions.insert(function);
    }

    fn function_attribute(
        &mut self,
        function: Handle,
        attribute: CUfunction_attribute,
    ) -> Result<u32> {
        let function = self.functions.get(function)?;
        let bounds = &function.entry.bounds;
        let cluster = bounds.required_cluster.unwrap_or([0; 3]);
        Ok(match attribute {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => function.max_threads,
            CU_FUNC_ATTRIBUTE_NUM_REGS => function.registers,
            CU_FUNC_ATTRIBUTE_PTX_VERSION => function.entry.sm,
            CU_FUNC_ATTRIBUTE_BINARY_VERSION => self.model().sm,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => function.entry.static_shared(),
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => function.max_dynamic_shared(),
            CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => function.local_bytes() as u32,
            CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => {
                self.modules.get(function.module)?.const_bytes as u32
            }
            CU_FUNC_ATTRIBUTE_CACHE_MODE_CA => 0,
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => function.carveout,
            _ => match attribute as u32 {
                NEEDS_CLUSTER => bounds.needs_cluster.into(),
                number @ CLUSTER_WIDTH..=CLUSTER_DEPTH => {
                    cluster[(number - CLUSTER_WIDTH) as usize]
                }
                ALLOWS_LARGE_CLUSTERS => function.allows_large_clusters.into(),
                CLUSTER_SCHEDULING => 0,
                _ => return Err(self.not_simulated(&format!("`{attribute:?}`"))),
            },
        })
    }
}

exports!(
    fn cuFuncGetAttribute(
        &mut self,
        value: Out<u32>,
        attribute: CUfunction_attribute,
        function: Handle,
    ) -> Result {
        answer(value, self.function_attribute(function, attribute)?)
    }

    fn cuFuncSetAttribute(
        &mut self,
        function: Handle,
        attribute: CUfunction_attribute,
        value: u32,
    ) -> Result {
        let shared = self.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
        let function = self.functions.get_mut(function)?;
        match attribute {
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                if value > shared.saturating_sub(function.entry.static_shared()) {
                    return Err(CUDA_ERROR_INVALID_VALUE);
                }
                function.max_shared = value + function.entry.static_shared();
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => function.carveout = value,
            _ if attribute as u32 == ALLOWS_LARGE_CLUSTERS => {
                function.allows_large_clusters = value != 0;
            }
            _ => return Err(self.not_simulated(&format!("setting `{attribute:?}`"))),
        }
        Ok(())
    }

    /// The choice of cache changes no result.
    fn cuFuncSetCacheConfig(&mut self, function: Handle) -> Result {
        self.functions.get(function).map(drop)
    }

    fn cuFuncGetName(&mut self, name: Out<*const c_char>, function: Handle) -> Result {
        answer(name, self.functions.get(function)?.name.as_ptr())
    }

    fn cuFuncGetParamCount(&mut self, function: Handle, count: Out<usize>) -> Result {
        answer(count, self.functions.get(function)?.entry.parameters.len())
    }

    /// The offsets are C's. The driver's differ from an alignment of 32 up.
    fn cuFuncGetParamInfo(
        &mut self,
        function: Handle,
        index: usize,
        offset: Option<Out<usize>>,
        size: Option<Out<usize>>,
    ) -> Result {
        let parameters = &self.functions.get(function)?.entry.parameters;
        let wanted = parameters.get(index).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        offset.map_or(Ok(()), |offset| answer(offset, wanted.start))?;
        size.map_or(Ok(()), |size| answer(size, wanted.len()))
    }
);
