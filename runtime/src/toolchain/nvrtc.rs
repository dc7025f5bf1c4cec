//! Typed PTX from NVRTC.

use cudarc::nvrtc::{CompileError, CompileOptions, compile_ptx_with_opts};

use crate::error::{Error, Result};

/// Compiles CUDA C++ with NVRTC into optimised PTX with its types attached. It needs no GPU.
///
/// # Errors
///
/// If NVRTC is missing, or with its log if the source does not compile.
pub fn nvrtc(source: &str, options: CompileOptions) -> Result<String> {
    super::typed(|is_twin| {
        let mut options = options.clone();
        if is_twin {
            options.options = super::without(options.options, super::hinders_twin);
            options.options.push("-G".to_owned());
        }
        compile(source, options)
    })
}

/// One build, with errors where cudarc would panic.
pub(crate) fn compile(source: &str, options: CompileOptions) -> Result<String> {
    let failed = |problem: String| Error::Compiler { problem };
    let source = source.trim_start_matches('\u{feff}').trim_end_matches('\0');
    let texts = options.options.iter().chain(&options.include_paths).chain(&options.name);
    if texts.map(String::as_str).chain(options.arch).chain([source]).any(|text| text.contains('\0'))
    {
        return Err(failed("the source or an option has a NUL byte in it; remove that".to_owned()));
    }
    if !has_nvrtc() {
        return Err(failed(
            "NVRTC (libnvrtc) was not found; install the CUDA toolkit, and put its library folder on \
             the loader's path"
                .to_owned(),
        ));
    }
    match compile_ptx_with_opts(source, options) {
        Ok(ptx) => Ok(ptx.to_src()),
        Err(CompileError::CompileError { nvrtc, log, .. }) => Err(failed(format!(
            "NVRTC failed ({:?}):\n{}",
            nvrtc.0,
            log.to_string_lossy().trim_end()
        ))),
        Err(error) => Err(failed(format!("NVRTC failed: {error}"))),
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
    // SAFETY: loading NVRTC runs only its own initialisers.
    unsafe { is_culib_present() }
}
