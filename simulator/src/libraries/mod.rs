//! Takes the place of NVIDIA's shared libraries.
//!
//! cudarc asks the system for a library by its name, and gets one of that name that is loaded already.
//! So we load small ones first, which pass each call on to this crate.

mod list;

use std::path::Path;
use std::sync::LazyLock;

use cudarc::driver::sys::{self, CUresult::CUDA_ERROR_NOT_SUPPORTED};
use list::LIBRARIES;

use crate::control::VARIABLE;
use crate::{Error, driver};

/// The bytes of each of [`LIBRARIES`], or why the build script could not make them.
static FILES: Result<&[&[u8]], &str> = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

/// What each of our libraries exports, to be told of [`find`].
const CONNECT: &[u8] = b"device_repr_simulator_connect\0";
type Connect = extern "C" fn(extern "C" fn(usize, usize) -> *const ());

/// Makes the simulator this process's driver, for good.
pub fn install() -> Result<(), Error> {
    static INSTALLED: LazyLock<Result<(), Error>> = LazyLock::new(load_all);
    INSTALLED.clone()
}

/// Whether a real driver finds a device. This goes past cudarc, which would keep that driver for good.
pub fn has_gpu() -> bool {
    // cudarc asks for another name first, so it still gets ours if that is loaded later.
    let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    // SAFETY: the driver's initialisers have no preconditions, and these are its functions' types. It
    // is never unloaded, since it may have started threads.
    let count_devices = || unsafe {
        let driver = Box::leak(Box::new(libloading::Library::new(name).ok()?));
        let init = driver.get::<extern "C" fn(u32) -> u32>("cuInit").ok()?;
        let get_count = driver.get::<extern "C" fn(&mut i32) -> u32>("cuDeviceGetCount").ok()?;
        let mut count = 0;
        (init(0) == 0 && get_count(&mut count) == 0).then_some(count)
    };
    count_devices().is_some_and(|count| count > 0)
}

fn load_all() -> Result<(), Error> {
    if is_driver_linked() {
        return Err(Error::new(format!(
            "the simulator cannot take the place of a driver that the program is linked to; use \
             cudarc's feature `dynamic-loading` instead of `dynamic-linking` or `static-linking` \
             (`cargo tree -e features -i cudarc` shows who asks for it), or set {VARIABLE}=0 to run \
             on a GPU"
        )));
    }
    let files = FILES.map_err(|problem| {
        Error::new(format!("rustc could not build the simulator's shared libraries:\n{problem}"))
    })?;
    let failed = |problem: &dyn std::error::Error| {
        let cause = problem.source().unwrap_or(problem);
        Error::new(format!(
            "the simulator cannot load its shared libraries from {} ({cause}); set {} to a folder \
             whose files can be written and run",
            std::env::temp_dir().display(),
            if cfg!(windows) { "TMP" } else { "TMPDIR" },
        ))
    };
    let mut folder = tempfile::Builder::new();
    // Whatever the umask, no other user may replace a library before it is loaded.
    #[cfg(unix)]
    folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = folder.prefix("device-repr").tempdir().map_err(|error| failed(&error))?;
    let load = |at: usize| {
        let path = folder.path().join(libloading::library_filename(LIBRARIES[at].name));
        load(&path, files[at]).map_err(|error| failed(&*error))
    };
    let ours = load(0)?;
    if !driver_of_cudarc().is_some_and(|theirs| std::ptr::fn_addr_eq(theirs, ours)) {
        return Err(Error::new(format!(
            "the simulator cannot start, because this process has already loaded another CUDA driver; \
             call `start` before anything else that uses CUDA, in every test of this program, or set \
             {VARIABLE}=0 to run on a GPU"
        )));
    }
    (1..LIBRARIES.len()).try_for_each(|at| load(at).map(drop))
}

/// Returns the library's [`Connect`], by which it can be recognised.
fn load(path: &Path, bytes: &[u8]) -> Result<Connect, Box<dyn std::error::Error>> {
    std::fs::write(path, bytes)?;
    // SAFETY: the library is `forwarder.rs`, which has no initialisers, and in which the function has
    // this type. It is never unloaded.
    let connect = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(path)?));
        *library.get::<Connect>(CONNECT)?
    };
    connect(find);
    Ok(connect)
}

/// The function behind one of a library's calls. If there is none, it says so, and returns null or
/// a function that only fails.
extern "C" fn find(library: usize, call: usize) -> *const () {
    static DRIVER: LazyLock<Vec<Option<&driver::Call>>> =
        LazyLock::new(|| LIBRARIES[0].calls().map(|(name, _)| driver::find(name)).collect());

    if library == 0
        && let Some(call) = DRIVER[call]
    {
        return call.function;
    }
    let title = LIBRARIES[library].title;
    let (name, _) = LIBRARIES[library].calls().nth(call).unwrap_or_default();
    let problem = match library {
        0 => format!("the driver's call `{name}` is not simulated"),
        _ => format!("{title} is not simulated, so `{name}` fails"),
    };
    let advice = format!("run this test on a GPU, with {VARIABLE}=0");
    driver::machine().refuse(CUDA_ERROR_NOT_SUPPORTED, format!("{problem}; {advice}"));
    if name == "cudnnCreate" { refusal_of_cudnn as *const () } else { std::ptr::null() }
}

/// cudarc takes a status as a Rust enum, and cuDNN 8 and 9 have no error's number in common.
extern "C" fn refusal_of_cudnn() -> u32 {
    #[allow(unused_imports)]
    use cudarc::*;
    cudnn::sys::cudnnStatus_t::CUDNN_STATUS_NOT_SUPPORTED as u32
}

// cudarc has this module only if the program asks for it. Then `use cudarc::*` shadows this one.
#[allow(dead_code, non_camel_case_types)]
mod cudnn {
    pub mod sys {
        pub enum cudnnStatus_t {
            CUDNN_STATUS_NOT_SUPPORTED = 3000,
        }
    }
}

// cudarc has `culib` only where it loads the driver itself. There, `use sys::*` shadows this one.
struct Linked;

#[allow(dead_code)]
unsafe fn culib() -> &'static Linked {
    &Linked
}

#[allow(dead_code)]
impl Linked {
    unsafe fn get<F>(&self, _: &[u8]) -> Result<Box<F>, Self> {
        Err(Self)
    }
}

fn is_driver_linked() -> bool {
    fn returns_linked<T: 'static>(_: unsafe fn() -> &'static T) -> bool {
        std::any::TypeId::of::<T>() == std::any::TypeId::of::<Linked>()
    }
    #[allow(unused_imports)]
    use sys::*;
    returns_linked(culib)
}

/// The [`Connect`] of the driver that cudarc uses, if it has one. Ours has to be loaded by now, since
/// cudarc keeps the first that it finds.
fn driver_of_cudarc() -> Option<Connect> {
    #[allow(unused_imports)]
    use sys::*;
    // SAFETY: a driver is loaded, so no initialiser runs. Only our libraries export this name.
    unsafe { culib().get::<Connect>(CONNECT) }.ok().map(|connect| *connect)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_simulated_call_is_exported_with_all_its_parameters() {
        for call in driver::calls() {
            let exported = LIBRARIES[0].calls().find(|&(name, _)| name == call.name);
            assert!(exported.is_some_and(|(_, count)| count >= call.parameters), "{}", call.name);
        }
    }
}
