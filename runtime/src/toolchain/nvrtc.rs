//! Typed PTX from NVRTC.

use std::thread;

use cudarc::nvrtc::{CompileError, CompileOptions, compile_ptx_with_opts};
use device_repr_ptx::Target;

use super::compiler_error;
use super::warning::warn;
use crate::error::Result;
use crate::image::annotate;

/// The stack of the debug build's thread. NVRTC recurses on the calling thread, as deeply as the
/// source nests, and a new thread's 2 MiB are far less than the main thread has. Pages that are never
/// touched cost nothing.
const DEBUG_BUILD_STACK: usize = 512 << 20;

/// Compiles CUDA C++ with NVRTC into optimised PTX with its types attached. It needs no GPU.
///
/// If only the debug build fails, the PTX has no types, and a warning says why.
///
/// # Errors
///
/// If NVRTC is missing, or with its log if the source does not compile.
pub fn nvrtc(source: &str, options: CompileOptions) -> Result<String> {
    let debug = debug_options(options.clone());
    let (optimised, debug) = thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(DEBUG_BUILD_STACK);
        let thread = builder.spawn_scoped(scope, || compile(source, on_own_stack(debug.clone())));
        let optimised = compile(source, options.clone());
        let debug = match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            // Where no such thread can be had, the builds take turns.
            Err(_) => compile(source, debug.clone()),
        };
        (optimised, debug)
    });
    let optimised = optimised?;
    let typed = match debug {
        Ok(debug) => annotate(&optimised, debug).map_err(|error| error.to_string()),
        Err(error) => Err(format!("the debug build, with `-G`, failed: {error}")),
    };
    Ok(typed.unwrap_or_else(|cause| {
        warn(&format!("the PTX is built without types: {cause}"));
        optimised
    }))
}

/// `options` with `-G`, and without those that would lose the types or warn beside it.
///
/// The architecture becomes a virtual one, so that NVRTC stops at the PTX. Its assembler refuses
/// to optimise debug code, and may find that such code needs more than a device has.
fn debug_options(mut options: CompileOptions) -> CompileOptions {
    const DEBUG: [&str; 2] = ["-G", "--device-debug"];
    const ARCHITECTURE: [&str; 2] = ["-arch", "--gpu-architecture"];
    const LINES_ONLY: [&str; 2] = ["-lineinfo", "--generate-line-info"];
    const OPTIMISING: [&str; 6] =
        ["-dopt", "--dopt", "-Ofc", "--Ofast-compile", "-Xptxas", "--ptxas-options"];

    let architecture = options.arch.take().map(|name| format!("--gpu-architecture={name}"));
    let mut given = architecture.into_iter().chain(std::mem::take(&mut options.options));
    let mut decides_macro = false;
    while let Some(option) = given.next() {
        let mut parts = option.trim_start().splitn(2, ['=', ' ']);
        let name = parts.next().unwrap_or_default();
        let mut take_value = || parts.next().map(str::to_owned).or_else(|| given.next());
        decides_macro |= DEBUG.contains(&name) || option.contains("__CUDACC_DEBUG__");
        if ARCHITECTURE.contains(&name) {
            let value = take_value().unwrap_or_default();
            let target = value.trim().parse::<Target>().map(|target| format!("{target:#}"));
            options.options.push(format!("{name}={}", target.unwrap_or(value)));
        } else if OPTIMISING.contains(&name) {
            take_value();
        } else if !DEBUG.contains(&name) && !LINES_ONLY.contains(&name) {
            options.options.push(option);
        }
    }
    options.options.push("-G".to_owned());
    // `-G` defines this macro, and the types must be those of the optimised build.
    if !decides_macro {
        options.options.push("-U__CUDACC_DEBUG__".to_owned());
    }
    options
}

/// `options` for a thread whose stack has a fixed size, unless they say what to do with its limit.
///
/// A build raises the limit on the main thread's stack, and then restores it. In NVRTC 11.8 two builds
/// can overlap in that, so that one lowers the limit under the other, which then leaves it raised.
fn on_own_stack(mut options: CompileOptions) -> CompileOptions {
    const OPTION: &str = "modify-stack-limit";
    // NVRTC 11.8 refuses to have the option twice.
    if !options.options.iter().any(|option| option.trim_start_matches('-').starts_with(OPTION)) {
        options.options.push(format!("--{OPTION}=false"));
    }
    options
}

/// One build, with errors where cudarc would panic.
pub(crate) fn compile(source: &str, options: CompileOptions) -> Result<String> {
    let source = source.trim_start_matches('\u{feff}').trim_end_matches('\0');
    let owned_options = options.options.iter().chain(&options.include_paths).chain(&options.name);
    let mut all_options = owned_options.map(String::as_str).chain(options.arch);
    if source.contains('\0') || all_options.any(|option| option.contains('\0')) {
        let problem = "the source or an option has a NUL byte in it, which NVRTC cannot take; \
                       remove the byte";
        return Err(compiler_error(problem));
    }
    if !has_nvrtc() {
        let problem = "NVRTC (libnvrtc) was not found; install the CUDA toolkit, and put its \
                       library folder on the loader's path";
        return Err(compiler_error(problem));
    }
    match compile_ptx_with_opts(source, options) {
        Ok(ptx) => Ok(ptx.to_src()),
        Err(CompileError::CompileError { nvrtc, log, .. }) => {
            let log = log.to_string_lossy();
            Err(compiler_error(format!("NVRTC failed ({:?}):\n{}", nvrtc.0, log.trim_end())))
        }
        Err(error) => Err(compiler_error(format!("NVRTC failed: {error}"))),
    }
}

/// Stands in for cudarc's function where the user has chosen to link NVRTC, and cudarc has none. A
/// linked library is present, or the program would not have started.
#[allow(dead_code)]
unsafe fn is_culib_present() -> bool {
    true
}

fn has_nvrtc() -> bool {
    // This shadows the stand-in wherever cudarc has the real function.
    #[allow(unused_imports)]
    use cudarc::nvrtc::sys::*;
    // SAFETY: this loads libnvrtc, whose initialisers have no preconditions.
    unsafe { is_culib_present() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_on_its_own_stack_is_told_once_what_to_do_with_the_limit() {
        let with = |option: &str| {
            let options = vec![option.to_owned()];
            on_own_stack(CompileOptions { options, ..CompileOptions::default() }).options
        };
        assert_eq!(with("-G"), ["-G", "--modify-stack-limit=false"]);
        for given in ["--modify-stack-limit=false", "-modify-stack-limit=true"] {
            assert_eq!(with(given), [given]);
        }
    }
}
