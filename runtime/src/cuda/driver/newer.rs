//! Functions that only some versions of CUDA declare, looked up while the program runs.
//!
//! cudarc's bindings will not do for these. They exist only under some of the features that a user
//! may choose. Where they exist and the driver is older, they panic, or with `dynamic-linking` keep
//! the program from starting.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use cudarc::driver::sys::{
    self, CUfunction, CUgraph, CUgraphExec, CUgraphNode, CUmodule, CUresult, CUstream,
};

use super::extended::LaunchExtended;
use super::graph::{CaptureInfo, KernelParameters};

/// Each is `None` where the driver lacks it.
pub(crate) struct Functions {
    /// It came with CUDA 11.8.
    pub launch_extended: Option<LaunchExtended>,
    /// It came with CUDA 13.2.
    pub count_parameters: Option<unsafe extern "C" fn(CUfunction, *mut usize) -> CUresult>,
    /// This and the next three came with CUDA 12.3 and 12.4.
    pub parameter_info:
        Option<unsafe extern "C" fn(CUfunction, usize, *mut usize, *mut usize) -> CUresult>,
    pub function_name: Option<unsafe extern "C" fn(*mut *const c_char, CUfunction) -> CUresult>,
    pub count_functions: Option<unsafe extern "C" fn(*mut u32, CUmodule) -> CUresult>,
    pub list_functions: Option<unsafe extern "C" fn(*mut CUfunction, u32, CUmodule) -> CUresult>,
    /// It came with CUDA 12.3.
    pub node_dependencies_with_data: Option<
        unsafe extern "C" fn(CUgraphNode, *mut CUgraphNode, *mut c_void, *mut usize) -> CUresult,
    >,
    /// This and the rest are first forms, which later headers have replaced and drivers keep.
    pub node_dependencies:
        Option<unsafe extern "C" fn(CUgraphNode, *mut CUgraphNode, *mut usize) -> CUresult>,
    pub add_dependencies: Option<
        unsafe extern "C" fn(CUgraph, *const CUgraphNode, *const CUgraphNode, usize) -> CUresult,
    >,
    pub capture_info: Option<CaptureInfo>,
    pub update_capture_dependencies:
        Option<unsafe extern "C" fn(CUstream, *mut CUgraphNode, usize, u32) -> CUresult>,
    pub kernel_node_parameters:
        Option<unsafe extern "C" fn(CUgraphNode, *mut KernelParameters) -> CUresult>,
    pub set_kernel_node_parameters:
        Option<unsafe extern "C" fn(CUgraphExec, CUgraphNode, *const KernelParameters) -> CUresult>,
}

/// To be called only once a context exists, so that the driver is loaded.
pub(crate) fn functions() -> &'static Functions {
    static FUNCTIONS: OnceLock<Functions> = OnceLock::new();
    // SAFETY: each field has the type that `cuda.h` declares for the name.
    FUNCTIONS.get_or_init(|| unsafe {
        Functions {
            launch_extended: find(b"cuLaunchKernelEx\0"),
            count_parameters: find(b"cuFuncGetParamCount\0"),
            parameter_info: find(b"cuFuncGetParamInfo\0"),
            function_name: find(b"cuFuncGetName\0"),
            count_functions: find(b"cuModuleGetFunctionCount\0"),
            list_functions: find(b"cuModuleEnumerateFunctions\0"),
            node_dependencies_with_data: find(b"cuGraphNodeGetDependencies_v2\0"),
            node_dependencies: find(b"cuGraphNodeGetDependencies\0"),
            add_dependencies: find(b"cuGraphAddDependencies\0"),
            capture_info: find(b"cuStreamGetCaptureInfo_v2\0"),
            update_capture_dependencies: find(b"cuStreamUpdateCaptureDependencies\0"),
            kernel_node_parameters: find(b"cuGraphKernelNodeGetParams\0"),
            set_kernel_node_parameters: find(b"cuGraphExecKernelNodeSetParams\0"),
        }
    })
}

/// # Safety
///
/// `F` is the type of the driver's function `name`.
unsafe fn find<F: Copy>(name: &[u8]) -> Option<F> {
    // This shadows the stand-in below wherever cudarc loads the driver itself.
    #[allow(unused_imports)]
    use sys::*;
    // SAFETY: the caller promises that `F` is the function's type. The pointer stays valid, since
    // the driver is never unloaded.
    unsafe { culib().get::<F>(name) }.ok().map(|function| *function)
}

/// Stands in for cudarc's function where the user has chosen to link the driver, and cudarc has none.
#[allow(dead_code)]
unsafe fn culib() -> LinkedDriver {
    LinkedDriver
}

struct LinkedDriver;

#[allow(dead_code)]
impl LinkedDriver {
    /// # Safety
    ///
    /// As for [`find`].
    unsafe fn get<F: Copy>(&self, name: &[u8]) -> Result<Box<F>, libloading::Error> {
        let file = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        // SAFETY: the program is linked to this library, so it is loaded and no initialiser runs again.
        let library = unsafe { libloading::Library::new(file) }?;
        // SAFETY: the caller promises that `F` is the function's type. The program is linked to the
        // library, so the pointer stays valid after `library` is dropped.
        Ok(Box::new(*unsafe { library.get::<F>(name) }?))
    }
}
